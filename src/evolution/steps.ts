// All that is loaded on first use.
export { approve, listProposals, reject, rollback, show } from "./answers.js";
export { propose } from "./propose.js";
export { evolutionLog } from "./records.js";
export { check, rollBackFailing } from "./watch.js";
