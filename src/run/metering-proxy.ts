// The proxy of `cordon meter`. The program is the user's own, so it may reach anything, and only model calls are held
// to a budget.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type CallNetworkPolicy, Gateway } from "../egress/index.js";
import type { RunMetering } from "./metering.js";
import { onHost } from "./network.js";

const DAY_MS = 86_400_000;

/** Gives `use` the variables that send a program's calls through the meter. All are charged when this resolves. */
export async function withMeteringProxy<T>(
  metering: RunMetering,
  env: NodeJS.ProcessEnv,
  use: (env: NodeJS.ProcessEnv) => Promise<T>,
): Promise<T> {
  const network: CallNetworkPolicy = {
    ...{
      permissions: { network: true, secrets: {} },
      secretValues: {},
      deniedHosts: [],
      env,
      reachesAll: true,
    },
    metering: { ...metering, readsTunnels: true, takesTickets: true },
    limits: { idleMs: DAY_MS, targets: Number.POSITIVE_INFINITY },
  };
  const gateway = new Gateway(true, [], true);
  const folder = mkdtempSync(join(tmpdir(), "cordon-meter-"));
  try {
    const { env: added = {} } = await onHost(gateway, network, folder, gateway.requirePassword());
    gateway.beginCall(network);
    await (await gateway.egress()).prepareMeter();
    // The proxy follows the user's own list of exceptions when it connects onward.
    const { no_proxy: _lower, NO_PROXY: _upper, ...kept } = env;
    const NODE_OPTIONS = [env.NODE_OPTIONS, added.NODE_OPTIONS].filter(Boolean).join(" ");
    return await use({ ...kept, ...added, NODE_OPTIONS });
  } finally {
    gateway.close();
    rmSync(folder, { recursive: true, force: true });
    await metering.ledger.settled();
  }
}
