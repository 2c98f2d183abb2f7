// What orchestrators and workers agree on in their use of DBOS.
import type { DLogger } from "@dbos-inc/dbos-sdk";
import type { Caller } from "../../consent/index.js";
import { spaceOf } from "../../coordination/index.js";
import { CordonError } from "../../errors.js";
import type { Services } from "../../run/index.js";
import { poolFor } from "../../store/postgres-server.js";

export const APPLICATION = "cordon";
export const WORKFLOW = "performStep";
/** DBOS gives a workflow only to workers of its version. Change this when a delivery changes its form. */
export const VERSION = "steps-1";

/** One project's queue, which serves all its environments. */
export function queueOf(services: Services, caller: Caller): string {
  storeUrl(services);
  return spaceOf(services, caller).scope.replace(/\..*/, "");
}

function storeUrl({ sharedUrl }: Services): string {
  if (sharedUrl) return sharedUrl;
  throw new CordonError(
    "INVALID_SETTINGS",
    "Workers need a store that machines can share, and none is set.",
    {
      fix: "Set CORDON_STORE=postgres://USER:PASSWORD@HOST/DATABASE on every machine.",
    },
  );
}

/** The library, and the options that connect it. End `systemDatabasePool` when done. */
export async function loadDbos(services: Services) {
  // This one variable would turn on DBOS's telemetry and its connection to a hosted service.
  delete process.env.DBOS__CLOUD;
  const { DBOS, DBOSClient } = await import("@dbos-inc/dbos-sdk");
  // Cordon says what a failure means for the run. DBOS would report every retry, on stdout.
  const logger: DLogger = { debug() {}, info() {}, warn() {}, error() {} };
  const options = {
    systemDatabasePool: poolFor(storeUrl(services)),
    // Required, and unused beside a pool. So DBOS never has the password in a string that it might print.
    systemDatabaseUrl: "postgres://unused@unused.invalid/unused",
    systemDatabaseSchemaName: "cordon_queue",
    logger,
  };
  return { DBOS, DBOSClient, options };
}
