import { spawn } from "node:child_process";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep, setImmediate as yieldToOthers } from "node:timers/promises";
import { build } from "esbuild";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { verifyAudit } from "../../src/audit/index.js";
import { storeVariable } from "../support/postgres.js";
import { scratchFolder } from "../support/scratch.js";
import { scratchStore } from "../support/store.js";

async function counterStore(home = scratchFolder()) {
  const store = await scratchStore(home);
  await sql`create table counter as select 0 as n`.execute(store);
  return store;
}

const count = async (store) => (await store.selectFrom("counter").select("n").executeTakeFirst()).n;

function increment(store, pause = yieldToOthers) {
  return store.transaction().execute(async (transaction) => {
    const n = await count(transaction);
    await pause();
    await transaction
      .updateTable("counter")
      .set({ n: n + 1 })
      .execute();
  });
}

/** Starts processes that all open the store in `home` at the same moment, then append `entries` each. */
async function startWriters(home, processes, entries) {
  const folder = scratchFolder();
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  const contents = `
    import { once } from "node:events";
    import { appendAudit } from "./src/audit/index.js";
    import { openStore } from "./src/store/index.js";
    import { postgresStore } from "./src/store/postgres.js";
    process.send("ready");
    await once(process, "message");
    const url = process.env.CORDON_STORE;
    const store = url ? postgresStore(url) : await openStore(process.argv[2]);
    for (let n = 1; n <= ${entries}; n++) {
      await appendAudit(store, { event: "e", details: { n } });
      if (n === 20) process.send("writing");
    }
    await store.destroy();`;
  const outfile = join(folder, "writer.mjs");
  const options = {
    bundle: true,
    format: "esm",
    platform: "node",
    external: ["@photostructure/sqlite", "pg"],
  };
  await build({ ...options, stdin: { contents, resolveDir: resolve() }, outfile });
  const stdio = ["ignore", "inherit", "inherit", "ipc"];
  const writers = Array.from({ length: processes }, () =>
    spawn(process.execPath, [outfile, home], { stdio, env: storeVariable(home) }),
  );
  onTestFinished(() => {
    for (const writer of writers) writer.kill("SIGKILL");
  });
  await Promise.all(writers.map((writer) => once(writer, "message")));
  for (const writer of writers) writer.send("go");
  return writers;
}

test("callers in one process lose no update, even through two stores on one database", async () => {
  const home = scratchFolder();
  const stores = [await counterStore(home), await scratchStore(home)];
  await Promise.all(Array.from({ length: 20 }, (_, n) => increment(stores[n % 2])));
  expect(await count(stores[0])).toBe(20);
});

test("a lone statement waits for another store's transaction", async () => {
  const home = scratchFolder();
  const [first, second] = [await counterStore(home), await scratchStore(home)];
  let doubling: Promise<unknown>;
  await increment(first, () => {
    doubling = sql`update counter set n = n * 2 returning n`.execute(second);
    return sleep(50);
  });
  expect((await doubling).rows).toEqual([{ n: 2 }]);
});

test("a query never sees another caller's unfinished transaction", async () => {
  const store = await counterStore();
  let seen: Promise<number>;
  const failing = store.transaction().execute(async (transaction) => {
    await transaction.updateTable("counter").set({ n: 7 }).execute();
    seen = count(store);
    await yieldToOthers();
    throw new Error("rolled back");
  });
  await expect(failing).rejects.toThrow("rolled back");
  expect(await seen).toBe(0);
});

test("closing lets a transaction finish", async () => {
  const home = scratchFolder();
  const reader = await counterStore(home);
  const store = await scratchStore(home);
  await Promise.all([increment(store), store.destroy()]);
  expect(await count(reader)).toBe(1);
});

test("text with a NUL is refused rather than cut short", async () => {
  await expect(sql`select ${"a\0b"}`.execute(await scratchStore())).rejects.toMatchObject({
    code: "BAD_INPUT",
  });
});

test("eight processes create one store at once and lose no entry", async () => {
  const home = join(scratchFolder(), "new");
  const writers = await startWriters(home, 8, 25);
  const exits = await Promise.all(writers.map(async (writer) => (await once(writer, "exit"))[0]));
  expect(exits).toEqual(Array(8).fill(0));
  expect(await verifyAudit(await scratchStore(home))).toEqual({ ok: true, entries: 200 });
});

test("writers that are killed leave an intact chain", async () => {
  const home = scratchFolder();
  const killWhileWriting = async (writer) => {
    await once(writer, "message");
    writer.kill("SIGKILL");
    await once(writer, "exit");
  };
  await Promise.all((await startWriters(home, 2, 1e6)).map(killWhileWriting));
  const verdict = await verifyAudit(await scratchStore(home));
  expect(verdict.ok).toBe(true);
  expect(verdict.entries).toBeGreaterThanOrEqual(40);
});
