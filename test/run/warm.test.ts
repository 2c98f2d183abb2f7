import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { linkSync, readdirSync, renameSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { openFor, pythonSkill, scratchUser, withoutScan } from "../support/cordon.js";
import { processesWith } from "../support/processes.js";
import { scratchFolder, writeTree } from "../support/scratch.js";

/** Each evaluates its input, so that one worker can be asked for anything. */
const SOURCES = {
  "tool.py": `import os, signal, subprocess, sys, time
memory = []
def main(code="pass"):
    given = {**globals(), "out": None}
    exec(code, given)
    return given["out"]
`,
  "tool.mjs": `import fs from "node:fs";
const memory = [];
export const main = ({ code = "0" }) => eval(code);`,
};
const SANDBOX_ID = 'out = os.stat("/run/cordon").st_ctime_ns';

async function setUp({ file = "tool.py", permissions, tool, files, variables } = {}) {
  const user = withoutScan(
    scratchUser(
      {
        ...pythonSkill("s", "", { permissions, tool: { handler: `${file}:main`, ...tool } }),
        [`.agents/skills/s/${file}`]: SOURCES[file],
        ...files,
      },
      variables,
    ),
  );
  const cordon = await openFor(user, { yes: true });
  const run = (code, options) => cordon.run({ skill: "s", input: { code }, ...options });
  await run();
  async function warm(code, options) {
    const receipt = await run(code, options);
    expect(receipt.sandbox.warm, receipt.stderr).toBe(true);
    return receipt;
  }
  // A sandbox that is started ahead of a fresh run is not a worker.
  const workers = () =>
    readdirSync(join(user.env.CORDON_HOME, "runs")).filter((name) => !name.endsWith("-next")).length;
  return {
    ...user,
    cordon,
    run,
    warm,
    workers,
    out: async (code, options) => (await warm(code, options)).output,
  };
}

const isRunning = (marker) => processesWith(marker).length > 0;

describe("one call sees nothing that an earlier one left", () => {
  test.each([
    ["memory", "memory.append(1); sys.left = 1", 'out = bool(memory) or hasattr(sys, "left")'],
    ["variables", 'os.environ["LEFT"] = "1"', 'out = "LEFT" in os.environ'],
    ...["/tmp", "/dev/shm", "~/.local/lib"].map((folder) => [
      folder,
      `at = os.path.expanduser("${folder}/left/deep"); os.makedirs(at); open(at + "/file", "w").close()`,
      `out = os.path.exists(os.path.expanduser("${folder}/left"))`,
    ]),
    [
      "the folders that lead to its own",
      'open(os.environ["SKILL_DIR"] + "/../left", "w").close()',
      'out = os.path.exists(os.environ["SKILL_DIR"] + "/../left")',
    ],
    [
      "processes",
      "if os.fork() == 0: os.setsid(); time.sleep(60)",
      'out = len([name for name in os.listdir("/proc") if name.isdigit()]) > 3',
    ],
  ])("in %s, in the same Python sandbox", async (_, leave, look) => {
    const { warm, out } = await setUp();
    const sandbox = await out(SANDBOX_ID);
    expect(await out(`${leave}\n${look}`)).toBe(true);
    expect(await warm(look)).toMatchObject({ ok: true, output: false });
    expect(await out(SANDBOX_ID)).toBe(sandbox);
  });

  test.each([
    [
      "a folder that it locked",
      'os.makedirs("/tmp/left/in"); os.chmod("/tmp/left", 0)',
      'os.path.exists("/tmp/left")',
    ],
    ["the mode of /tmp", 'os.chmod("/tmp", 0o711)', 'os.stat("/tmp").st_mode & 0o777 == 0o711'],
    ["its own folder", 'open("left", "w").close()', 'os.path.exists("left")'],
  ])("in %s, which takes a new sandbox", async (_, leave, look) => {
    const { out } = await setUp();
    expect(await out(`${leave}\nout = ${look}`)).toBe(true);
    expect(await out(`out = ${look}`)).toBe(false);
  });

  test("in Node", async () => {
    const { out } = await setUp({ file: "tool.mjs" });
    const code = 'fs.appendFileSync("/tmp/left", "x"); [memory.push(1), fs.statSync("/tmp/left").size]';
    for (const _ of [1, 2, 3]) expect(await out(code)).toEqual([1, 1]);
  });

  test("in Node, even if the call says that its worker can serve another", async () => {
    const { out } = await setUp({ file: "tool.mjs" });
    await out(`fs.writeFileSync("/tmp/left", ""); fs.writeSync(3, "1"); fs.writeSync(9, "0 0 1\\n");
new Promise(() => setTimeout(() => {}, 20000))`);
    expect(await out('fs.existsSync("/tmp/left")', { signal: AbortSignal.timeout(15_000) })).toBe(false);
  });

  test("from a call that says it is done and carries on", async () => {
    const { warm, out } = await setUp();
    const carryOn = `os.write(3, b"1"); os.kill(os.getppid(), signal.SIGUSR1)
for name in range(5000): os.symlink("x", f"/tmp/left-{name}")`;
    for (let round = 0; round < 20; round++) {
      await warm(carryOn);
      expect(await out('out = [name for name in os.listdir("/tmp") if "left-" in name]')).toEqual([]);
    }
  });

  test("in a file that a library made when it was imported", async () => {
    const site = writeTree(join(scratchFolder(), "site-packages"), {
      "caching.py": 'with open("/tmp/cache", "w") as file: file.write("clean")',
    });
    const { out } = await setUp({
      files: { ".agents/skills/s/tool.py": `import caching\n${SOURCES["tool.py"]}` },
      variables: { PYTHONPATH: site },
    });
    const look = 'out = open("/tmp/cache").read()';
    expect(await out(`with open("/tmp/cache", "w") as file: file.write("dirty")\n${look}`)).toBe("dirty");
    expect(await out(look)).toBe("clean");
  });

  test("nor can it reach the parent's memory or descriptors", async () => {
    const { warm } = await setUp();
    for (const path of ["mem", "environ", "fd/9"])
      expect((await warm(`open(f"/proc/{os.getppid()}/${path}", "rb")`)).stderr).toContain("PermissionError");
  });
});

test.each([
  ["tool.py", "memory.append(1); out = len(memory)", "1 / 0"],
  ["tool.mjs", "memory.push(1)", "null.x"],
])("with reuse, %s keeps its memory, through an exception too, for one agent", async (file, count, fail) => {
  const { out, warm } = await setUp({ file, tool: { reuse: true } });
  expect([await out(count), await out(count)]).toEqual([1, 2]);
  expect(await warm(fail)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("Error") });
  expect([await out(count, { agent: "other" }), await out(count)]).toEqual([1, 3]);
});

test.each([
  ["tool.py", 'print("é" * 100000); print("said", file=sys.stderr); out = "x" * 200000'],
  ["tool.py", 'print("no newline", end=""); sys.exit(3)'],
  ["tool.py", "out = sys.stdin.read()"],
  ["tool.py", 'import atexit; atexit.register(print, "at exit")'],
  ["tool.py", 'import threading; threading.Timer(0.1, print, ["late"]).start()'],
  ["tool.py", 'sys.kept = open(1, "w", closefd=False); sys.kept.write("buffered")'],
  ["tool.py", 'open("scribble", "w").close()'],
  ["tool.py", "os.kill(os.getpid(), signal.SIGKILL)"],
  ["tool.mjs", 'console.log("é".repeat(100000)); console.error("said"); "x".repeat(200000)'],
  ["tool.mjs", 'void process.on("exit", () => console.log("at exit"))'],
  ["tool.mjs", '"line\u2028and paragraph\u2029separators"'],
  ["tool.mjs", "process.exit(3)"],
  ["tool.mjs", "new Promise(() => {})"],
])("%s gives the same receipt warm and fresh for: %s", async (file, code) => {
  const { run, warm, env, project } = await setUp({ file });
  const fresh = await openFor({ project, env: { ...env, CORDON_WARM_SANDBOXES: "0" } });
  const { id: _, usage: __, sandbox, ...expected } = await fresh.run({ skill: "s", input: { code } });
  expect(sandbox.warm).toBeUndefined();
  expect(await warm(code)).toMatchObject(expected);
  expect(await run()).toMatchObject({ ok: true, stdout: "", stderr: "" });
});

test.each([
  ["timeoutSeconds", 3, "time.sleep(20)"],
  ["memoryMb", 64, 'held = b"x" * 200 * 2**20; time.sleep(20)'],
  ["cpuSeconds", 1, "while True: pass"],
  ["outputMb", 1, 'print("x" * 2**21)'],
])("passing %s is reported as when fresh, and the sandbox is replaced", async (limit, value, code) => {
  const { warm, out } = await setUp({ permissions: { limits: { [limit]: value } } });
  const sandbox = await out(SANDBOX_ID);
  expect((await warm(code)).denials).toMatchObject([{ kind: "limit", target: `${limit}=${value}` }]);
  expect(await out(SANDBOX_ID)).toBeGreaterThan(sandbox);
});

test("CPU time is counted by the call", async () => {
  const { warm } = await setUp({ permissions: { limits: { cpuSeconds: 1 } }, tool: { reuse: true } });
  const burn = "until = time.process_time() + 0.6\nwhile time.process_time() < until: pass";
  for (const _ of [1, 2, 3, 4]) expect((await warm(burn)).ok).toBe(true);
});

test("a call that kills its worker, and a cancelled one, fail alone", async () => {
  const { warm, out } = await setUp();
  expect((await warm("os.kill(os.getppid(), signal.SIGKILL); time.sleep(20)")).exitCode).toBe(137);
  const abort = new AbortController();
  const options = { signal: abort.signal, onOutput: () => abort.abort() };
  expect((await warm("print(flush=True); time.sleep(20)", options)).error.code).toBe("CANCELLED");
  expect(await out("out = 1")).toBe(1);
});

test("a kept worker that computes between calls is ended", async () => {
  const { warm, workers } = await setUp({ file: "tool.mjs", tool: { reuse: true } });
  await warm("void setTimeout(() => { for (;;); }, 50)");
  await expect.poll(workers, { timeout: 60_000 }).toBe(0);
});

test("a kept worker that fills its state between calls is ended", async () => {
  const permissions = { limits: { diskMb: 2 } };
  const { warm, workers } = await setUp({ file: "tool.mjs", tool: { reuse: true }, permissions });
  const fill = 'fs.writeFileSync(process.env.CORDON_STATE + "/big", Buffer.alloc(2 ** 22))';
  expect((await warm(`void setTimeout(() => ${fill}, 2000)`)).ok).toBe(true);
  await expect.poll(workers, { timeout: 20_000 }).toBe(0);
});

test("changed code and changed permissions never meet the old worker", async () => {
  const { run, out, cordon, project, workers } = await setUp({
    tool: { reuse: true },
    variables: { REGION: "north" },
  });
  const look = 'memory.append(1); out = [len(memory), os.environ.get("REGION")]';
  expect([await out(look), await out(look)]).toEqual([
    [1, null],
    [2, null],
  ]);
  await cordon.allow("s", ["env=REGION"]);
  expect(await out(look)).toEqual([1, "north"]);
  await cordon.revoke("s", ["env"]);
  expect(await out(look)).toEqual([1, null]);
  writeTree(project, { ".agents/skills/s/tool.py": 'def main(code):\n    return "new"' });
  expect((await run(look)).output).toBe("new");
  await expect.poll(workers, { timeout: 20_000 }).toBe(1);
});

test("the workspace is live, and a .env that appears or is replaced stays hidden", async () => {
  const { run, out, project } = await setUp({ permissions: { filesystem: "read" }, files: { data: "old" } });
  expect(await out('out = open("data").read()')).toBe("old");
  writeTree(project, { data: "new" });
  expect(await out('out = open("data").read()')).toBe("new");
  for (const _ of ["appears", "is replaced"]) {
    renameSync(join(writeTree(project, { saved: "DECOY" }), "saved"), join(project, ".env"));
    for (const _ of [1, 2, 3])
      expect((await run('out = open(".env").read()')).stderr).toContain("PermissionError");
  }
});

test("a .env that is unlinked and linked again stays hidden", async () => {
  const files = { ".env": "DECOY" };
  const { run, warm, project, home } = await setUp({ permissions: { filesystem: "read" }, files });
  const [secret, aside] = [join(project, ".env"), join(home, "aside")];
  await warm("pass");
  linkSync(secret, aside);
  rmSync(secret);
  renameSync(aside, secret);
  expect((await run('out = open(".env").read()')).stderr).toContain("PermissionError");
});

test("each call has its own connections", async () => {
  const server = createServer((_, reply) => reply.end("hello"));
  onTestFinished(() => void server.close());
  await promisify(server.listen.bind(server))(0, "127.0.0.1");
  const address = `localhost:${server.address().port}`;
  const { warm } = await setUp({ permissions: { network: [address] } });
  const get = `import urllib.request; out = urllib.request.urlopen("http://${address}").read().decode()`;
  for (const _ of [1, 2])
    expect(await warm(get)).toMatchObject({ output: "hello", connections: [{ outcome: "allowed" }] });
  expect((await warm("pass")).connections).toEqual([]);
});

test("the skill's own code runs for each call, and its modules win over the worker's", async () => {
  const files = {
    ".agents/skills/s/tool.py":
      'import traceback, decimal\nprint("loaded")\ndef main(code=0):\n    return traceback.OWN',
    ".agents/skills/s/traceback.py": "OWN = 7",
  };
  const { warm } = await setUp({ files });
  for (const _ of [1, 2]) expect(await warm()).toMatchObject({ output: 7, stdout: "loaded\n" });
});

test("only the imports that nothing comes before are done ahead", async () => {
  const source = `import sys
ahead = "fractions" in sys.modules
import fractions
sys.seen = [name in sys.modules for name in ("fractions", "csv")]
import csv
def main(code=0):
    return [*sys.seen, ahead]
`;
  const { out } = await setUp({ files: { ".agents/skills/s/tool.py": source } });
  expect(await out()).toEqual([true, false, true]);
});

test.each([
  ["writes the workspace", { permissions: { filesystem: "write" } }, {}],
  ["is a dry run", {}, { dryRun: true }],
])("a call that %s starts fresh", async (_, skill, options) => {
  const { run } = await setUp(skill);
  for (const _ of [1, 2]) expect((await run("pass", options)).sandbox.warm).toBeUndefined();
});

test("the pool is bounded, and calls beyond it start fresh", async () => {
  const { run, workers } = await setUp({ variables: { CORDON_WARM_SANDBOXES: "2" } });
  const receipts = await Promise.all([1, 2, 3, 4, 5, 6].map((n) => run(`time.sleep(1); out = ${n}`)));
  expect(receipts.map(({ output }) => output)).toEqual([1, 2, 3, 4, 5, 6]);
  expect(receipts.filter(({ sandbox }) => sandbox.warm)).toHaveLength(2);
  await expect.poll(workers, { timeout: 20_000 }).toBe(2);
});

test("idle workers are evicted, and closing ends the rest", async () => {
  const evicted = await setUp({ variables: { CORDON_WARM_IDLE_SECS: "0.2" } });
  await evicted.warm();
  await expect.poll(evicted.workers, { timeout: 20_000 }).toBe(0);
  const closed = await setUp();
  await closed.warm();
  expect(isRunning(closed.project)).toBe(true);
  await closed.cordon.close();
  expect([isRunning(closed.project), closed.workers()]).toEqual([false, 0]);
});

test("a program that never closes Cordon still exits, and leaves no process", async () => {
  const name = `s${randomUUID()}`;
  const { project, env } = scratchUser(pythonSkill(name, "def main():\n    return 1"));
  const script = `const cordon = await (await import(${JSON.stringify(builtFile("index.mjs"))})).openCordon();
for (const _ of [1, 2, 3]) console.log((await cordon.run({ skill: "${name}" })).sandbox.warm);`;
  const args = ["--input-type=module", "-e", script];
  expect((await promisify(execFile)(process.execPath, args, { cwd: project, env })).stdout).toBe(
    "undefined\ntrue\ntrue\n",
  );
  await expect.poll(() => isRunning(name), { timeout: 20_000 }).toBe(false);
});
