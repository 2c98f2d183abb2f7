import { type Kysely, sql } from "kysely";

export interface AuditRow {
  seq: number;
  /** ISO 8601 in UTC, so that text order is time order. */
  time: string;
  event: string;
  skill: string | null;
  run_id: string | null;
  agent: string | null;
  task: string | null;
  swarm: string | null;
  /** JSON, kept as text because the hash covers these exact characters. */
  details: string;
  prev: string;
  hash: string;
}

export interface AuditTables {
  audit_log: AuditRow;
  /** One row: where the chain ends. Without it, a log that lost its tail would still verify. */
  audit_head: { seq: number; hash: string };
}

export async function createAuditTables<D>(store: Kysely<D>): Promise<void> {
  await store.schema
    .createTable("audit_log")
    .addColumn("seq", "bigint", (column) => column.primaryKey().notNull())
    .addColumn("time", "text", (column) => column.notNull())
    .addColumn("event", "text", (column) => column.notNull())
    .addColumn("skill", "text")
    .addColumn("run_id", "text")
    .addColumn("details", "text", (column) => column.notNull())
    .addColumn("prev", "text", (column) => column.notNull())
    .addColumn("hash", "text", (column) => column.notNull())
    .execute();
  for (const column of ["event", "skill", "run_id"]) {
    await store.schema
      .createIndex(`audit_log_by_${column}`)
      .on("audit_log")
      .columns([column, "seq"])
      .where(column, "is not", null)
      .execute();
  }
  await store.schema
    .createTable("audit_head")
    .addColumn("seq", "bigint", (column) => column.notNull())
    .addColumn("hash", "text", (column) => column.notNull())
    .execute();
  await sql`insert into audit_head (seq, hash) values (0, ${"0".repeat(64)})`.execute(store);
}

/** Earlier entries get nulls, which their hashes do not cover. */
export async function addAuditActor<D>(store: Kysely<D>): Promise<void> {
  for (const column of ["agent", "task", "swarm"]) {
    await store.schema.alterTable("audit_log").addColumn(column, "text").execute();
    await store.schema
      .createIndex(`audit_log_by_${column}`)
      .on("audit_log")
      .columns([column, "seq"])
      .where(column, "is not", null)
      .execute();
  }
}
