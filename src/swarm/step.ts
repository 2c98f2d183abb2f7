// What passes between the orchestrator and whoever does the work. All of it is plain JSON, and the large parts
// travel as blackboard entries.

import { checked, jsonValue, OPERATIONS, type Space } from "../coordination/index.js";
import { CordonError, type ErrorReport } from "../errors.js";
import { hashJson } from "../hash.js";
import type { Model, PlannedAgent } from "./plan-schema.js";

/** A model with its defaults filled in. */
export type Endpoint = Model & { url: string };

/** A skill is an installed name, or a folder relative to the project. */
export type Agent = Pick<PlannedAgent, "name" | "required" | "resources"> &
  (
    | { kind: "skill"; skill: string; tool?: string }
    | { kind: "model"; model: Endpoint; skills: string[]; blackboard?: true | "project" }
    | { kind: "function"; function: string }
  );

export type ModelAgent = Extract<Agent, { kind: "model" }>;

export const skillsOf = (agent: Agent): string[] =>
  agent.kind === "skill" ? [agent.skill] : agent.kind === "model" ? agent.skills : [];

/** A blackboard entry, and the digest of the value that the orchestrator wrote there. */
export interface Payload {
  key: string;
  digest: string;
}

/** One attempt by one agent. */
export interface Step {
  /** `RUN:AGENT:ATTEMPT`. However often a key is performed, it has one outcome and is charged once. */
  key: string;
  /** Also the id of the task that pays. */
  runId: string;
  /** The project and environment that hold the run, whichever folder its performer is in. */
  scope: string;
  /** What a person's approval of the plan is bound to. */
  planDigest: string;
  agent: Agent;
  attempt: number;
  timeoutSeconds: number;
  heartbeatSeconds: number;
  shared: Payload;
  brief: Payload;
}

export type StepOutcome =
  | { status: "succeeded"; output: unknown; confidence: number; warnings: string[]; issues?: string[] }
  | { status: "failed"; error: ErrorReport; retryable: boolean; retryAfterMs?: number }
  | { status: "cancelled" };

/**
 * Has a step performed somewhere. An agent's failure is an outcome. A rejection interrupts the run, and the
 * same step is dispatched again when it resumes.
 */
export type Dispatch = (step: Step, signal: AbortSignal) => Promise<StepOutcome>;

/** A `Dispatch` to other machines. `digests` has the version of each skill that was approved, by reference. */
export type Elsewhere = (
  step: Step,
  signal: AbortSignal,
  digests: Map<string, string>,
) => Promise<StepOutcome>;

/** What every agent of a run is given. */
export interface Shared {
  goal: string;
  input: Record<string, unknown>;
  /** Markdown; empty if the project has none. */
  projectContext: string;
}

/** What one agent is given. */
export interface Brief {
  instruction: string;
  constraints: string[];
  expectedOutput?: string;
  /** How a model replies. With `plan`, its output must be a plan that uses only the skills in its input. */
  format?: "json" | "text" | "plan";
  input: Record<string, unknown>;
  /** With `forEach`: its file's path in the project and, if that is UTF-8 of at most 1 MB, its text. */
  file?: { path: string; text?: string };
  /** For the agent that merges results: those that gave none. */
  missing?: string[];
  /** In a chain, the output of the agent before. */
  previous?: unknown;
  /** The outputs of the agents that it needs, by name. */
  results?: Record<string, unknown>;
}

/**
 * A swarm's agent in your own program. It gets `goal`, `instruction`, `input`, `previous`, `results`, `file`,
 * `projectContext` and `attempt`, and returns its output or `{output, confidence}`. It is not sandboxed, and
 * should stop when `signal` aborts. Model calls that it makes with `fetch` are charged to the run.
 */
export type AgentFunction = (
  task: Shared & Brief & { attempt: number; signal: AbortSignal; fetch: typeof fetch },
) => unknown;

export const boardKey = (runId: string, ...parts: string[]): string => ["task", runId, ...parts].join(":");

/** A run's id is also that of the task that pays. */
export const swarmActor = (runId: string) => ({ task: runId, swarm: runId });

export const inRun = (space: Space, runId: string): Space => ({
  ...space,
  actor: { ...space.actor, ...swarmActor(runId) },
});

export function checkFits(value: unknown, subject: string): void {
  const fix = "Have a skill keep large data in a file, and pass on its path.";
  checked(jsonValue, value, `${subject} does not fit on the blackboard`, fix);
}

export async function writePayload(
  space: Space,
  entry: { key: string; value: unknown; agent: string; ttl?: number },
): Promise<Payload> {
  checkFits(entry.value, entry.key);
  await OPERATIONS.blackboard.write.run(space, entry);
  return { key: entry.key, digest: hashJson(entry.value) };
}

/** Any agent can write to the blackboard, so a payload counts only as the orchestrator wrote it. */
export async function readPayload<T>(space: Space, { key, digest }: Payload, agent: string): Promise<T> {
  const entry = await OPERATIONS.blackboard.read.run(space, { key, agent });
  if (entry && hashJson(entry.value) === digest) return entry.value as T;
  throw new CordonError(
    "INTEGRITY_FAILED",
    `The blackboard entry ${key} was changed after it was handed off.`,
    {
      fix: "See who wrote it with `cordon audit`, then run the plan again.",
    },
  );
}

/** How long a run and its working entries are kept. */
export const keptSeconds = ({ runRetentionDays }: { runRetentionDays: number }): number =>
  Math.min(runRetentionDays, 3650) * 86_400;
