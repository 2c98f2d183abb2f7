import { once } from "node:events";
import { connect, createServer } from "node:net";
import { inspect } from "node:util";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { inTransaction } from "../../../src/store/index.js";
import { scratchDatabase, scratchPostgres } from "../../support/postgres.js";
import { storeAt } from "../../support/store.js";

const increment = (store) => sql`update counter set n = n + 1 returning n`.execute(store);
const count = async (store) => (await sql`select n from counter`.execute(store)).rows[0].n;

async function counterAt(url, reconnectMs?) {
  const store = storeAt(url, reconnectMs);
  await sql`create table counter as select 0 as n`.execute(store);
  return store;
}

/** Stands between a store and its server. After `cut`, it drops the connection at the next commit or its answer. */
async function unreliableLink(url) {
  const target = new URL(url);
  const link = { url: "", cut: undefined };
  const relay = createServer((client) => {
    const server = connect(Number(target.port), target.hostname);
    const drop = () => [client, server].map((socket) => socket.destroy());
    const forward = (from, to, fatal, word) =>
      from
        .on("error", drop)
        .on("close", drop)
        .on("data", (bytes) => {
          if (link.cut !== fatal || !bytes.includes(word)) return void to.write(bytes);
          link.cut = undefined;
          drop();
        });
    forward(client, server, "commit", "commit\0");
    forward(server, client, "answer", "COMMIT\0");
  }).listen(0, "127.0.0.1");
  await once(relay, "listening");
  onTestFinished(() => void relay.close());
  link.url = url.replace(`:${target.port}/`, `:${relay.address().port}/`);
  return link;
}

test.each(["commit", "answer"])(
  "a write whose %s is lost counts once, and gives its result",
  async (lost) => {
    const link = await unreliableLink(scratchDatabase());
    const store = await counterAt(link.url);
    link.cut = lost;
    expect((await inTransaction(store, increment)).rows).toEqual([{ n: 1 }]);
    expect(link.cut).toBeUndefined();
    link.cut = lost;
    expect((await increment(store)).rows).toEqual([{ n: 2 }]);
    expect([link.cut, await count(store)]).toEqual([undefined, 2]);
  },
);

test("work outlives a crash of the server, and a longer absence ends in a clear error", async () => {
  const server = await scratchPostgres();
  const store = await counterAt(server.url);
  const impatient = storeAt(server.url, 100);
  await count(impatient);
  let attempts = 0;
  let work: Promise<unknown>;
  await new Promise((down) => {
    work = inTransaction(store, async (transaction) => {
      await increment(transaction);
      if (attempts++ === 0) down(server.stop());
      await increment(transaction);
    });
  });
  const reading = count(store);
  const failures = [increment(impatient), count(impatient), count(storeAt(server.url))];
  for (const error of await Promise.all(failures.map((failure) => failure.catch((error) => error)))) {
    expect(error).toMatchObject({
      code: "STORE_UNUSABLE",
      message: expect.stringContaining("cannot be reached"),
    });
    expect(inspect(error, { depth: 9, showHidden: true })).not.toContain(server.password);
  }
  server.start();
  await work;
  expect([0, 2]).toContain(await reading);
  expect([attempts, await count(impatient)]).toEqual([2, 2]);
});

test("a transaction that swallowed a failed statement does not pass for committed", async () => {
  const store = await counterAt(scratchDatabase());
  const careless = inTransaction(store, async (transaction) => {
    await increment(transaction);
    await sql`select 1 / 0`.execute(transaction).catch(() => {});
  });
  await expect(careless).rejects.toThrow("rolled back");
  expect(await count(store)).toBe(0);
});
