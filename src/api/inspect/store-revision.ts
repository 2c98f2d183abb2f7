// A cheap sign that something has changed, for a view that stays open.
import { sql } from "kysely";
import { auditExtent } from "../../audit/index.js";
import { pendingRequests } from "../../consent/index.js";
import { ledgerStamp, type Space } from "../../coordination/index.js";
import type { Services } from "../../run/index.js";
import { progressStamp } from "../../workspace/index.js";

/** `stamp` differs after any process has written the store, or a live run a new file. `waiting` counts the requests. */
export async function storeRevision(
  services: Services,
  space: Space,
): Promise<{ stamp: string; waiting: number }> {
  const { store, shared } = services;
  // This counts other processes' commits to the local store. What this one does, it logs.
  const { rows } = await sql<{ data_version: number }>`pragma data_version`.execute(store);
  const waiting = (await pendingRequests(services)).length;
  const { last } = await auditExtent(shared);
  const ledger = shared === store ? "" : await ledgerStamp(space);
  return {
    stamp: [rows[0]?.data_version, last, waiting, ledger, progressStamp(services.cordonHome)].join(" "),
    waiting,
  };
}
