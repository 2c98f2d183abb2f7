import { sql } from "kysely";
import { expect, test } from "vitest";
import { scopeOf } from "../../src/coordination/index.js";
import { MIGRATIONS } from "../../src/store/migrations/list.js";
import { openFor, scratchUser } from "../support/cordon.js";
import { scratchStore } from "../support/store.js";

const FIRST_RELEASE_MIGRATIONS = 11;

test("a task that the first release shut down shows its overrun, and can be raised and capped in dollars", async () => {
  const user = scratchUser();
  const scope = scopeOf(user.project);
  const later = MIGRATIONS.splice(FIRST_RELEASE_MIGRATIONS);
  try {
    const store = await scratchStore(user.env.CORDON_HOME);
    const time = "2026-01-01T00:00:00.000Z";
    for (const row of [
      sql`tasks values (${scope}, 't', 'budget_terminated', '{}', '', ${time}, 1000, 1000, 0, 1, null, 0, 0, 0)`,
      sql`spends values (${scope}, 't', 1, ${time}, 1000, 'Call', 'writer', 'draft', 1000)`,
      sql`reservations values (${scope}, 't', 'k', 500, 'Call', 'writer', 'draft', 5432, 1000, null)`,
    ])
      await sql`insert into ${row}`.execute(store);
  } finally {
    MIGRATIONS.push(...later);
  }

  const { guard } = await openFor(user);
  expect(await guard.budgetReport({ taskId: "t" })).toMatchObject({
    summary: { used_tokens: 1000, overrun_tokens: 4432 },
    spending_log: [{ tokens: 1000, agent_id: "writer" }],
    shutdown: null,
  });
  for (const budget of [10_000, "$5"]) await guard.budgetSet({ taskId: "t", budget });
  expect(await guard.budgetCheck({ taskId: "t" })).toMatchObject({ used_tokens: 5432, can_continue: true });
  expect((await guard.bill()).caps).toMatchObject([{ task_id: "t", max_usd: 5 }]);
});
