// Spends and handoffs from the library, 8 processes at once on one task, in an empty store and a full one.
// Rounds alternate between the two stores, and every call waits for the disk.
import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { openCordon } from "../dist/index.mjs";
import { report, scratchUser, sideBySide } from "./measure.mjs";

const PROCESSES = 8;
const ROUNDS = 15;
const WARM_UP = 3;
const FULL_ROWS = 1_000_000;
const taskId = "bench";

/** `each` is how many one process makes in a round. Every handoff also appends to the audit log. */
const KINDS = {
  spends: {
    each: 300,
    call: (guard) => guard.budgetSpend({ taskId, tokens: 1, reason: "Model call", agent: "a" }),
  },
  handoffs: {
    each: 40,
    call: (guard) => guard.interceptHandoff({ taskId, from: "a", to: "b", message: "Go", artifact: true }),
  },
};

async function work(users) {
  const stores = await Promise.all(users.map(openCordon));
  process.on("message", async ({ store, kind }) => {
    for (let i = 0; i < KINDS[kind].each; i++) {
      const result = await KINDS[kind].call(stores[store].guard);
      if (!result.allowed) throw new Error(result.message);
    }
    process.send("done");
  });
  process.send("ready");
}

/** Writes a million audit entries and a million spends of another task directly. Their hashes are not real. */
function fill({ env }) {
  const database = new DatabaseSync(join(env.CORDON_HOME, "cordon.db"));
  const numbers = `with recursive n(i) as (select 1 union all select i + 1 from n where i < ${FULL_ROWS})`;
  database.exec(`
    ${numbers} insert into audit_log
      select first.seq + i, time, 'handoff_allowed', null, run_id, details, hex(randomblob(32)), hex(randomblob(32)),
        agent, task, swarm
      from (select * from audit_log order by seq desc limit 1) as first, n;
    update audit_head set seq = seq + ${FULL_ROWS};
    ${numbers} insert into spends select scope, 'earlier', i, budget_at, 1, 'Model call', 'a', 'unknown', i from tasks, n;
    pragma wal_checkpoint(truncate);
  `);
  database.close();
}

async function measure() {
  const users = [scratchUser(), scratchUser()].map(({ project, env }) => ({ project, env }));
  for (const user of users) {
    const cordon = await openCordon(user);
    await cordon.guard.budgetInit({ taskId, budget: 1e9, maxHandoffs: 100_000 });
    await cordon.close();
  }
  fill(users[1]);

  const workers = Array.from({ length: PROCESSES }, () =>
    fork(import.meta.filename, ["--worker", JSON.stringify(users)]),
  );
  for (const worker of workers) worker.on("exit", (code) => code && process.exit(code));
  const answers = () => Promise.all(workers.map((worker) => once(worker, "message")));
  await answers();
  for (const [kind, { each }] of Object.entries(KINDS)) {
    const round = (store) => () => {
      for (const worker of workers) worker.send({ store, kind });
      return answers();
    };
    const ms = await sideBySide({ empty: round(0), full: round(1) }, { rounds: ROUNDS, warmUp: WARM_UP });
    const target = kind === "spends" ? { atLeast: 2000 } : {};
    report(`${kind}, new store`, (PROCESSES * each * 1000) / ms.empty, { unit: "a second", ...target });
    report(`${kind}, a million audit rows`, (PROCESSES * each * 1000) / ms.full, {
      unit: "a second",
      ...target,
    });
    report(`${kind}, time with those rows to time without`, ms.full / ms.empty, { atMost: 1.25 });
  }
  for (const worker of workers) worker.disconnect();

  const expected = (ROUNDS + WARM_UP) * PROCESSES * (KINDS.spends.each + KINDS.handoffs.each * 150);
  for (const user of users) {
    const cordon = await openCordon(user);
    const { used_tokens } = await cordon.guard.budgetCheck({ taskId });
    await cordon.close();
    if (used_tokens !== expected) throw new Error(`${used_tokens} tokens were recorded, not ${expected}.`);
  }
}

await (process.argv[2] === "--worker" ? work(JSON.parse(process.argv[3])) : measure());
