// Behind PgBouncer in transaction mode, where every transaction may get a connection that others have used.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sql } from "kysely";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { scratchDatabase } from "../../support/postgres.js";
import { freePort } from "../../support/postgres-server.mjs";
import { charged, fleet, squares, startWorker, until } from "../../swarm/queue/fleet.js";

const POOL_SIZE = 4;
const NOBODY = 65534;

async function behindPooler(database) {
  const url = new URL(database);
  const folder = mkdtempSync(join(tmpdir(), "cordon-pooler-"));
  chmodSync(folder, 0o755);
  const port = await freePort();
  writeFileSync(join(folder, "users"), `"${url.username}" "${url.password}"\n`);
  writeFileSync(
    join(folder, "settings.ini"),
    `[databases]\n* = host=127.0.0.1 port=${url.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}
unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction
default_pool_size = ${POOL_SIZE}\nserver_round_robin = 1\n`,
  );
  const pooler = spawn("pgbouncer", ["settings.ini"], {
    // PgBouncer refuses to run as root.
    ...(process.getuid() === 0 && { uid: NOBODY, gid: NOBODY }),
    ...{ cwd: folder, env: { PATH: `${process.env.PATH}:/usr/sbin` } },
  });
  onTestFinished(() => {
    pooler.kill("SIGKILL");
    rmSync(folder, { recursive: true });
  });
  let log = "";
  pooler.stderr.on("data", (text) => (log += text));
  await once(pooler, "spawn");
  await until(() => log.includes("process up"));
  url.port = String(port);
  return url.href;
}

const STATE = `select current_setting('search_path') as path, current_setting('lock_timeout') as lock,
  current_setting('idle_in_transaction_session_timeout') as idle,
  (select count(*)::int from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()) as locks`;

/** What another program finds on each of the pooler's connections. It then changes them, as a careless one would. */
async function stateOfEveryConnection(url) {
  const others = Array.from({ length: POOL_SIZE }, () => new pg.Client(url));
  const states = [];
  for (const other of others) {
    await other.connect();
    await other.query("begin");
    states.push((await other.query(STATE)).rows[0]);
  }
  for (const other of others)
    await other.query("set search_path = elsewhere; commit").then(() => other.end());
  return states;
}

test("the store and the queue work, leave nothing on a connection, and depend on nothing there", async () => {
  const url = await behindPooler(scratchDatabase());
  const { machine, run, store } = await fleet({ variables: { CORDON_STORE: url } });
  await Promise.all([startWorker(machine(), "--yes"), startWorker(machine(), "--yes")]);
  const { verdict, id } = await run(squares(2));
  expect(verdict).toBe("APPROVED");

  const untouched = { path: '"$user", public', lock: "0", idle: "0", locks: 0 };
  expect(await stateOfEveryConnection(url)).toEqual(Array(POOL_SIZE).fill(untouched));
  expect((await sql.raw(STATE).execute(store)).rows).toEqual([
    { path: "cordon", lock: "1min", idle: "20s", locks: 0 },
  ]);
  expect(await charged(store, id)).toEqual(["a0", "a1"]);
});
