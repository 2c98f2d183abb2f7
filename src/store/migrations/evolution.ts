import type { ColumnDefinitionBuilder, Kysely } from "kysely";

export interface EvolutionTables {
  /** Changes that agents proposed. `record` is the whole of one as JSON; the other columns are for finding it. */
  proposals: {
    id: string;
    project: string;
    status: string;
    created: string;
    applied: string | null;
    record: string;
  };
}

export async function createEvolutionTables<D>(store: Kysely<D>): Promise<void> {
  const required = (column: ColumnDefinitionBuilder) => column.notNull();
  await store.schema
    .createTable("proposals")
    .addColumn("id", "text", (column) => column.primaryKey().notNull())
    .addColumn("project", "text", required)
    .addColumn("status", "text", required)
    .addColumn("created", "text", required)
    .addColumn("applied", "text")
    .addColumn("record", "text", required)
    .execute();
  await store.schema
    .createIndex("proposals_by_status")
    .on("proposals")
    .columns(["status", "project"])
    .execute();
}
