// A real PostgreSQL server in a temporary folder, on loopback, for the tests and the benchmark.
import { execFile, execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import {
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";

const NOBODY = 65534;

/** Debian keeps the server's programs off PATH, in a folder for each version. */
function programFolder() {
  const debian = "/usr/lib/postgresql";
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => b - a) : [];
  const folders = [
    ...process.env.PATH.split(delimiter),
    ...versions.map((name) => join(debian, name, "bin")),
  ];
  const server = folders.map((folder) => join(folder, "postgres")).find(existsSync);
  if (!server) throw new Error("PostgreSQL is not installed. ./scripts/test installs it.");
  return dirname(realpathSync(server));
}

export async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

/** Makes an empty database on a running server, and gives its URL. */
export function createDatabase(serverUrl) {
  const name = `d${randomBytes(8).toString("hex")}`;
  execFileSync(join(programFolder(), "createdb"), ["--maintenance-db", serverUrl, name]);
  return serverUrl.replace(/postgres$/, name);
}

/** It must not block: a connection of the test's that is still logging in would hold it up for a minute. */
export async function dropDatabase(url) {
  const [, server, name] = /^(.*\/)(\w+)$/.exec(url);
  await promisify(execFile)(join(programFolder(), "dropdb"), [
    "--force",
    "--maintenance-db",
    `${server}postgres`,
    name,
  ]);
}

/** With `fsync`, commits wait for the disk, as they do in use. */
export async function startPostgres({ fsync = false } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "cordon-postgres-"));
  const [data, passwordFile] = [join(folder, "data"), join(folder, "password")];
  const password = `decoy${randomBytes(8).toString("hex")}`;
  writeFileSync(passwordFile, password, { mode: 0o644 });
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(folder, NOBODY, NOBODY);
  const run = (program, ...args) =>
    execFileSync(join(programFolder(), program), ["-D", data, ...args], {
      ...user,
      cwd: folder,
      env: { PATH: process.env.PATH, LC_ALL: "C" },
      stdio: "pipe",
    });
  run("initdb", "--no-sync", "-E", "UTF8", "-U", "cordon", "-A", "scram-sha-256", "--pwfile", passwordFile);
  const port = await freePort();
  const settings = `port = ${port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n`;
  writeFileSync(join(data, "postgresql.auto.conf"), `${settings}fsync = ${fsync}\nmax_connections = 300\n`);
  const start = () => void run("pg_ctl", "start", "--wait", "--log", join(folder, "log"));
  /** `immediate` is a crash: nothing is finished, and the next start recovers from the write-ahead log. */
  const stop = (mode = "immediate") => void run("pg_ctl", "stop", "--wait", "--mode", mode);
  start();
  return {
    url: `postgres://cordon:${password}@127.0.0.1:${port}/postgres`,
    password,
    start,
    stop,
    remove() {
      if (existsSync(join(data, "postmaster.pid"))) stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
