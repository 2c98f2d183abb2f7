export { abridge, redactedEnd, redactedStart, valuesToMask } from "./abridge.js";
export { type AuditEvent, appendAudit } from "./append.js";
export { markEndIn, writeEndMarker } from "./end-marker.js";
export { jsonEscape, printableJson } from "./entry-text.js";
export { pruneAudit } from "./prune.js";
export { type AuditEntry, type AuditFilter, exportAudit, followRun, queryAudit } from "./query.js";
export { redact, redactName, redactNames, redactSecrets } from "./redact.js";
export { auditEventNames, auditExtent, entriesOfRuns, searchAudit } from "./search.js";
export { verifyAudit } from "./verify.js";
