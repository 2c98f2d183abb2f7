export type { SwarmEvent } from "./delegate.js";
export { runSwarm, type SwarmCall } from "./orchestrate.js";
export { performStep } from "./perform-step.js";
export { planSchema, type SwarmPlan } from "./plan-schema.js";
export { type SwarmReport, type SwarmSummary, swarmReport, swarmRuns } from "./report.js";
export type { AgentFunction, Dispatch, Step, StepOutcome } from "./step.js";
export const loadDispatcher = () => import("./queue/dispatch.js");
export const loadWorker = () => import("./queue/worker.js");
