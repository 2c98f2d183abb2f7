import { randomUUID } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { connect } from "../../mcp/clients.js";
import { openFor, plainSkill, pythonSkill, startCli } from "../../support/cordon.js";
import { processesWith } from "../../support/processes.js";
import { writeTree } from "../../support/scratch.js";
import { listenOnLoopback, startServer } from "../../support/servers.js";
import { eventually, firstOutput, servingUser } from "../../support/serving.js";

/** It listens on every address that it has, and sends back what it is sent. */
const ECHO = `import socket, sys
server = socket.create_server(("0.0.0.0", int(sys.argv[1])))
print("up", flush=True)
while True:
    client, _ = server.accept()
    client.sendall(b"echo " + client.makefile("rb").read())
    client.close()`;
const CLIENT = `import socket, sys
client = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
client.sendall(b"hello")
client.shutdown(socket.SHUT_WR)
print(client.makefile().read())`;
const FILES = { "echo.py": ECHO, "client.py": CLIENT };
const idle = (marker) => `setsid sh -c 'trap "" TERM; while sleep 1; do :; done' ${marker} &`;

/** The addresses on which the machine listens on a port, as the kernel prints them. */
const listenersOn = (port) =>
  ["tcp", "tcp6"]
    .flatMap((table) => readFileSync(`/proc/net/${table}`, "utf8").split("\n"))
    .map((row) => row.trim().split(/\s+/))
    .filter(([, local, , state]) => state === "0A" && Number.parseInt(local.split(":")[1], 16) === port)
    .map(([, local]) => local.split(":")[0]);

test("a port is on the machine's loopback only, and is reached by the same skill and no other", async () => {
  const { cordon, sh } = await servingUser(FILES);
  const { id } = await sh("python echo.py 0 &");
  await eventually(async () => (await cordon.ps(id))[0].ports).toHaveLength(1);
  const [{ port, hostPort }] = (await cordon.ps("s"))[0].ports;
  expect(listenersOn(hostPort)).toContain("0100007F");
  expect(listenersOn(hostPort).filter((address) => !/^(0100007F|0{24}01000000)$/.test(address))).toEqual([]);

  expect(await sh(`python client.py ${port}`)).toMatchObject({ stdout: "echo hello\n", denials: [] });
  const other = await sh(`python client.py ${hostPort}`, { skill: "other" });
  expect(other).toMatchObject({ ok: false, stdout: "", denials: [{ kind: "network" }] });
  await cordon.stop("s");
  expect(listenersOn(hostPort)).toEqual([]);
});

test("a port that the machine already uses is published as another, and its owner is not reached", async () => {
  let reached = 0;
  const taken = await listenOnLoopback(createServer(() => reached++));
  const { cordon, sh } = await servingUser(FILES);
  const { id } = await sh(`python echo.py ${taken} &`);
  await eventually(async () => (await cordon.ps(id))[0].ports).toHaveLength(1);
  expect((await cordon.ps(id))[0].ports[0].hostPort).not.toBe(taken);
  expect((await sh(`python client.py ${taken}`)).stdout).toBe("echo hello\n");
  expect(reached).toBe(0);
});

test("a command that leaves nothing running has its input, output and exit code, and leaves no record", async () => {
  const { cordon, sh } = await servingUser();
  const stdin = "line\n".repeat(100_000);
  const receipt = await sh("cat; echo problem >&2; exit 3", { stdin });
  expect(receipt).toMatchObject({ exitCode: 3, stderr: "problem\n", sandbox: { workspace: "live" } });
  expect([receipt.stdout === stdin, receipt.serving]).toEqual([true, undefined]);
  expect(await cordon.ps(undefined, { all: true })).toEqual([]);
  expect((await sh("sleep 60", { limits: { timeoutSeconds: 1 } })).error.code).toBe("LIMIT_EXCEEDED");
});

test("what a tool leaves running outlasts the library and the time limit, and keeps its log", async () => {
  const source = `import subprocess
def main(**_):
    subprocess.Popen(["sh", "-c", "until [ -e go ]; do sleep 0.1; done; echo later"])
    return "started"`;
  const user = await servingUser(pythonSkill("t", source, { permissions: { preset: "tools" } }));
  const brief = await openFor(user, { yes: true });
  await brief.allow("t", ["serve=true", "timeoutSeconds=4"]);
  const receipt = await brief.run({ skill: "t" });
  expect(receipt).toMatchObject({ ok: true, output: "started", serving: { ports: [] } });
  await brief.close();
  await new Promise((resolve) => setTimeout(resolve, 4000));
  writeTree(user.project, { go: "" });
  expect((await user.ending(receipt.id)).reason).toBe("Its last process ended.");
  expect((await user.cordon.logs("t")).text).toContain("later\n");
});

test("in the background, the network policy holds and is logged", async () => {
  const [allowed, denied] = [await startServer(), await startServer()];
  const { cordon, sh, project, ending } = await servingUser({}, [`network=localhost:${allowed.port}`]);
  const get = ({ port }) => `python -c 'import urllib.request as u; u.urlopen("http://localhost:${port}")'`;
  const { id } = await sh(`(until [ -e go ]; do sleep 0.1; done; ${get(allowed)}; ${get(denied)}) &`);
  writeTree(project, { go: "" });
  await ending(id);
  expect([allowed.connections, denied.connections]).toEqual([1, 0]);
  expect((await cordon.logs(id)).text).toContain(`network=localhost:${denied.port}`);
  const events = async () => (await cordon.audit({ runId: id })).map(({ event }) => event);
  await eventually(events).toEqual(
    expect.arrayContaining(["connection_allowed", "connection_denied", "background_ended"]),
  );
});

test("what an MCP call leaves running outlasts that server, and uses a key that it cannot see", async () => {
  const [server, value] = [await startServer(), "decoy-value-of-the-key"];
  const send = `import os, urllib.request as u
u.urlopen(u.Request("${server.url}", headers={"Authorization": os.environ["SHOP_KEY"]}))`;
  const user = await servingUser({ ".env": `SHOP_KEY=${value}\n`, "send.py": send }, [
    `network=${server.host}`,
    `secrets=SHOP_KEY@${server.host}`,
  ]);
  await user.sh("true");
  const { call, client } = await connect(user);
  const command = "(until [ -e go ]; do sleep 0.1; done; cat .env; python send.py) &";
  const { id, serving } = await call("run_command", { skill_name: "s", command });
  expect(serving).toEqual({ ports: [] });
  await client.close();
  writeTree(user.project, { go: "" });
  await user.ending(id);
  expect(server.requests).toMatchObject([{ headers: { authorization: value } }]);
  expect((await user.cordon.logs(id)).text).toMatch(/^SHOP_KEY=cordon-secret-/);
});

test.each([
  ["memoryMb=64", `python -c 'import time; held = b"x" * 200 * 2**20; time.sleep(60)'`],
  ["diskMb=2", "head -c 4000000 /dev/zero >large; sleep 60"],
  ["outputMb=1", "head -c 2000000 /dev/zero; sleep 60"],
])("in the background, %s holds", async (limit, work) => {
  const { sh, project, ending } = await servingUser({}, [limit]);
  const { id } = await sh(`(until [ -e go ]; do sleep 0.1; done; ${work}) &`);
  writeTree(project, { go: "" });
  expect((await ending(id)).reason).toContain(`at its limit, ${limit}`);
});

describe("every process ends", () => {
  test.each([
    ["on stop", ({ cordon }, id) => cordon.stop(id)],
    ["on revoking the permission", ({ cordon }) => cordon.revoke("s", ["serve"])],
    [
      "when the skill's folder is deleted",
      ({ path }) => rmSync(path(".agents/skills/s"), { recursive: true }),
    ],
    [
      "when the supervisor is killed",
      async ({ cordon }) => process.kill((await cordon.ps())[0].pid, "SIGKILL"),
    ],
  ])("%s", async (_, end) => {
    const [user, marker] = [await servingUser(), randomUUID()];
    const { id } = await user.sh(idle(marker));
    expect(processesWith(marker)).not.toEqual([]);
    await end(user, id);
    await eventually(() => processesWith(marker)).toEqual([]);
    await eventually(() => user.cordon.ps()).toEqual([]);
  });

  test("on adding a skill to the project, and on removing the skill", async () => {
    const [{ cordon, root, sh }, marker] = [await servingUser(), randomUUID()];
    const { id } = await sh("sleep 600 &");
    const source = join(writeTree(join(root, "source"), plainSkill("added")), ".agents/skills/added");
    expect((await cordon.add(source)).warnings).toContainEqual(expect.stringContaining(`${id} was stopped`));
    await cordon.allow("added", ["serve=true"]);
    expect((await sh(idle(marker), { skill: "added" })).serving).toBeDefined();
    await cordon.remove(["added"]);
    expect([processesWith(marker), await cordon.ps()]).toEqual([[], []]);
  });

  test("when the caller is killed before the command has returned", async () => {
    const [user, marker] = [await servingUser({ "wait.sh": "" }), randomUUID()];
    writeTree(user.project, { "wait.sh": `${idle(marker)} echo up; sleep 60` });
    const child = startCli(user, ["exec", "s", "--yes", "--", "sh", "wait.sh"]);
    await firstOutput(child);
    child.kill("SIGKILL");
    await eventually(() => user.cordon.ps()).toEqual([]);
    expect(processesWith(marker)).toEqual([]);
  });
});

test("a dry run leaves nothing running and nothing written", async () => {
  const { sh, has } = await servingUser();
  const receipt = await sh("touch new; sleep 60 &", { dryRun: true });
  expect(receipt.denials).toMatchObject([{ kind: "serve", fix: expect.stringContaining("dry run") }]);
  expect([receipt.serving, has("new")]).toEqual([undefined, false]);
});

test("bad input is refused, and a skill cannot declare the permission", async () => {
  const { cordon } = await servingUser(
    pythonSkill("t", "def main(): pass", { permissions: { serve: true } }),
  );
  await expect(cordon.allow("s", ["serve=yes"])).rejects.toMatchObject({ code: "BAD_INPUT" });
  await expect(cordon.run({ skill: "t" })).rejects.toMatchObject({ code: "INVALID_SKILL" });
  for (const call of [cordon.stop, cordon.logs, cordon.ps])
    await expect(call("../nothing")).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect(await cordon.stop("s")).toEqual([]);
});
