import type { Kysely } from "kysely";

/** `scope` is a project and an environment. Times are ISO 8601 in UTC, so that text order is time order. */
type Scoped<Tables> = { [Name in keyof Tables]: Tables[Name] & { scope: string } };

export type CoordinationTables = Scoped<{
  /** Writing a row here is a lock that both SQLite and PostgreSQL hold until the transaction ends. */
  coordination_locks: { name: string };
  /** A task's row is also the lock over its spends, reservations, handoffs and validations. */
  tasks: {
    task_id: string;
    status: string;
    /** JSON: the guard's limits that this task overrides. */
    limits: string;
    description: string;
    /** Null until the task has a budget. */
    budget_at: string | null;
    max_tokens: number;
    used_tokens: number;
    reserved_tokens: number;
    spends: number;
    /** Null until the first handoff. */
    started_at: string | null;
    handoffs: number;
    artifacts: number;
    validations: number;
    /** JSON: the spend that shut it down. Null if it is not shut down, or the cause was not kept. */
    shutdown: string | null;
  };
  spends: {
    task_id: string;
    seq: number;
    timestamp: string;
    tokens: number;
    reason: string;
    agent_id: string;
    operation: string;
    running_total: number;
  };
  reservations: {
    task_id: string;
    key: string;
    tokens: number;
    reason: string;
    agent_id: string;
    operation: string;
    /** What the caller said was used, and what could be charged of it. Null while the tokens are held. */
    reported: number | null;
    charged: number | null;
    /** Null once nothing is held: the reservation is settled, or has lapsed and its `tokens` are 0. */
    expires_at: string | null;
  };
  handoffs: {
    task_id: string;
    seq: number;
    key: string | null;
    timestamp: string;
    sender: string;
    receiver: string;
    message_length: number;
    /** Of the message, kept with a key so that only the same message counts as a repeat. */
    digest: string | null;
    /** `declared`, or the hash of the blackboard entry that was shown. */
    artifact: string | null;
    tokens: number;
  };
  /** `issues` is a JSON list. `after_handoff` is how many handoffs the task had had. */
  validations: {
    task_id: string;
    seq: number;
    timestamp: string;
    agent_id: string;
    valid: number;
    issues: string;
    after_handoff: number;
  };
  agents: {
    agent_id: string;
    first_seen: string;
    last_heartbeat: string | null;
    heartbeats: number;
    failures: number;
    current_task: string | null;
    status: string;
  };
  /** `entry`, `change`, `document` and `record` are JSON in the form that is exported. */
  board_entries: { board: string; key: string; expires_at: string; bytes: number; entry: string };
  board_changes: { change_id: string; status: string; board: string; key: string; change: string };
  project_contexts: { document: string };
  grants: { token: string; expires_at: string; record: string; signature: string };
  resource_uses: { agent_id: string; resource: string; id: string; time: string };
}>;

export async function createCoordinationTables<D>(store: Kysely<D>): Promise<void> {
  /** A column is text unless marked `#`, and required unless marked `?`. */
  async function create(name: string, key: string, others = ""): Promise<void> {
    const bare = (column: string) => column.replace(/\W/g, "");
    const keys = ["scope", ...key.split(" ").filter(Boolean)];
    let table = store.schema.createTable(name);
    for (const column of [...keys, ...others.split(" ").filter(Boolean)]) {
      table = table.addColumn(bare(column), column.includes("#") ? "integer" : "text", (definition) =>
        column.includes("?") ? definition : definition.notNull(),
      );
    }
    await table.addPrimaryKeyConstraint(`${name}_key`, keys.map(bare) as never[]).execute();
  }
  const index = (name: string, table: string, columns: string) =>
    store.schema
      .createIndex(name)
      .on(table)
      .columns(["scope", ...columns.split(" ")])
      .execute();

  await create("coordination_locks", "name");
  await create(
    "tasks",
    "task_id",
    "status limits description budget_at? #max_tokens #used_tokens #reserved_tokens #spends started_at? #handoffs #artifacts #validations",
  );
  await create("spends", "task_id #seq", "timestamp #tokens reason agent_id operation #running_total");
  await create("reservations", "task_id key", "#tokens reason agent_id operation #reported? #charged?");
  await create(
    "handoffs",
    "task_id #seq",
    "key? timestamp sender receiver #message_length artifact? #tokens",
  );
  await index("handoffs_by_key", "handoffs", "task_id key");
  await create("validations", "task_id #seq", "timestamp agent_id #valid issues #after_handoff");
  await create("agents", "agent_id", "first_seen last_heartbeat? #heartbeats #failures current_task? status");
  await create("board_entries", "board key", "expires_at #bytes entry");
  await index("board_entries_by_expiry", "board_entries", "expires_at bytes");
  await create("board_changes", "change_id status", "board key change");
  await index("board_changes_by_status", "board_changes", "status key");
  await create("project_contexts", "", "document");
  await create("grants", "token", "expires_at record signature");
  await create("resource_uses", "agent_id resource id", "time");
}

export async function addReservationExpiry<D>(store: Kysely<D>): Promise<void> {
  await store.schema.alterTable("reservations").addColumn("expires_at", "text").execute();
  await store.schema
    .createIndex("reservations_by_expiry")
    .on("reservations")
    .columns(["scope", "task_id", "expires_at"])
    .execute();
}

export async function addHandoffDigest<D>(store: Kysely<D>): Promise<void> {
  await store.schema.alterTable("handoffs").addColumn("digest", "text").execute();
}
