// The part of the runtime that the console reads through.
export { pulse } from "./pulse.js";
export { approveAsShown, listRequests, reviewRequest } from "./requests.js";
export { fileDiff } from "./run-changes.js";
export { listRuns, showRun } from "./runs.js";
export { inspectSkill, skillStanding } from "./standing.js";
