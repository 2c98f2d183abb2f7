import type { Kysely } from "kysely";

/** Costs are in billionths of a US dollar, and days are dates in UTC. An empty `task_id` or `agent_id` means none. */
export interface MeterTables {
  /** While its `basis` is `open`, a call's tokens and cost are what it has reserved. */
  model_calls: {
    scope: string;
    id: string;
    task_id: string;
    agent_id: string;
    source: string;
    day: string;
    host: string;
    model: string;
    basis: string;
    input_tokens: number;
    cached_tokens: number;
    output_tokens: number;
    tokens: number;
    cost: number | null;
    /** The key of the reservation that holds its task's tokens, unless a swarm's step holds them. */
    reservation: string | null;
    /** Whom a Cordon that ran under `cordon meter` has charged for the same call. Null for any other call. */
    inner_task_id: string | null;
    inner_agent_id: string | null;
    /** Its meter keeps moving this on. Null once it is settled. */
    expires_at: string | null;
  };
  /** A cap on the model calls that match it. `tokens` and `cost` are their sums, open calls included. */
  caps: {
    scope: string;
    task_id: string;
    agent_id: string;
    /** `day` or `total`. The sums of a daily cap are those of its `day`. */
    period: string;
    day: string;
    max_tokens: number | null;
    max_cost: number | null;
    tokens: number;
    cost: number;
  };
  /** For a million tokens. */
  model_prices: { scope: string; model: string; input: number; cached_input: number; output: number };
}

export async function createMeterTables<D>(store: Kysely<D>): Promise<void> {
  /** A column is text unless marked `#`, and required unless marked `?`. */
  async function create(name: string, key: string, others: string): Promise<void> {
    let table = store.schema.createTable(name);
    for (const column of `${key} ${others}`.split(" ")) {
      table = table.addColumn(
        column.replace(/\W/g, ""),
        column.includes("#") ? "integer" : "text",
        (added) => (column.includes("?") ? added : added.notNull()),
      );
    }
    await table.addPrimaryKeyConstraint(`${name}_key`, key.split(" ") as never[]).execute();
  }
  await create(
    "model_calls",
    "scope id",
    "task_id agent_id source day host model basis #input_tokens #cached_tokens #output_tokens #tokens #cost? reservation? inner_task_id? inner_agent_id? expires_at?",
  );
  for (const column of ["task_id", "day", "expires_at"])
    await store.schema
      .createIndex(`model_calls_by_${column}`)
      .on("model_calls")
      .columns(["scope", column])
      .execute();
  await create("caps", "scope task_id agent_id period", "day #max_tokens? #max_cost? #tokens #cost");
  await create("model_prices", "scope model", "#input #cached_input #output");
  await store.schema.alterTable("tasks").addColumn("shutdown", "text").execute();
}
