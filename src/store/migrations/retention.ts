import type { Kysely } from "kysely";

export interface RetentionTables {
  /** How long each user of the store keeps records, as of `day`. `project` is empty for a machine's own settings. */
  retention: { machine: string; project: string; audit_days: number; run_days: number; day: number };
}

export async function createRetentionTables<D>(store: Kysely<D>): Promise<void> {
  await store.schema
    .createTable("retention")
    .addColumn("machine", "text", (column) => column.notNull())
    .addColumn("project", "text", (column) => column.notNull())
    .addColumn("audit_days", "integer", (column) => column.notNull())
    .addColumn("run_days", "integer", (column) => column.notNull())
    .addColumn("day", "integer", (column) => column.notNull())
    .addPrimaryKeyConstraint("retention_key", ["machine", "project"])
    .execute();
}
