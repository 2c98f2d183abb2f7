export { abridge } from "./abridge.js";
export { type AuditEvent, appendAudit } from "./append.js";
export { exportAudit } from "./export.js";
export { jsonEscape, printableJson } from "./printable-json.js";
export { pruneAudit } from "./prune.js";
export { type AuditEntry, type AuditFilter, followRun, queryAudit } from "./query.js";
export { redact, redactSecrets } from "./redact.js";
export { auditEventNames, auditExtent, entriesOfRuns, searchAudit } from "./search.js";
export { verifyAudit } from "./verify.js";
