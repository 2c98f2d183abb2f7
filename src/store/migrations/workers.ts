import type { Kysely } from "kysely";

export interface WorkerTables {
  /** `seen_ms` is by the database's clock. `steps` is a JSON list of the workflows that it is running. */
  workers: { id: string; queue: string; seen_ms: number; steps: string };
}

export async function createWorkerTables<D>(store: Kysely<D>): Promise<void> {
  await store.schema
    .createTable("workers")
    .addColumn("id", "text", (column) => column.primaryKey().notNull())
    .addColumn("queue", "text", (column) => column.notNull())
    .addColumn("seen_ms", "integer", (column) => column.notNull())
    .addColumn("steps", "text", (column) => column.notNull())
    .execute();
}
