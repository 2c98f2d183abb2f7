// What other modules bring into an agent's run. Each is one function in `PARTS`.
import type { CallNetworkPolicy } from "../../egress/index.js";
import type { Addition, SandboxRequest } from "../../sandbox/index.js";
import type { Authorization } from "../authorization.js";
import type { Services } from "../services.js";
import type { AgentWorkload } from "../workload.js";
import { userEnvironment } from "./user-environment.js";

/** An agent's run that is about to start. */
export interface AgentRun {
  services: Services;
  /** It has the run's `id`, the `caller`, the `host`, the `permissions`, and the task as `call.taskId`. */
  authorization: Authorization;
  /** It has the agent's `name`. */
  workload: AgentWorkload;
  /** A part may change these two. The gateway and the sandbox are made from them once every part has started. */
  request: SandboxRequest;
  network: CallNetworkPolicy;
  /** Ends the run. The reason is a sentence, and the first one is reported. */
  stop(reason: string): void;
  /** Adds a sentence to the receipt's warnings. */
  warn(text: string): void;
}

export interface AgentPart {
  /** Mounts, variables and entries for `PATH`. Those of an earlier part come first on `PATH`. */
  additions?: Addition[];
  /** Is called once no process of the run is alive, and also if the run never starts. Later parts end first. */
  end?(): void | Promise<void>;
}

/** If it throws, nothing is run. */
export type StartPart = (run: AgentRun) => AgentPart | Promise<AgentPart>;

/** A layer above `run/` adds its own through the `parts` of its request to the gate. Those start after these. */
export const PARTS: StartPart[] = [userEnvironment];
