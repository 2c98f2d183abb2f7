// What governing agent-written skills uses of the gate's own steps.
export { approvedFor, recordAnswer } from "./approvals.js";
export { environmentOf as environmentOfSpace, spaceOf, whileOpen } from "./coordination.js";
export { allowancesOf, skillPermissions } from "./decide.js";
export { describeFinding, refuseCritical } from "./review.js";
export { runTrial } from "./trial.js";
