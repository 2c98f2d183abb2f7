import { fstatSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openFor, plainSkill, scratchUser } from "../support/cordon.js";

test("a spend, an entry and a revocation are on the disk before they are reported", async () => {
  const user = scratchUser(plainSkill("s"));
  const cordon = await openFor(user);
  await cordon.guard.budgetInit({ taskId: "t" });
  await cordon.allow("s", ["env=TZ"]);
  const log = join(user.env.CORDON_HOME, "cordon.db-wal");
  const handle = await open(import.meta.filename);
  await handle.close();
  const files = Object.getPrototypeOf(handle);
  const { datasync } = files;
  let flushedBytes = 0;
  const spy = vi.spyOn(files, "datasync").mockImplementation(async function () {
    const { ino, size } = fstatSync(this.fd);
    await datasync.call(this);
    if (ino === statSync(log).ino) flushedBytes = size;
  });
  onTestFinished(() => spy.mockRestore());
  for (const change of [
    () => cordon.guard.budgetSpend({ taskId: "t", tokens: 5, reason: "r" }),
    () => cordon.blackboard.write({ key: "k", value: 1 }),
    () => cordon.revoke("s"),
  ]) {
    const before = statSync(log).size;
    await change();
    expect(flushedBytes).toBeGreaterThan(before);
    expect(flushedBytes).toBe(statSync(log).size);
  }
});
