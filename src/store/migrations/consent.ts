import type { ColumnDefinitionBuilder, Kysely } from "kysely";

export interface ConsentTables {
  /** What a person has said yes to. `items` and `concerns` are JSON lists. */
  approvals: { subject: string; skill_root: string | null; items: string; concerns: string };
  /** Questions left for a person. `fingerprint` identifies the question, so that it is left only once. */
  approval_requests: {
    id: string;
    fingerprint: string;
    request: string;
    status: "pending" | "approved";
    expires: string;
  };
  /** What the user added to a skill with `cordon allow`. `is_proposed` is 1 for what they took from a summary. */
  allowances: { skill_root: string; key: string; value: string; is_proposed: number };
  trusted_files: { path: string; sha256: string };
}

export async function createConsentTables<D>(store: Kysely<D>): Promise<void> {
  const required = (column: ColumnDefinitionBuilder) => column.notNull();
  await store.schema
    .createTable("approvals")
    .addColumn("subject", "text", (column) => column.primaryKey().notNull())
    .addColumn("skill_root", "text")
    .addColumn("items", "text", required)
    .addColumn("concerns", "text", required)
    .execute();
  await store.schema
    .createTable("approval_requests")
    .addColumn("id", "text", (column) => column.primaryKey().notNull())
    .addColumn("fingerprint", "text", (column) => column.unique().notNull())
    .addColumn("request", "text", required)
    .addColumn("status", "text", required)
    .addColumn("expires", "text", required)
    .execute();
  await store.schema
    .createTable("allowances")
    .addColumn("skill_root", "text", required)
    .addColumn("key", "text", required)
    .addColumn("value", "text", required)
    .addPrimaryKeyConstraint("allowances_key", ["skill_root", "key", "value"])
    .execute();
  await store.schema
    .createTable("trusted_files")
    .addColumn("path", "text", (column) => column.primaryKey().notNull())
    .addColumn("sha256", "text", required)
    .execute();
}

export async function addAllowanceOrigin<D>(store: Kysely<D>): Promise<void> {
  await store.schema
    .alterTable("allowances")
    .addColumn("is_proposed", "integer", (column) => column.notNull().defaultTo(0))
    .execute();
}
