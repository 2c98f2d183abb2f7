export type { HostCheck } from "./connect/check.js";
export { answerHook, HOOKS, leavesAlone, runHook } from "./hook/run-hook.js";
export { HOST_NAMES } from "./host-names.js";
export type { InsideTickets } from "./run-ticket.js";
export { readCallLimits } from "./tickets.js";

// These are loaded on first use, since the hook must start fast.
export const loadConnect = () => import("./connect/connect.js");
export const loadInsideSetup = () => import("./inside-setup.js");
export const loadHostChecks = () => import("./connect/check.js");
export const loadTicketRunner = () => import("./run-ticket.js");
