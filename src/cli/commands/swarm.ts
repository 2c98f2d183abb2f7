// `cordon swarm` and `cordon worker`.

import { type Command, Option } from "commander";
import { type Cordon, currentBases, openApi, type SwarmReport } from "../../api/index.js";
import { CordonError, shellWord } from "../../errors.js";
import { askAtTerminal } from "../approval-prompt.js";
import {
  atTerminal,
  define,
  INTERRUPTED,
  openHere,
  report,
  stopSignal,
  wantsJson,
  wholeNumberFlag,
} from "../define.js";
import { SwarmProgress } from "../swarm-progress.js";
import { clip, inline, json, paint, print, seconds, table, tell } from "../terminal.js";

const MAX_GOAL_CHARACTERS = 60;
const COLOURS = { APPROVED: "green", WARNING: "yellow", BLOCKED: "red" } as const;

function runLines(runs: Awaited<ReturnType<Cordon["swarmRuns"]>>): string[] {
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

function reportLines(report: SwarmReport): string[] {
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

const BLOCKED = 2;
const ENV = ["--env <name>", "a separate environment, such as dev"] as const;

async function run(plan: string, flags: Omit<Parameters<Cordon["swarmRun"]>[0], "plan">): Promise<void> {
  const { env, workers } = flags;
  const signal = stopSignal();
  const progress = new SwarmProgress(process.stderr.isTTY || !wantsJson());
  await using cordon = await openHere({
    ask: (request) => progress.pausedFor(() => askAtTerminal(request)),
  });
  const result = await cordon
    .swarmRun({ ...flags, plan, signal, onProgress: (event) => progress.show(event) })
    .finally(() => progress.stop());

  const again = ["cordon swarm run", shellWord(plan), "--resume", result.id, ...(env ? ["--env", env] : [])];
  if (workers) again.push("--workers");
  const error = result.verdict
    ? result.error
    : new CordonError("CANCELLED", "The run was interrupted. Its finished steps are kept.", {
        fix: again.join(" "),
      }).toJSON();
  report({ ok: !error, ...result }, () => print(...reportLines(result)), error);
  if (error) process.exitCode = result.verdict ? BLOCKED : INTERRUPTED;
}

export function addSwarmCommands(program: Command): void {
  // The `ai` package would announce its warnings on stdout, in the middle of a JSON document.
  Object.assign(globalThis, { AI_SDK_LOG_WARNINGS: false });
  const swarm = define(program, "swarm", "run a team of agents under a budget", [
    "cordon swarm run plan.yaml",
  ]);
  define(swarm, "run <plan>", "run a plan, or go on with its interrupted run", [
    "cordon swarm run examples/swarm/plan.yaml --yes --json   # in a clone of Cordon",
    "cordon swarm run plan.yaml --fresh",
  ])
    .option("-y, --yes", "approve what the prompts would have shown")
    .option("--workers", "have `cordon worker` processes perform the steps")
    .option("--resume <id>", "go on with this run")
    .addOption(new Option("--fresh", "start a new run, even if the last was interrupted").conflicts("resume"))
    .option(...ENV)
    .action(run);

  define(swarm, "list", "list this project's latest runs", ["cordon swarm list --limit 5"])
    .option("--limit <count>", "how many", Number)
    .option(...ENV)
    .action(async (options: { limit?: number; env?: string }) => {
      await using cordon = await openHere();
      const runs = await cordon.swarmRuns(options);
      report({ runs }, () => print(...runLines(runs)));
    });

  define(swarm, "report <id>", "show a run's verdict, cost and time", [
    "cordon swarm report swarm-3f9c1b7a02de",
  ])
    .option(...ENV)
    .action(async (id: string, options: { env?: string }) => {
      await using cordon = await openHere();
      report(await cordon.swarmReport(id, options), (result) => print(...reportLines(result)));
    });
}

const MAX_CONCURRENCY = 256;

async function work(flags: { concurrency?: string; yes?: boolean }): Promise<void> {
  const concurrency =
    flags.concurrency === undefined
      ? undefined
      : wholeNumberFlag("--concurrency", flags.concurrency, 1, MAX_CONCURRENCY);
  const ask = atTerminal() ? askAtTerminal : undefined;
  await using api = await openApi({ project: currentBases().project, ask }, "cli");
  await api.runWorker({
    concurrency,
    yes: flags.yes,
    onReady: (worker) =>
      report(worker, () =>
        print(
          `Worker ${worker.id} is taking up to ${worker.concurrency} steps at once from queue ${worker.queue}.`,
        ),
      ),
    tell,
    signal: stopSignal(),
  });
}

export function addWorkerCommand(program: Command): void {
  define(program, "worker", "perform the steps of this project's swarms, from a shared store", [
    "cordon worker",
    "cordon worker --yes --concurrency 8",
  ])
    .option("--concurrency <count>", "steps at once, for each of the project's workers (at first: 4)")
    .option("-y, --yes", "approve the skills that cordon.lock names, as `cordon install --yes` does")
    .action(work);
}
