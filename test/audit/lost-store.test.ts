// A store that lost its log, whole or in part, does not verify.
import { cpSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test, vi } from "vitest";
import { cli, openFor, scratchUser } from "../support/cordon.js";

const write = (user, key) => cli(user, ["blackboard", "write", key, "1"]);
const verify = async (user) => (await cli(user, ["audit", "verify", "--json"])).json;
const storeFiles = (home) => readdirSync(home).filter((name) => name.startsWith("cordon.db"));

function deleteStore(home) {
  for (const name of storeFiles(home)) rmSync(join(home, name));
}

function execute(home, statements) {
  const database = new DatabaseSync(join(home, "cordon.db"));
  database.exec(statements);
  database.close();
}

const LOSSES = {
  deleted: deleteStore,
  "cut to no bytes": (home) => {
    deleteStore(home);
    writeFileSync(join(home, "cordon.db"), "");
  },
  "emptied with SQL": (home) =>
    execute(home, `delete from audit_log; update audit_head set seq = 0, hash = '${"0".repeat(64)}'`),
  "cut short with its head moved": (home) =>
    execute(
      home,
      "delete from audit_log where seq > 1; update audit_head set (seq, hash) = (select seq, hash from audit_log)",
    ),
  "put back to an older copy": (home, older) => {
    deleteStore(home);
    for (const name of storeFiles(older)) cpSync(join(older, name), join(home, name));
  },
};

test.each(Object.entries(LOSSES))("a store that was %s fails until the loss is accepted", async (_, lose) => {
  const user = scratchUser();
  const [home, older] = [user.env.CORDON_HOME, join(user.root, "older")];
  await write(user, "one");
  cpSync(home, older, { recursive: true });
  await write(user, "two");
  expect(await verify(user)).toEqual({ ok: true, entries: 2 });

  lose(home, older);
  expect(await verify(user)).toMatchObject({ ok: false, firstBroken: { seq: 2 } });
  const cordon = await openFor(user);
  for (const key of ["a", "b", "c"]) await cordon.blackboard.write({ key, value: 1 });
  await cordon.close();
  const { ok, error } = await verify(user);
  expect(ok).toBe(false);
  rmSync(error.fix.split("rm ")[1]);
  expect((await verify(user)).ok).toBe(true);
});

test("with all of Cordon's folder gone, the empty log is not called intact", async () => {
  const user = scratchUser();
  await write(user, "one");
  rmSync(user.env.CORDON_HOME, { recursive: true });
  expect(await cli(user, ["audit", "verify"])).toMatchObject({ code: 1, stdout: "" });
});

test("a process that never closes marks the end too", async () => {
  const user = scratchUser();
  await (await openFor(user)).blackboard.write({ key: "one", value: 1 });
  await vi.waitFor(() => expect(readdirSync(user.env.CORDON_HOME)).toContain("audit-end"), 10_000);
});
