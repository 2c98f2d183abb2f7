import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { BASELINE } from "../../src/policy/index.js";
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
