import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { BASELINE } from "../../src/policy/index.js";
import { cgroupParents } from "../../src/sandbox/linux/cgroup.js";
import { supervise } from "../../src/sandbox/output-and-timeout.js";
import { watch } from "../../src/sandbox/watcher.js";
import { scratchFolder } from "../support/scratch.js";

test("output that comes a byte at a time is kept whole and in order", () => {
  const text = Array.from({ length: 2000 }, (_, index) => `é${index}`).join("");
  const supervision = supervise(BASELINE.limits, {}, () => {});
  for (const byte of Buffer.from(text))
    for (const name of ["stdout", "stderr"]) supervision.take(name, Buffer.of(byte));
  supervision.end();
  expect(supervision.collected()).toMatchObject({ stdout: text, stderr: text, result: "" });
});

test("a run whose folder is removed is stopped, and the host carries on", async () => {
  const folder = mkdtempSync(join(scratchFolder(), "run-"));
  const exceeded = new Promise((exceeded) => {
    const limits = { ...BASELINE.limits, diskMb: 1 };
    const disk = { folders: [folder], baseMb: 0 };
    onTestFinished(watch({ limits, disk, since: 0, sample: () => [], exceeded }).stop);
  });
  rmSync(folder, { recursive: true });
  expect(await exceeded).toBe("diskMb");
});

test.each([
  ["0::/user.slice/app.slice/term.scope\n", 2, "/cg/user.slice/app.slice", "/cg/user.slice/app.slice"],
  ["0::/\n", 2, "/cg/", "/cg/"],
  ["8:pids:/b\n4:memory:/a\n0::/c\n", 1, "/cg/memory/a", "/cg/pids/b"],
])("for the membership %j, groups of version %i go in %s and %s", (membership, version, memory, pids) => {
  expect(cgroupParents(membership, "/cg")).toEqual({ version, memory, pids });
});
