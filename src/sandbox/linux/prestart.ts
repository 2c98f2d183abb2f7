// Starting a sandbox takes about as long as a short command. So when a host has needed the same sandbox twice, it starts
// one more, whose process 1 then waits for a command. No skill's code has run in it, and it serves one run.
// Each run is still authorized and planned in full, and takes a waiting sandbox only if it would have built the same one.
import { lstatSync, mkdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { orUndefined } from "../../errors.js";
import { hashJson } from "../../hash.js";
import { type Layer, overlayStamp, prepareOverlay } from "../../workspace/index.js";
import type { Claim } from "../lasting-folders.js";
import { layerMounts, type SandboxPlan } from "../plan.js";
import { removeTree } from "../remove-tree.js";
import type { Loopback } from "../request.js";
import { type Command, type Launched, type LaunchOptions, launch } from "./launch.js";
import { commandSettings, formatSettings } from "./launcher.js";

/** All that a sandbox is built from before its command starts. */
export type Shape = Omit<LaunchOptions, "layers" | "loopback" | "command">;

export interface Prestarted {
  /** It holds the layers, in the order of the plan's. A run that starts here removes it. */
  folder: string;
  layers: Layer[];
  start(plan: SandboxPlan, loopback?: Loopback): Promise<Launched | { setupError: string }>;
  /** False once it has been started or ended, or has died. */
  isWaiting(): boolean;
  /** Ends a sandbox that has not been started. */
  end(): void;
  /** Resolves when it has been started, or has ended and left nothing behind. */
  settled: Promise<void>;
}

/**
 * A mount follows a file and not its name, so one that was made earlier goes wrong when an entry is replaced. A file
 * can also be unlinked and linked again, which drops a mount on it and shows only in its time of change.
 */
function entryStamp(path: string, stat: typeof statSync): string {
  const stats = orUndefined(() => stat(path, { bigint: true, throwIfNoEntry: false }));
  if (stats === undefined) return "";
  const { dev, ino, birthtimeNs, mode, uid, gid, ctimeNs } = stats;
  return [dev, ino, birthtimeNs, mode, uid, gid, stats.isDirectory() || ctimeNs].join(" ");
}

/** Is the same for two sandboxes only if they differ in nothing but their commands and variables. */
export function keyOf({ plan, ...shape }: Shape): string {
  const { bubblewrap, perl } = shape.programs;
  const sources = [
    bubblewrap,
    perl,
    ...plan.mounts.flatMap((mount) => ("source" in mount ? mount.source : [])),
  ];
  const entries = new Set<string>();
  for (let path of [...sources, ...plan.mounts.map((mount) => mount.path)])
    for (; !entries.has(path); path = dirname(path)) entries.add(path);
  return hashJson([
    JSON.stringify([shape, { ...plan, command: [], env: {} }]),
    [...entries].map((path) => entryStamp(path, lstatSync)),
    sources.map((path) => entryStamp(path, statSync)),
    layerMounts(plan).map(overlayStamp),
  ]);
}

/**
 * Starts the sandbox that a finished run had, with its layers in `folder`. The checks that made that run's plan safe
 * hold only while nothing that it mounts has changed, so it gives nothing unless `key` is still the plan's.
 */
export function prestart(
  shape: Shape,
  key: string,
  folder: string,
  earlier: Claim[],
): Prestarted | undefined {
  const claims = earlier.flatMap((claim) => claim.renew() ?? []);
  const release = (): void => {
    for (const claim of claims) claim.release();
  };
  const layers =
    claims.length === earlier.length &&
    orUndefined(() => {
      if (keyOf(shape) !== key) return undefined;
      mkdirSync(folder);
      return layerMounts(shape.plan).map((mount, index) =>
        prepareOverlay(mount, join(folder, `layer-${index}`)),
      );
    });
  if (!layers) return void release();

  let isWaiting = true;
  let decide = (_?: Command): void => {};
  const command = new Promise<Command | undefined>((resolve) => {
    decide = (given) => {
      isWaiting = false;
      resolve(given);
    };
  });
  const launched = launch({ ...shape, layers, command });
  for (const claim of claims) claim.onWanted(() => decide());
  return {
    folder,
    layers,
    start(plan, loopback) {
      decide({ hex: Buffer.from(formatSettings(commandSettings(plan))).toString("hex"), loopback });
      return launched;
    },
    isWaiting: () => isWaiting,
    end: () => decide(),
    settled: launched
      .catch(() => {})
      .then(async (outcome) => {
        isWaiting = false;
        release();
        if (!outcome || "setupError" in outcome) await removeTree(folder).catch(() => {});
      }),
  };
}
