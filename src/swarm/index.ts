export { runSwarm, type SwarmCall } from "./orchestrate.js";
export { planSchema, type SwarmPlan } from "./plan-schema.js";
export { draftPlan, type PlanCall } from "./planner.js";
export { approverKeyOf } from "./queue/signed-steps.js";
export { type SwarmReport, swarmReport, swarmRuns } from "./report.js";
export type { AgentFunction } from "./step.js";
export const loadDispatcher = () => import("./queue/dispatch.js");
export const loadWorker = () => import("./queue/worker.js");
