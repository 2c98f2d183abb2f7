export { allowedPrograms, splitWords, validateCommand } from "./bash-command.js";
export {
  type Amount,
  type Bill,
  type Budget,
  budgetSchema,
  fitsIn,
  formatDollars,
  type Hold,
  inDollars,
  MAX_BUDGET_TOKENS,
  type ModelLedger,
  NANOS_PER_DOLLAR,
  type OwnPrice,
  type Payer,
  type Quote,
  type Room,
  type Unit,
} from "./budgets.js";
export { copiedPaths, reachesEdits } from "./command-effects.js";
export * from "./coordination.js";
export * from "./credential-paths.js";
export { decide, skillPermissions, widestPermissions, withItems } from "./decision.js";
export { DENYLIST_FILES, refuseDenylisted } from "./denylist.js";
export * from "./git-files.js";
export * from "./hosts.js";
export * from "./logins.js";
export * from "./new-hosts.js";
export * from "./package-lists.js";
export { escapeGlob, pathMatcher } from "./path-matcher.js";
export * from "./permission-items.js";
export { describeAccess, describeLimits, MEANINGS } from "./permission-meanings.js";
export * from "./permissions.js";
export * from "./presets.js";
export * from "./programs.js";
export * from "./protected-paths.js";
export { decodeSegment } from "./request-paths.js";
export * from "./request-rules.js";
export * from "./routes.js";
export * from "./secret-bindings.js";
export * from "./secret-files.js";
export * from "./secret-values.js";
export * from "./trust.js";
export * from "./windows.js";
