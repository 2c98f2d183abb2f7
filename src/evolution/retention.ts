// What is dropped so that proposals, which any agent can make, do not fill the disk.
import { readdirSync, statSync } from "node:fs";
import type { Caller } from "../consent/index.js";
import type { Services } from "../run/index.js";
import { discardCopies, evolutionFolder, folderOf } from "./copies.js";
import { DAY_MS, EVOLUTION_LIMITS } from "./limits.js";
import { LIVE, OPEN, UNDER_WAY } from "./proposal.js";
import { ago } from "./receipts.js";

/** Rejected and rolled-back proposals stay, since they raise the tier of the same content. Call it in turn. */
export async function dropSpent(services: Services, caller: Caller): Promise<void> {
  const [{ store }, { project }] = [services, caller];
  const spent = await store
    .selectFrom("proposals")
    .select("id")
    .where("project", "=", project)
    .where("status", "in", ["denied", "failed", "stale"])
    .orderBy("created", "desc")
    .execute();
  for (const { id } of spent.slice(EVOLUTION_LIMITS.listed))
    await store.deleteFrom("proposals").where("id", "=", id).execute();

  // A process that was killed during a review leaves copies that no proposal owns.
  const inUse = await store
    .selectFrom("proposals")
    .select("id")
    .where("status", "in", [...OPEN, ...LIVE, ...UNDER_WAY])
    .execute();
  const owned = new Set(inUse.map(({ id }) => id));
  for (const name of readdirSync(evolutionFolder(services)).filter((entry) => !owned.has(entry))) {
    const stats = statSync(folderOf(services, name), { throwIfNoEntry: false });
    if (stats?.isDirectory() && stats.mtime < ago(services, DAY_MS)) await discardCopies(services, name);
  }
}
