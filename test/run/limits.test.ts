import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ON_MACOS } from "../../src/sandbox/platform.js";
import { fixFor, openFor, pythonSkill, scratchCordon, scratchUser } from "../support/cordon.js";

async function runPython(body, limits = {}, options = {}) {
  const source = `import mmap, os, signal, time\ndef main():\n${body.replace(/^/gm, "    ")}\n`;
  // On a Mac, forking needs `execute`.
  const permissions = { filesystem: "write", execute: ON_MACOS, limits };
  const scratch = await scratchCordon(pythonSkill("s", source, { permissions }), { yes: true });
  return { ...scratch, receipt: await scratch.cordon.run({ skill: "s", ...options }) };
}

const IN_CHILDREN = (count, work) => `for _ in range(${count}):
    if os.fork() == 0:
        ${work}
        os._exit(0)
time.sleep(20)`;

test.each([
  ["memoryMb", 64, "in one process", 'held = b"x" * 200 * 2**20\ntime.sleep(20)'],
  ["memoryMb", 64, "across processes", IN_CHILDREN(6, 'held = b"x" * 30 * 2**20; time.sleep(20)')],
  [
    "memoryMb",
    64,
    "in a shared mapping",
    'm = mmap.mmap(-1, 2**28)\nwhile m.tell() < 2**28: m.write(b"x" * 2**20)\ntime.sleep(20)',
  ],
  ["timeoutSeconds", 0.5, "while asleep", "time.sleep(20)"],
  [
    "timeoutSeconds",
    0.5,
    "while ignoring SIGTERM",
    "signal.signal(signal.SIGTERM, signal.SIG_IGN)\ntime.sleep(20)",
  ],
  [
    "cpuSeconds",
    1,
    "across processes",
    IN_CHILDREN(4, "[0 for _ in iter(lambda: time.process_time() > 0.6, True) if 0]; time.sleep(20)"),
  ],
  ["processes", 8, "by forking", IN_CHILDREN(20, "time.sleep(20)")],
  ["fileMb", 1, "in one file", 'open("big", "wb").write(b"x" * 2**21)'],
  ["diskMb", 4, "in many files", 'for n in range(12): open(f"f{n}", "wb").write(b"x" * 2**19)'],
  ["outputMb", 1, "on stdout", 'for _ in range(3): print("x" * 2**20)'],
  ["outputMb", 1, "in the result", 'return "x" * 2**21'],
])("passing %s=%s %s fails the run and says how to raise it", async (limit, value, _, body) => {
  const { receipt } = await runPython(body, { timeoutSeconds: 6, [limit]: value });
  expect(receipt.ok).toBe(false);
  expect(receipt.denials).toContainEqual(
    expect.objectContaining({
      kind: "limit",
      target: `${limit}=${value}`,
      fix: fixFor("s", `${limit}=${Math.ceil(value * 2)}`),
    }),
  );
});

test("the suggested command does raise the limit", async () => {
  const { cordon, receipt } = await runPython('held = b"x" * 80 * 2**20\ntime.sleep(0.5)', { memoryMb: 64 });
  expect(receipt.error.code).toBe("LIMIT_EXCEEDED");
  await cordon.allow("s", receipt.error.fix.split(" ").slice(3));
  const again = await cordon.run({ skill: "s" });
  expect(again.ok).toBe(true);
  expect(again.usage.peakMemoryMb).toBeGreaterThan(80);
});

test("address space that is reserved and not used does not count", async () => {
  expect((await runPython("mmap.mmap(-1, 2**32, prot=mmap.PROT_READ)")).receipt.ok).toBe(true);
});

test.each([
  ["a timeout", 'open("half", "w").write("half")\ntime.sleep(20)', { timeoutSeconds: 1 }],
  ["the file size limit", 'open("half", "wb").write(b"x" * 2**21)', { fileMb: 1 }],
])("%s leaves no half-written file", async (_, body, limits) => {
  const { receipt, project } = await runPython(body, limits);
  expect(receipt).toMatchObject({ applied: false, error: { code: "LIMIT_EXCEEDED" } });
  expect(existsSync(join(project, "half"))).toBe(false);
});

test.each(["/tmp", "/dev/shm"])("%s is capped in memory", async (folder) => {
  const body = `for n in range(12): open(os.path.expanduser(f"${folder}/f{n}"), "wb").write(b"x" * 2**19)`;
  const { receipt } = await runPython(body, { diskMb: 4 });
  expect(receipt.stderr).toContain("No space left");
  expect(receipt.denials).toMatchObject([{ target: "diskMb=4" }]);
});

test("the home folder counts towards the disk limit", async () => {
  const body = 'for n in range(12): open(os.path.expanduser(f"~/f{n}"), "wb").write(b"x" * 2**19)';
  const { receipt } = await runPython(body, { diskMb: 4 });
  expect(receipt).toMatchObject({ error: { code: "LIMIT_EXCEEDED" }, denials: [{ target: "diskMb=4" }] });
});

test("a tool's own timeout and the caller's both apply", async () => {
  const files = pythonSkill("s", "import time\ndef main():\n    time.sleep(1.5)", { tool: { timeout: 1 } });
  const { cordon } = await scratchCordon(files);
  expect((await cordon.run({ skill: "s" })).denials).toMatchObject([{ target: "timeoutSeconds=1" }]);
  expect((await cordon.run({ skill: "s", limits: { timeoutSeconds: 20 } })).ok).toBe(true);
});

test("runs leave no descriptor open", async () => {
  // The sandbox that waits for the next run has descriptors until it is given up.
  const user = scratchUser(pythonSkill("s", "def main(): return 1"), { CORDON_WARM_IDLE_SECS: "1" });
  const cordon = await openFor(user, { yes: true });
  await cordon.run({ skill: "s" });
  const open = () => readdirSync("/proc/self/fd").length;
  const before = open();
  for (let i = 0; i < 10; i++) await cordon.run({ skill: "s" });
  await expect.poll(open, { timeout: 20_000 }).toBeLessThanOrEqual(before);
});
