export { eraseDeleted } from "./erase.js";
export type { AuditRow } from "./migrations/audit.js";
export type { CoordinationTables } from "./migrations/coordination.js";
export type { Database, Store } from "./migrations/list.js";
export type { SwarmTables } from "./migrations/swarm.js";
export { withMutex } from "./mutex.js";
export { openSharedStore, openStore } from "./open.js";
export { holdsText, type Page, type PageQuery } from "./paging.js";
export { afterCommit, inTransaction, sharedStoreOf } from "./transaction.js";
