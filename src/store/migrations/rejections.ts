import type { ColumnDefinitionBuilder, Kysely } from "kysely";

export interface RejectionTables {
  /** What a person has said no to, by question. `items`, `concerns` and `decider` are JSON. */
  rejections: {
    question: string;
    digest: string;
    skill_root: string | null;
    items: string;
    concerns: string;
    time: string;
    decider: string;
  };
}

export async function createRejectionTables<D>(store: Kysely<D>): Promise<void> {
  const required = (column: ColumnDefinitionBuilder) => column.notNull();
  await store.schema
    .createTable("rejections")
    .addColumn("question", "text", (column) => column.primaryKey().notNull())
    .addColumn("digest", "text", required)
    .addColumn("skill_root", "text")
    .addColumn("items", "text", required)
    .addColumn("concerns", "text", required)
    .addColumn("time", "text", required)
    .addColumn("decider", "text", required)
    .execute();
}
