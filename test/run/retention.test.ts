import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { currentSettings } from "../../src/consent/settings.js";
import { sweep } from "../../src/run/retention.js";
import { cli, scratchUser, servicesFor } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

test("a project that keeps records longer does not lose them to another that runs later", async () => {
  const user = scratchUser({ "cordon.yaml": "auditRetentionDays: 365\nrunRetentionDays: 200\n" });
  const { id } = (await cli(user, ["exec", "--yes", "--json", "--", "touch", "made"])).json;
  const other = writeTree(join(user.root, "other"), {});
  async function keptAfter(days) {
    rmSync(join(user.env.CORDON_HOME, "swept"));
    const { services, caller } = await servicesFor({ env: user.env, project: other });
    const later = { ...services, now: () => new Date(Date.now() + days * 86_400_000) };
    await sweep(later, caller, (await currentSettings(services, caller)).settings);
    const entries = await services.store
      .selectFrom("audit_log")
      .select("seq")
      .where("run_id", "=", id)
      .execute();
    const receipts = await services.store.selectFrom("receipts").select("run_id").execute();
    return { log: entries.length > 0, run: receipts.length > 0 };
  }
  expect(await keptAfter(150)).toEqual({ log: true, run: true });
  expect(await keptAfter(300)).toEqual({ log: true, run: false });
  expect(await keptAfter(400)).toEqual({ log: false, run: false });
});
