import type { ColumnDefinitionBuilder, Kysely } from "kysely";

/** These live beside the coordination tables, so that a step ends in the transaction that charges it. */
export interface SwarmTables {
  /** `id` is also the id of the run's task. */
  swarm_runs: {
    scope: string;
    id: string;
    /** Of the plan and its files. Only the same plan can resume a run. */
    digest: string;
    goal: string;
    strategy: string;
    /** JSON: each agent's name and kind, in the plan's order. */
    agents: string;
    started_at: string;
    /** The orchestrator, and when it was last heard from. Null once it has let go. */
    owner: string | null;
    alive_at: string;
    /** Null until the run has a verdict. `conclusion` is JSON: the result and the issues. */
    verdict: string | null;
    conclusion: string | null;
  };
  /** One attempt by one agent. */
  swarm_steps: {
    scope: string;
    run_id: string;
    agent: string;
    attempt: number;
    /** Whoever took the step last. Nobody else may change it. */
    performer: string;
    status: string;
    started_at: string;
    ended_at: string | null;
    tokens: number;
    /** How many of its charges are settled. The next reservation's key ends in this number. */
    charges: number;
    note: string;
    /** JSON: a model's conversation so far. */
    transcript: string | null;
    /** JSON, once it has ended. */
    outcome: string | null;
  };
}

export async function createSwarmTables<D>(store: Kysely<D>): Promise<void> {
  const required = (column: ColumnDefinitionBuilder) => column.notNull();
  await store.schema
    .createTable("swarm_runs")
    .addColumn("scope", "text", required)
    .addColumn("id", "text", required)
    .addColumn("digest", "text", required)
    .addColumn("goal", "text", required)
    .addColumn("strategy", "text", required)
    .addColumn("agents", "text", required)
    .addColumn("started_at", "text", required)
    .addColumn("owner", "text")
    .addColumn("alive_at", "text", required)
    .addColumn("verdict", "text")
    .addColumn("conclusion", "text")
    .addPrimaryKeyConstraint("swarm_runs_key", ["scope", "id"])
    .execute();
  await store.schema
    .createIndex("swarm_runs_by_start")
    .on("swarm_runs")
    .columns(["scope", "started_at"])
    .execute();
  await store.schema
    .createTable("swarm_steps")
    .addColumn("scope", "text", required)
    .addColumn("run_id", "text", required)
    .addColumn("agent", "text", required)
    .addColumn("attempt", "integer", required)
    .addColumn("performer", "text", required)
    .addColumn("status", "text", required)
    .addColumn("started_at", "text", required)
    .addColumn("ended_at", "text")
    .addColumn("tokens", "integer", required)
    .addColumn("charges", "integer", required)
    .addColumn("note", "text", required)
    .addColumn("transcript", "text")
    .addColumn("outcome", "text")
    .addPrimaryKeyConstraint("swarm_steps_key", ["scope", "run_id", "agent", "attempt"])
    .execute();
}
