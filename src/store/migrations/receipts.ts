import type { Kysely } from "kysely";

export interface ReceiptTables {
  /** What the audit log leaves out of a receipt, as redacted JSON. It stays on the machine that made the run. */
  receipts: { run_id: string; time: string; kept: string };
}

export async function createReceiptTables<D>(store: Kysely<D>): Promise<void> {
  await store.schema
    .createTable("receipts")
    .addColumn("run_id", "text", (column) => column.primaryKey().notNull())
    .addColumn("time", "text", (column) => column.notNull())
    .addColumn("kept", "text", (column) => column.notNull())
    .execute();
}
