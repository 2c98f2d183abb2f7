// Whole runs through the Seatbelt back end: its view, launcher, copy workspace and proxy listener.
// biome-ignore-all assist/source/organizeImports: the stand-in must be in place before the rest is loaded
import { isStandIn } from "./stand-in.js";
import { once } from "node:events";
import { existsSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { isAlive } from "../../../src/sandbox/index.js";
import { apiFor, openFor, plainSkill, pythonSkill, scratchUser, withoutScan } from "../../support/cordon.js";
import { scratchFolder, writeTree } from "../../support/scratch.js";
import { companyAuthority, startServer } from "../../support/servers.js";

// The stand-in confines only files, so it would rightly fail the probes.
vi.mock("../../../src/sandbox/proof.js", async (original) => {
  const { isStandIn } = await import("./stand-in.js");
  return { ...(await original()), ...(isStandIn && { requireProof: async () => {} }) };
});

async function open(files = {}, variables = {}) {
  const user = withoutScan(scratchUser(files, variables));
  const cordon = await openFor(user, { yes: true });
  const sh = (line, more = {}) => cordon.exec({ command: ["sh", "-c", line], ...more });
  return { ...user, cordon, sh, read: (path) => readFileSync(join(user.project, path), "utf8") };
}

test("the copy's changes are applied, held and undone as on Linux, and nothing is left", async () => {
  const { cordon, sh, read, project, env } = await open({ "a.txt": "old", "b.txt": "", ".env": "DECOY" });
  const receipt = await sh('echo new >a.txt; rm b.txt; echo x >.bashrc; cat .env; echo "$HOME"');
  expect(receipt).toMatchObject({
    sandbox: { backend: "seatbelt", workspace: "copy", limitsBy: "watcher" },
    changes: [
      { path: "a.txt", kind: "modified" },
      { path: "b.txt", kind: "deleted" },
    ],
    held: [{ path: ".bashrc" }],
  });
  expect(receipt.stdout).not.toContain("DECOY");
  expect([read("a.txt"), readdirSync(project).sort()]).toEqual(["new\n", [".env", "a.txt"]]);
  await cordon.undo();
  expect([read("a.txt"), read("b.txt")]).toEqual(["old", ""]);

  await cordon.close();
  expect(
    lstatSync(receipt.stdout.replace("/run/cordon/home\n", ""), { throwIfNoEntry: false }),
  ).toBeUndefined();
  expect(readdirSync(join(env.CORDON_HOME, "runs", receipt.id)).join()).not.toMatch(/view|layer/);
});

test("the permission to serve is refused, and nothing runs with it", async () => {
  const { cordon, sh, project } = await open(plainSkill("s"));
  const refusal = { code: "SANDBOX_UNAVAILABLE", message: expect.stringContaining("serve=true needs Linux") };
  await expect(cordon.allow("s", ["serve=true"])).rejects.toMatchObject(refusal);
  await expect(sh("touch made", { allow: ["serve=true"] })).rejects.toMatchObject(refusal);
  expect(existsSync(join(project, "made"))).toBe(false);
});

test("an agent has a terminal of its own, which can be resized, and its changes arrive when it exits", async () => {
  const user = scratchUser();
  let screen = "";
  const onStart = (job) => {
    job.terminal.on("data", (chunk) => {
      screen += chunk;
      if (screen !== "24 80\r\n") return;
      job.resize({ rows: 30, columns: 100 });
      job.terminal.write("typed\r");
    });
    const ended = once(job.terminal, "end");
    return async () => void (await ended);
  };
  const script =
    'stty size; read line; until [ "$(stty size)" = "30 100" ]; do sleep 0.1; done; echo "$line" >a.txt';
  const receipt = await (await apiFor(user)).runAgent({
    ...{ yes: true, command: ["sh", "-c", script] },
    streams: { terminal: { rows: 24, columns: 80, descriptors: [0, 1, 2] }, onStart },
  });
  expect(receipt).toMatchObject({ ok: true, sandbox: { backend: "seatbelt", workspace: "copy" } });
  expect(readFileSync(join(user.project, "a.txt"), "utf8")).toBe("typed\n");
});

test("a dry run changes nothing", async () => {
  const { sh, project } = await open();
  expect(await sh("touch made", { dryRun: true })).toMatchObject({
    applied: false,
    changes: [{ path: "made" }],
  });
  expect(readdirSync(project)).toEqual([]);
});

test("the home folder and the workspace's original are out of reach", async () => {
  const { sh, home, project, read } = await open({ "a.txt": "old" });
  writeTree(home, { diary: "DECOY" });
  const { stdout } = await sh(
    `read home; read project; cat "$home/diary"; echo x >"$home/planted"; echo x >"$project/a.txt"`,
    {
      stdin: `${home}\n${project}\n`,
    },
  );
  expect([stdout, existsSync(join(home, "planted")), read("a.txt")]).toEqual(["", false, "old"]);
});

test("a skill in the workspace runs from its snapshot, by any of its names, and /tmp lasts", async () => {
  const { cordon, sh, project, read } = await open(plainSkill("kit", { "hi.sh": "echo hi" }));
  const line = `sh ${project}/.agents/skills/kit/hi.sh; sh "$SKILL_DIR/hi.sh"; sh .agents/skills/kit/hi.sh
    echo x >{baseDir}/hi.sh; echo kept >"$TMPDIR/note"; python -c 'print(1)' >${project}/out`;
  expect(await sh(line, { skill: "kit" })).toMatchObject({
    stdout: "hi\nhi\nhi\n",
    changes: [{ path: "out" }],
    held: [],
    discarded: [{ path: "hi.sh" }],
  });
  expect([read(".agents/skills/kit/hi.sh"), read("out")]).toEqual(["echo hi", "1\n"]);
  expect((await cordon.exec({ skill: "kit", command: ["sh", "-c", 'cat "$TMPDIR/note"'] })).stdout).toBe(
    "kept\n",
  );
});

test("a skill's home lasts, and shared folders are found through ~", async () => {
  const { cordon, sh, home } = await open(plainSkill("kit"));
  writeTree(home, { "notes/a": "milk\n", "out/old": "", diary: "DECOY" });
  await cordon.allow("kit", ["read=~/notes", "write=~/out"]);
  const line = "echo x >>~/.count; cat ~/.count ~/notes/a ~/diary | tee ~/out/new";
  await sh(line, { skill: "kit" });
  expect((await sh(line, { skill: "kit", dryRun: true })).stdout).toBe("x\nx\nmilk\n");
  expect(await sh(line, { skill: "kit" })).toMatchObject({ ok: true, warnings: [] });
  expect(readFileSync(join(home, "out/new"), "utf8")).toBe("x\nx\nmilk\n");
  expect((await sh("cat ~/.count ~/notes/a", { read: ["~/notes"] })).stdout).toBe("milk\n");
  expect((await sh("echo result >~/out.txt", { skill: "kit" })).ok).toBe(false);
});

test("a file that the command names in /tmp is handed over, and no other", async () => {
  const { sh } = await open();
  const folder = scratchFolder({ in: "text", other: "DECOY" }, "/tmp").replace(/^\/private/, "");
  const line = `cat ${folder}/in "$(dirname ${folder}/in)/other" >${folder}/out; true`;
  expect((await sh(line, { dryRun: true })).changes).toHaveLength(1);
  expect((await sh(line)).ok).toBe(true);
  expect(readFileSync(join(folder, "out"), "utf8")).toBe("text");
});

test("a handler gets its input and its state, and always starts fresh", async () => {
  const source = `import os
def main(word):
    with open(os.path.join(os.path.dirname(__file__), "data/log"), "a") as log: log.write(word)
    return open(os.environ["CORDON_STATE"] + "/log").read()`;
  const { cordon } = await open(pythonSkill("diary", source));
  await cordon.allow("diary", ["state=data"]);
  for (const output of ["a", "aa", "aaa"]) {
    const receipt = await cordon.run({ skill: "diary", tool: "main", input: { word: "a" } });
    expect([receipt.output, receipt.discarded, receipt.sandbox.warm]).toEqual([output, [], undefined]);
  }
});

test("a path in a tool's input leads to the copy of a folder that the user made writable", async () => {
  const source = "def main(files, note):\n    for file in files: open(file, 'w').write(note)";
  const { cordon, root } = await open(pythonSkill("save", source));
  const out = writeTree(join(root, 'my "out" (1)'), {});
  const input = { files: [`${out}/a`, `${out}/b`], note: `saved in ${out}` };
  expect((await cordon.run({ skill: "save", tool: "main", input, write: [out] })).error).toBeUndefined();
  expect(readFileSync(join(out, "b"), "utf8")).toBe(input.note);
});

test("mktemp and zsh keep their files in the run's own folder", async () => {
  const { sh, project } = await open();
  const { stdout, stderr } = await sh(`set -e; echo "$TMPDIR"; command -v mktemp
    test -d "$(mktemp -dq)"; mktemp; mktemp -d -t job; mktemp here.XXXXXX; echo "$TMPPREFIX"`);
  const [tmp, ...lines] = stdout.trim().split("\n");
  expect([stderr, ...lines.map((line) => line.replace(tmp, "T").replace(/(?<=\w)\.\w+$/, ""))]).toEqual([
    ...["", join(tmp, "../.bin/mktemp")],
    ...["T/tmp", "T/job", "here", "T/zsh"],
  ]);
  expect(readdirSync(project)).toEqual([lines[3]]);
});

test("a missing program and a masked one are told apart", async () => {
  const { cordon } = await open();
  expect((await cordon.exec({ command: ["no-such-program"] })).error.message).toContain("was not found");
  expect(await cordon.exec({ command: ["curl", "--version"] })).toMatchObject({
    exitCode: 126,
    denials: [{ kind: "execute", target: "curl" }],
  });
});

test.each([
  ["memoryMb", 64, "python -c 'import time; x = b\"x\" * 2 ** 27; time.sleep(60)'"],
  ["timeoutSeconds", 1, "sleep 60"],
  ["fileMb", 1, "head -c 2000000 /dev/zero >big"],
])("a run is stopped at %s", async (limit, value, line) => {
  const { sh, project } = await open();
  const { denials } = await sh(line, { limits: { [limit]: value } });
  expect([denials[0].target, readdirSync(project)]).toEqual([`${limit}=${value}`, []]);
});

test("a process that left its parent and its session ends with the run", async () => {
  const { cordon } = await open();
  const source = `import os, time
r, w = os.pipe()
if os.fork() == 0:
    os.setsid(); print(os.getpid(), flush=True); os.close(w); time.sleep(60)
else:
    os.close(w); os.read(r, 1)`;
  const { stdout, usage } = await cordon.exec({ command: ["python", "-c", source] });
  expect([Number(stdout) > 1, usage.wallMs < 60_000]).toEqual([true, true]);
  // In a container, nothing may collect an orphan.
  const isZombie = (pid) => isStandIn && /\) Z/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  await vi.waitFor(() => expect(!isAlive(Number(stdout)) || isZombie(Number(stdout))).toBe(true), 20_000);
});

test("doctor's probes run through this back end, and catch what a stand-in lets through", async () => {
  const { ok, sandbox, probes } = await (await open()).cordon.doctor();
  const leaks = ["connect to a server on the host", "see a process on the host", "start another program"];
  expect(probes.filter((probe) => !probe.ok).map(({ name }) => name)).toEqual(isStandIn ? leaks : []);
  expect([ok, probes.length, sandbox.backend]).toEqual([!isStandIn, 8, "seatbelt"]);
  expect(sandbox.guarantees.join()).toContain("password");
});

test("with no sandbox, the watcher finds the run by its session", async () => {
  const { sh } = await open();
  const line = "python3 -c 'import time; x = b\"x\" * 2 ** 27; time.sleep(60)'";
  expect((await sh(line, { level: 1, limits: { memoryMb: 64 } })).denials[0].target).toBe("memoryMb=64");
});

test("an overlay cannot be insisted on", async () => {
  const { sh } = await open({}, { CORDON_WORKSPACE_MODE: "overlay" });
  await expect(sh("true")).rejects.toMatchObject({ code: "SANDBOX_UNAVAILABLE" });
});

describe("the proxy on the machine's loopback", () => {
  const CLIENTS = {
    urllib: [
      "python",
      "-c",
      "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())",
    ],
    fetch: ["node", "-e", "fetch(process.argv[1]).then((reply) => reply.text()).then(console.log)"],
    "node:http": [
      "node",
      "-e",
      "const u = process.argv[1]; require(u.split(':')[0]).get(u, (r) => r.pipe(process.stdout))",
    ],
    "curl over SOCKS5": ["sh", "-c", 'curl -fsS --proxy "socks5h$(echo $https_proxy | cut -c5-)" "$0"'],
  };

  async function withServers(how) {
    const company = await companyAuthority();
    const options = {
      reply: (_, response) => response.end("hello"),
      authority: how === "http" ? undefined : company,
    };
    const [allowed, other] = [await startServer(options), await startServer(options)];
    const secrets = how === "https" ? { KEY: { hosts: [allowed.host] } } : {};
    const manifest = JSON.stringify({ permissions: { execute: ["curl"], network: [allowed.host], secrets } });
    const { cordon } = await open(plainSkill("web", { "skill.yaml": manifest }), {
      ...company.env,
      KEY: "decoy-1234",
    });
    return { allowed, other, exec: (...command) => cordon.exec({ skill: "web", command }) };
  }

  test.each(["http", "https"].flatMap((how) => Object.keys(CLIENTS).map((client) => [client, how])))(
    "lets %s reach the allowed server over %s, and no other",
    async (client, how) => {
      const { allowed, other, exec } = await withServers(how);
      const reached = await exec(...CLIENTS[client], allowed.url);
      expect([reached.stderr, reached.stdout.trim()]).toEqual(["", "hello"]);
      expect(Object.keys(allowed.requests[0].headers)).not.toContain("proxy-authorization");
      expect(await exec(...CLIENTS[client], other.url)).toMatchObject({
        ok: false,
        connections: [{ target: other.host, outcome: "denied" }],
      });
      expect(other.connections).toBe(0);
    },
  );

  test("carries Node's early writes and large bodies whole", async () => {
    const server = await startServer();
    const manifest = JSON.stringify({ permissions: { network: [server.host] } });
    const { cordon } = await open(plainSkill("web", { "skill.yaml": manifest }));
    const source = `const post = (body) => new Promise((done) => require("http").request(process.argv[1], { method: "POST" }, done).end(body))
        .then(require("stream/consumers").json).then((echo) => echo.body === body);
      Promise.all(["a", "b", "c"].map((letter) => post(letter.repeat(2 ** 20)))).then((all) => console.log(all.join()))`;
    const { stdout } = await cordon.exec({ skill: "web", command: ["node", "-e", source, server.url] });
    expect(stdout).toBe("true,true,true\n");
  });

  test("serves no one without this run's password", async () => {
    const { allowed, exec } = await withServers("http");
    const earlier = new URL((await exec("sh", "-c", "echo $http_proxy")).stdout).password;
    const line = `at=$(echo $http_proxy | cut -d@ -f2)
      for login in '' cordon:${earlier}@; do for how in "-x http://" "-p -x http://" "-x socks5h://"; do
        curl -fs $how$login$at "$0" || echo refused
      done; done; curl -fs "$0"`;
    expect((await exec("sh", "-c", line, allowed.url)).stdout).toBe(`${"refused\n".repeat(6)}hello`);
    expect(allowed.connections).toBe(1);
  });
});
