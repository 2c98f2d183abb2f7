import type { Cordon, SwarmReport } from "../api/index.js";
import { clip } from "./layout.js";
import { inline, json, paint, table } from "./terminal.js";

const MAX_GOAL_CHARACTERS = 60;
const COLOURS = { APPROVED: "green", WARNING: "yellow", BLOCKED: "red" } as const;

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

export function runLines(runs: Awaited<ReturnType<Cordon["swarmRuns"]>>): string[] {
  if (runs.length === 0) return ["No swarm has run in this project."];
  return table(
    runs.map(({ id, startedAt, verdict, status, goal }) => [
      id,
      startedAt,
      verdict ?? status,
      clip(goal, MAX_GOAL_CHARACTERS),
    ]),
  );
}

export function reportLines(report: SwarmReport): string[] {
  const { id, verdict, status, strategy, tokens, agents, steps, issues, result } = report;
  const heading = verdict ? paint(COLOURS[verdict], verdict) : status.toUpperCase();
  const rows = agents.map((agent) => [
    ...[agent.name, agent.kind, agent.status],
    ...[agent.attempts, agent.tokens, seconds(agent.wallMs)].map(String),
  ]);
  return [
    `${paint("bold", heading)}  ${inline(id)}, ${inline(strategy)}, ${tokens.used} of ${tokens.budget} tokens, ${seconds(report.wallMs)}`,
    ...table(
      [
        ["Agent", "Kind", "Status", "Attempts", "Tokens", "Time"],
        ...rows,
        ["(handoffs)", "", "", "", `${tokens.handoffs}`],
      ],
      "  ",
    ),
    ...steps.flatMap(({ agent, attempt, note }) =>
      note ? inline(`  ${agent}, attempt ${attempt}: ${note}`) : [],
    ),
    ...issues.map((issue) => `  ! ${inline(issue)}`),
    ...(result === null ? [] : [json(result)]),
  ];
}
