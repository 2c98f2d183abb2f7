import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sweep } from "../../src/runtime/folders.js";
import { closeContext, currentSettings, openContext } from "../../src/runtime/index.js";
import { cli, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

test("a project that keeps records longer does not lose them to another that runs later", async () => {
  const user = scratchUser({ "cordon.yaml": "auditRetentionDays: 365\nrunRetentionDays: 200\n" });
  const { id } = (await cli(user, ["exec", "--yes", "--json", "--", "touch", "made"])).json;
  const other = writeTree(join(user.root, "other"), {});
  async function keptAfter(days) {
    rmSync(join(user.env.CORDON_HOME, "swept"));
    const context = await openContext({ env: user.env, project: other });
    const later = { ...context, now: () => new Date(Date.now() + days * 86_400_000) };
    await sweep(later, (await currentSettings(context)).settings);
    const entries = await context.store
      .selectFrom("audit_log")
      .select("seq")
      .where("run_id", "=", id)
      .execute();
    const receipts = await context.store.selectFrom("receipts").select("run_id").execute();
    await closeContext(context);
    return { log: entries.length > 0, run: receipts.length > 0 };
  }
  expect(await keptAfter(150)).toEqual({ log: true, run: true });
  expect(await keptAfter(300)).toEqual({ log: true, run: false });
  expect(await keptAfter(400)).toEqual({ log: false, run: false });
});
