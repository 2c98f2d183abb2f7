import { type Kysely, sql } from "kysely";

export interface SecretTables {
  /** Whom each value of a secret was given to. The values themselves are never in the store. */
  secret_holders: {
    name: string;
    /** Which value: the id of a stored one, or `sha256:` and the hash of an exported one. */
    value_id: string;
    /** Null for hosts that belong to no skill, such as a swarm's model. */
    skill_root: string | null;
    /** A JSON list of host patterns. */
    hosts: string;
    /** 1 if the user named this holder when storing the value. */
    is_named: number;
  };
}

/** A value that is already stored, whose id is empty, goes to the skills and hosts that were approved for it. */
export async function createSecretTables<D>(store: Kysely<D>): Promise<void> {
  await store.schema
    .createTable("secret_holders")
    .addColumn("name", "text", (column) => column.notNull())
    .addColumn("value_id", "text", (column) => column.notNull())
    .addColumn("skill_root", "text")
    .addColumn("hosts", "text", (column) => column.notNull())
    .addColumn("is_named", "integer", (column) => column.notNull())
    .execute();
  // An approval is of content, and names only the last folder that had it.
  const { rows } = await sql<{ root: string | null; binding: string }>`
    select distinct folder as root, item.value ->> 'value' as binding
    from (
      select skill_root as folder, items from approvals
      union select root, items from approvals join installs on digest = subject
    ), json_each(items) as item
    where item.value ->> 'key' = 'secrets'
  `.execute(store);
  for (const { root, binding } of rows) {
    const [, name, hosts = ""] = /^([^@]*)@([^,]*)/.exec(binding) ?? [];
    const list = JSON.stringify(hosts.split("+").filter(Boolean));
    await sql`insert into secret_holders values (${name}, '', ${root}, ${list}, 0)`.execute(store);
  }
}
