import { once } from "node:events";
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { hostname } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { logText, request, writeUserSettings } from "../../coordination/support.js";
import { cli, openFor, pythonSkill, scratchUser } from "../../support/cordon.js";
import { scratchDatabase } from "../../support/postgres.js";
import { writeTree } from "../../support/scratch.js";

/** Users with their own homes and project folders, and one database. */
function twoMachines(files = {}, variables = { CORDON_PROJECT_ID: "billing" }) {
  const first = scratchUser(files, variables);
  return [first, scratchUser(files, { ...variables, CORDON_STORE: first.env.CORDON_STORE })];
}

const task = { taskId: "t" };
const passwordOf = ({ env }) => new URL(env.CORDON_STORE).password;

describe("two machines", () => {
  test("share one budget and blackboard, and together never pass the cap", async () => {
    const [a, b] = await Promise.all(twoMachines().map((user) => openFor(user)));
    await a.guard.budgetInit({ ...task, budget: 25 });
    await a.blackboard.write({ key: "k", value: 1 });
    expect((await b.blackboard.read({ key: "k" })).value).toBe(1);
    const asked = Array.from({ length: 40 }, (_, n) =>
      [a, b][n % 2].guard.budgetReserve({ ...task, key: `k${n}`, tokens: 1, reason: "r" }),
    );
    expect((await Promise.all(asked)).filter(({ allowed }) => allowed)).toHaveLength(25);
    expect((await b.verifyAudit()).ok).toBe(true);
  });

  test("keep projects in different folders apart unless they have one id", async () => {
    const [a, b] = await Promise.all(twoMachines({}, {}).map((user) => openFor(user)));
    await a.blackboard.write({ key: "k", value: 1 });
    expect(await b.blackboard.read({ key: "k" })).toBeNull();
  });

  test("take a project's own id only once its file is trusted", async () => {
    const [first, second] = twoMachines({ "cordon.yaml": "projectId: billing\n" }, {});
    first.env.CORDON_PROJECT_ID = "billing";
    await (await openFor(first)).blackboard.write({ key: "k", value: 1 });
    const before = await openFor(second);
    await expect(before.blackboard.read({ key: "k" })).rejects.toThrow("cordon trust");
    await before.trust("cordon.yaml");
    expect((await (await openFor(second)).blackboard.read({ key: "k" })).value).toBe(1);
  });

  test("honour each other's grants only with the same key", async () => {
    const users = twoMachines();
    const [a, b] = await Promise.all(users.map((user) => openFor(user)));
    const { token } = await a.permission.request(request("EMAIL"));
    expect(await b.permission.validate({ token })).toMatchObject({
      valid: false,
      hint: expect.stringContaining("grant.key"),
    });
    copyFileSync(...users.map(({ env }) => join(env.CORDON_HOME, "grant.key")));
    expect((await b.permission.validate({ token })).valid).toBe(true);
    await b.permission.revoke({ token });
    expect((await a.permission.validate({ token })).valid).toBe(false);
  });

  test("keep approvals and secrets to themselves, and log to one chain", async () => {
    const users = twoMachines(
      pythonSkill("one", "def main(): return 1", { permissions: { filesystem: "read" } }),
    );
    const [a, b] = await Promise.all(users.map((user) => openFor(user)));
    await a.setSecret("KEY", "decoy");
    expect((await a.run({ skill: "one", yes: true })).output).toBe(1);
    await expect(b.run({ skill: "one" })).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
    expect(await b.secrets()).toEqual({ secrets: [], values: [] });
    const [answer] = await b.audit({ event: "confirmation_response" });
    expect(answer.details).toMatchObject({ approved: true, machine: hostname() });
    expect((await b.verifyAudit()).ok).toBe(true);
    const alone = await openFor({ ...users[0], env: { ...users[0].env, CORDON_STORE: "" } });
    expect(await alone.audit()).toEqual([]);
  });
});

describe("choosing the store", () => {
  const readsBack = async (user, url) => {
    await (await openFor(user)).blackboard.write({ key: "k", value: 1 });
    const there = await openFor({ ...user, env: { ...user.env, CORDON_STORE: url } });
    return (await there.blackboard.read({ key: "k" })) !== null;
  };

  test("the user's file can, and a project's cannot even if it is trusted", async () => {
    const url = scratchDatabase();
    const user = scratchUser({ "cordon.yaml": `store: ${url}\n` }, { CORDON_STORE: "" });
    writeTree(user.home, { ".config/cordon/cordon.yaml": "# no store here\n" });
    await (await openFor(user)).trust("cordon.yaml");
    expect(await readsBack(user, url)).toBe(false);
    writeUserSettings(user, { store: url });
    expect(await readsBack(user, url)).toBe(true);
  });

  test("with interactive approvals, the variable needs a person", async () => {
    const user = scratchUser();
    writeUserSettings(user, { approvals: "interactive" });
    await expect(openFor(user)).rejects.toMatchObject({ code: "TERMINAL_REQUIRED" });
  });

  test("sslmode=require never falls back to plain text, and says so in two lines", async () => {
    const user = scratchUser();
    const env = { ...user.env, CORDON_STORE: `${user.env.CORDON_STORE}?sslmode=require` };
    const { code, stderr } = await cli({ ...user, env }, ["audit"]);
    expect(code).toBe(1);
    expect(stderr).toMatch(/^error .*does not support SSL.*\n.*`sslmode=disable`.*\n$/);
  });

  test("doctor fails if the store cannot be used", async () => {
    const user = scratchUser();
    const cut = await openFor({ ...user, env: { ...user.env, CORDON_STORE: `${user.env.CORDON_STORE}x` } });
    expect(await cut.doctor()).toMatchObject({ ok: false, error: { code: "STORE_UNUSABLE" } });
  });

  test("nothing is approved or run while the log cannot be written", async () => {
    const user = scratchUser(pythonSkill("one", "def main(): return 1"));
    const cut = await openFor({ ...user, env: { ...user.env, CORDON_STORE: `${user.env.CORDON_STORE}x` } });
    await expect(cut.allow("one", ["filesystem=read"])).rejects.toMatchObject({ code: "STORE_UNUSABLE" });
    await expect(cut.run({ skill: "one" })).rejects.toMatchObject({ code: "STORE_UNUSABLE" });
    const cordon = await openFor(user);
    await cordon.run({ skill: "one" });
    expect((await cordon.audit({ event: "execution_started" }))[0].details.permissions).toEqual([]);
  });
});

describe("the password", () => {
  test.each([
    ["wrong", (url) => url.replace("@", "x@"), "password authentication failed"],
    ["for a missing database", (url) => `${url}x`, "does not exist"],
    ["with a bare slash", (url) => url.replace(":decoy", ":1/decoy"), "percent-encoded"],
    ["in another kind of URL", (url) => url.replace("postgres", "mysql"), "expected postgres://"],
    ["after & in place of ?", (url) => `${url}&password=${new URL(url).password}`, "expected postgres://"],
    ["left out", (url) => url.replace(/:decoy\w+/, ""), "the server asks for a password"],
    ["beside a missing certificate", (url) => `${url}?sslrootcert=missing.pem`, "missing.pem"],
  ])("%s is in no error", async (_, change, cause) => {
    const user = scratchUser();
    const env = { ...user.env, CORDON_STORE: change(user.env.CORDON_STORE) };
    const { code, stdout, stderr, json } = await cli({ ...user, env }, ["audit", "--json"]);
    expect([code, json.error.message]).toEqual([1, expect.stringContaining(cause)]);
    expect(stdout + stderr).not.toContain(passwordOf(user));
  });

  test("is missed at once, without waiting for the server to hang up", async () => {
    // This server asks for a password in PostgreSQL's protocol, and then waits for ever.
    const server = createServer((socket) =>
      socket
        .on("error", () => {})
        .once("data", () =>
          socket.write("R\0\0\0\x17\0\0\0\nSCRAM-SHA-256\0\0", () =>
            socket.once("data", () => socket.write("R\0\0\0\x09\0\0\0\x0br")),
          ),
        ),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const user = scratchUser({}, { CORDON_STORE: `postgres://cordon@127.0.0.1:${server.address().port}/a` });
    expect((await cli(user, ["audit"])).stderr).toContain("the server asks for a password");
  });

  test.each([
    ["XDG_CONFIG_HOME", (user) => (user.env.XDG_CONFIG_HOME = join(user.project, "dotfiles"))],
    [
      "a link",
      ({ home, project }) => {
        rmSync(join(home, ".config/cordon"), { recursive: true, force: true });
        mkdirSync(join(home, ".config"), { recursive: true });
        symlinkSync(join(project, "dotfiles/cordon"), join(home, ".config/cordon"));
      },
    ],
  ])("is hidden in a settings file that %s puts in the workspace", async (_, move) => {
    const user = scratchUser({ "dotfiles/cordon/other": "visible" });
    writeTree(user.project, { "dotfiles/cordon/cordon.yaml": `store: ${user.env.CORDON_STORE}\n` });
    move(user);
    const cordon = await openFor(user, { yes: true });
    const { stdout } = await cordon.exec({ command: ["sh", "-c", "cat dotfiles/cordon/*"] });
    expect(stdout).toBe("visible");
  });

  test("reaches no sandbox, log or file, and no skill can ask for it", async () => {
    const user = scratchUser({
      ...pythonSkill("asks", "def main(): return 1", { permissions: { env: ["CORDON_STORE"] } }),
      ...pythonSkill("one", "def main(): return 1"),
    });
    const cordon = await openFor(user, { yes: true });
    await expect(cordon.run({ skill: "asks" })).rejects.toThrow("no skill gets it");
    await expect(cordon.allow("one", ["env=CORDON_STORE"])).rejects.toThrow("no skill gets it");
    const { stdout } = await cordon.exec({ command: ["env"] });
    expect(stdout).toContain("HOME=");
    const log = await logText(cordon);
    // Closing waits until the run's own folders, which only root can list, are gone.
    await cordon.close();
    const files = readdirSync(user.env.CORDON_HOME, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1"));
    expect([stdout, log, ...files].join()).not.toContain(passwordOf(user));
  });
});
