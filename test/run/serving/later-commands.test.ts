import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { request, writeUserSettings } from "../../coordination/support.js";
import { openFor, pythonSkill, startCli } from "../../support/cordon.js";
import { processesWith } from "../../support/processes.js";
import { scratchFolder, writeTree } from "../../support/scratch.js";
import { startServer } from "../../support/servers.js";
import { eventually, firstOutput, servingUser } from "../../support/serving.js";

const idle = (marker) => `sh -c 'while sleep 1; do :; done' ${marker} >/dev/null 2>&1 &`;
/** The brackets keep the pattern from matching the shell that holds it. */
const patternFor = (marker) => `'[${marker[0]}]${marker.slice(1)}'`;

test("a later command sees and stops its skill's server, and has a receipt of its own", async () => {
  const [{ cordon, sh, read }, marker] = [await servingUser({ ".env": "A_TOKEN=decoy\n" }), randomUUID()];
  const outside = await startServer();
  const { id } = await sh(`${idle(marker)} echo $! >pid; echo kept >~/note; touch first; cat /etc/shadow`);

  const stdin = "line\n".repeat(100_000);
  const get = `python -c 'import urllib.request as u; u.urlopen("${outside.url}")' 2>/dev/null`;
  const script = `cat; cat ~/note >&2; kill -0 $(cat pid) && touch second; ${get}; cat ~/.ssh/id_rsa 2>&-; exit 3`;
  const later = await sh(script, { stdin });
  expect(later).toMatchObject({ joined: id, exitCode: 3, stderr: "kept\n" });
  expect([later.stdout === stdin, later.serving, outside.connections]).toEqual([true, undefined, 0]);
  expect(later.changes).toEqual([{ path: "second", kind: "added" }]);
  expect(later.denials.map(({ kind }) => kind).sort()).toEqual(["network", "read"]);
  expect(await sh("ls /proc/self/fd | xargs; grep ^CapEff /proc/self/status")).toMatchObject({
    ...{ stdout: expect.stringMatching(/^0 1 2 3\nCapEff:\s0+\n$/), denials: [], changes: [] },
    connections: [],
  });
  expect((await cordon.exec({ skill: "s", command: ["./absent"] })).ok).toBe(false);

  const slow = randomUUID();
  const timedOut = await sh(`${idle(slow)} sleep 60`, { limits: { timeoutSeconds: 1 } });
  expect(timedOut).toMatchObject({ joined: id, error: { code: "LIMIT_EXCEEDED" } });
  await eventually(() => processesWith(slow)).toEqual([]);
  expect(processesWith(marker)).not.toEqual([]);

  const stop = await sh(`pkill -f ${patternFor(marker)}; pkill sleep; rm pid; echo done >last; sleep 0.3`);
  expect(stop).toMatchObject({ ok: true, joined: id });
  expect(stop.changes).toEqual([
    { path: "last", kind: "added" },
    { path: "pid", kind: "deleted" },
  ]);
  expect([processesWith(marker), await cordon.ps(), read("last")]).toEqual([[], [], "done\n"]);
});

test("what a later command leaves running is the run's, and one whose caller is killed ends alone", async () => {
  const [user, first, waiting] = [await servingUser(), randomUUID(), randomUUID()];
  const { id } = await user.sh(`${idle(first)} echo $! >pid`);
  const second = await user.sh("python -u -m http.server 0 & kill $(cat pid)");
  expect(second.joined).toBe(id);
  await eventually(async () => (await user.cordon.ps(id))[0].ports).toHaveLength(1);
  const [{ url }] = (await user.cordon.ps(id))[0].ports;

  writeTree(user.project, { "wait.sh": `${idle(waiting)} echo up; sleep 60` });
  const child = startCli(user, ["exec", "s", "--yes", "--", "sh", "wait.sh"]);
  await firstOutput(child);
  child.kill("SIGKILL");
  await eventually(() => processesWith(waiting)).toEqual([]);
  expect((await fetch(`${url}/pid`)).status).toBe(200);
  await eventually(async () => (await user.cordon.logs(id)).text).toContain("GET /pid");
});

test("a tool joins too, and without `execute` still starts no program", async () => {
  const source = `import os, subprocess, time
def main(pid=None):
    if pid is None:
        child = os.fork()
        if child == 0:
            os.close(3)
            time.sleep(600)
        return child
    os.kill(pid, 0)
    try:
        subprocess.run(["/bin/true"])
    except PermissionError:
        return "refused"`;
  const { cordon } = await servingUser(pythonSkill("t", source));
  await cordon.allow("t", ["serve=true"]);
  const { id, output: pid } = await cordon.run({ skill: "t" });
  expect(await cordon.run({ skill: "t", input: { pid } })).toMatchObject({ joined: id, output: "refused" });
});

test("only the same skill, project and permissions can see or signal a server", async () => {
  const [user, marker] = [await servingUser(), randomUUID()];
  const { id } = await user.sh(idle(marker));
  const attempt = `pkill -f ${patternFor(marker)}`;
  const elsewhere = await openFor({ ...user, project: scratchFolder({}) }, { yes: true });
  const skill = user.path(".agents/skills/s");
  await elsewhere.allow(skill, ["serve=true"]);
  const apart = { exitCode: 1, warnings: expect.arrayContaining([expect.stringContaining(`stop ${id}`)]) };

  expect((await user.sh(attempt, { skill: "other" })).exitCode).toBe(1);
  expect((await elsewhere.exec({ skill, command: ["sh", "-c", attempt] })).exitCode).toBe(1);
  expect(await user.sh(attempt, { dryRun: true })).toMatchObject(apart);
  expect(await user.sh(attempt, { limits: { memoryMb: 200 } })).toMatchObject(apart);
  writeTree(skill, { "new.txt": "" });
  expect(await user.sh(attempt)).toMatchObject(apart);
  expect(processesWith(marker)).not.toEqual([]);

  rmSync(join(skill, "new.txt"));
  expect(await user.sh(attempt)).toMatchObject({ exitCode: 0, joined: id });
  await eventually(() => processesWith(marker)).toEqual([]);
});

test("a tmux session is reached by the skill's later commands, and by none that is kept apart", async () => {
  const { sh, has } = await servingUser();
  const folder = `/tmp/${randomUUID()}`;
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const tmux = `tmux -S ${folder}/socket`;
  const { id } = await sh(`mkdir ${folder} && ${tmux} new -d -s main`);
  const touch = `${tmux} run-shell "touch $PWD/reached"`;

  expect((await sh(touch, { skill: "other" })).ok).toBe(false);
  expect((await sh(touch, { dryRun: true })).ok).toBe(false);
  await expect(sh(touch, { limits: { memoryMb: 200 } })).rejects.toMatchObject({ fix: `cordon stop ${id}` });
  expect(has("reached")).toBe(false);
  expect(await sh(touch)).toMatchObject({ ok: true, joined: id, changes: [{ path: "reached" }] });
});

test("a call under a grant cannot see or signal its skill's server", async () => {
  const [user, marker] = [await servingUser({}, ["env=DB_KEY"]), randomUUID()];
  const { id } = await user.sh(idle(marker));
  writeUserSettings(user, { resources: { CRM: { risk: 0.1, secrets: ["DB_KEY"] } } });
  const { token } = await user.cordon.permission.request(request("CRM"));
  const attempt = `pkill -f ${patternFor(marker)}`;
  const granted = await user.sh(attempt, { agent: "data_analyst", grants: [token] });
  expect([granted.exitCode, granted.joined]).toEqual([1, undefined]);
  writeUserSettings(user, {});
  expect(await user.sh(attempt)).toMatchObject({ exitCode: 0, joined: id });
});

test("a command that needs another mount in a server's home is refused, and gets no empty one", async () => {
  const { cordon, sh, home } = await servingUser();
  const { id } = await sh("echo kept >~/note; sleep 600 &");
  writeTree(home, { "shared/file": "shared\n" });
  await cordon.allow("s", [`read=${join(home, "shared")}`]);
  const both = "cat ~/note ~/shared/file";
  await expect(sh(both)).rejects.toMatchObject({ code: "CONFLICT", fix: `cordon stop ${id}` });
  await cordon.stop(id);
  expect((await sh(both)).stdout).toBe("kept\nshared\n");
});
