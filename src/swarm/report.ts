// What a run has done so far, read from the store alone.

import type { Caller } from "../consent/index.js";
import {
  checked,
  OPERATIONS,
  type Space,
  selectIn,
  spaceOf,
  timeIn,
  wholeNumber,
} from "../coordination/index.js";
import type { ErrorReport } from "../errors.js";
import { parseJson } from "../json.js";
import type { Services } from "../run/index.js";
import { type Conclusion, findRun, isRunAlive, type RunRow } from "./runs.js";
import type { Agent } from "./step.js";
import { stepsOf } from "./step-record.js";

export interface SwarmSummary {
  /** Also the id of its task, for `cordon guard`. */
  id: string;
  /** The plan's goal. */
  goal: string;
  /** The plan's strategy. */
  strategy: string;
  /** `running`, `interrupted` or `finished`. */
  status: "running" | "interrupted" | "finished";
  /**
   * `APPROVED` with no issue, or `WARNING` with some. `BLOCKED` (exit 2) if nothing succeeded, a required
   * agent failed, the budget was passed or the review blocks.
   */
  verdict: Conclusion["verdict"] | null;
  /** When it began. */
  startedAt: string;
  /** Null while it runs. */
  endedAt: string | null;
}

type StepStatus = "running" | "interrupted" | "succeeded" | "failed" | "cancelled";

/**
 * What a swarm's run has done, as `--json` prints it. Its verdict judges how the work went, not whether an
 * answer is true.
 */
export interface SwarmReport extends SwarmSummary {
  /** Null unless the verdict is APPROVED or WARNING. */
  result: unknown;
  /** Reasons to doubt the result. One that blocked the run comes first. */
  issues: string[];
  /** How long it took. */
  wallMs: number;
  /** `used` is the sum of `handoffs` and the agents' tokens. */
  tokens: { budget: number; used: number; handoffs: number };
  /** Each agent's status, attempts, tokens and time. */
  agents: {
    name: string;
    kind: Agent["kind"];
    status: StepStatus | "waiting" | "skipped";
    attempts: number;
    tokens: number;
    wallMs: number;
  }[];
  /** Every attempt, in the order in which they began. */
  steps: {
    agent: string;
    attempt: number;
    startedAt: string;
    endedAt: string | null;
    status: StepStatus;
    tokens: number;
    note: string;
  }[];
  /** Why it is blocked. */
  error?: ErrorReport;
}

function summarise(
  space: Space,
  run: Omit<RunRow, "scope" | "digest" | "agents" | "conclusion">,
): SwarmSummary {
  const { id, goal, strategy } = run;
  const status = run.verdict ? "finished" : isRunAlive(space, run) ? "running" : "interrupted";
  const verdict = run.verdict as SwarmSummary["verdict"];
  const endedAt = status === "running" ? null : run.alive_at;
  return { id, goal, strategy, status, verdict, startedAt: run.started_at, endedAt };
}

export async function swarmRuns(
  services: Services,
  caller: Caller,
  options: { limit?: number; env?: string } = {},
) {
  const limit = checked(wholeNumber(1, 1000), options.limit ?? 20, "The limit", "Give 1 to 1000.");
  const space = spaceOf(services, caller, options.env);
  const runs = await selectIn(space, "swarm_runs")
    .select(["id", "goal", "strategy", "started_at", "owner", "alive_at", "verdict"])
    .orderBy("started_at", "desc")
    .limit(limit)
    .execute();
  return runs.map((run) => summarise(space, run));
}

export async function reportOn(space: Space, id: string): Promise<SwarmReport> {
  const run = await findRun(space, id);
  const summary = summarise(space, run);
  const rows = await stepsOf(space, id)
    .select(["agent", "attempt", "started_at", "ended_at", "status", "tokens", "note"])
    .orderBy("started_at")
    .orderBy("attempt")
    .execute();
  const steps = rows.map(({ agent, attempt, started_at, ended_at, status, tokens, note }) => ({
    ...{ agent, attempt, startedAt: started_at, endedAt: ended_at },
    status: (status === "running" && summary.status !== "running" ? "interrupted" : status) as StepStatus,
    ...{ tokens, note },
  }));
  const until = summary.endedAt ?? timeIn(space);
  const lasted = (span: { startedAt: string; endedAt: string | null }) =>
    Math.max(0, Date.parse(span.endedAt ?? until) - Date.parse(span.startedAt));

  const members: Pick<Agent, "name" | "kind">[] = parseJson(run.agents);
  const agents = members.map(({ name, kind }) => {
    const own = steps.filter(({ agent }) => agent === name);
    return {
      ...{ name, kind },
      status: own.at(-1)?.status ?? (run.verdict ? ("skipped" as const) : ("waiting" as const)),
      attempts: own.length,
      tokens: own.reduce((sum, step) => sum + step.tokens, 0),
      wallMs: own.reduce((sum, step) => sum + lasted(step), 0),
    };
  });
  const ledger = await OPERATIONS.guard.budgetReport.run(space, { taskId: id });
  const { max_tokens: budget, used_tokens: used } = ledger.summary;
  const tokens = { budget, used, handoffs: ledger.by_operation.handoff ?? 0 };
  const { result = null, issues = [], error }: Partial<Conclusion> = parseJson(run.conclusion ?? "{}");
  return {
    ...summary,
    result,
    issues,
    wallMs: lasted(summary),
    tokens,
    agents,
    steps,
    ...(error && { error }),
  };
}

export const swarmReport = (services: Services, caller: Caller, id: string, options: { env?: string } = {}) =>
  reportOn(spaceOf(services, caller, options.env), id);
