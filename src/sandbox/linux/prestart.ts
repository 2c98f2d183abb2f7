// Starting a sandbox takes about as long as a short command. So when a host has needed the same sandbox twice, it starts
// one more, whose process 1 then waits for a command. No skill's code has run in it, and it serves one run.
// Each run is still authorized and planned in full, and takes a waiting sandbox only if it would have built the same one.
import { type BigIntStats, lstatSync, mkdirSync, statSync } from "node:fs";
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
export type Shape = Omit<LaunchOptions, "layers" | "loopback" | "awaitCommand">;

export interface Prestarted {
  /** It holds the layers, in the order of the plan's. A run that starts here removes it. */
  folder: string;
  layers: Layer[];
  start(plan: SandboxPlan, loopback?: Loopback): Promise<Launched | { setupError: string }>;
  /** False once it has been started or ended, or has died. */
  isWaiting(): boolean;
  /** Ends a sandbox that has not been started. */
  end(): void;
  /** Resolves when it has let go of the skill's lasting folders. */
  mounted: Promise<void>;
  /** Resolves when it has been started, or has ended and left nothing behind. */
  settled: Promise<void>;
}

const statsOf = (path: string, stat: typeof statSync) =>
  orUndefined(() => stat(path, { bigint: true, throwIfNoEntry: false }));

/** A file can be unlinked and linked again, which drops a mount on it and shows only in its time of change. */
function stampOf(stats: BigIntStats | undefined): string {
  if (stats === undefined) return "";
  const { dev, ino, birthtimeNs, mode, uid, gid, ctimeNs } = stats;
  return [dev, ino, birthtimeNs, mode, uid, gid, stats.isDirectory() || ctimeNs].join(" ");
}

/** A mount follows an entry and not its name, so this changes when one that is mounted, or mounted over, is replaced. */
function mountsStamp({ mounts }: SandboxPlan, programs: string[]): string[] {
  const sources = [...programs, ...mounts.flatMap((mount) => ("source" in mount ? mount.source : []))];
  const points = mounts.flatMap((outer) =>
    "source" in outer
      ? mounts
          .filter(({ path }) => path.startsWith(`${outer.path}/`))
          .map(({ path }) => outer.source + path.slice(outer.path.length))
      : [],
  );
  const onTheWay = new Set<string>();
  for (let path of [...sources, ...points.map(dirname)])
    for (; !onTheWay.has(path); path = dirname(path)) onTheWay.add(path);
  return [
    ...[...onTheWay].map((path) => stampOf(statsOf(path, lstatSync))),
    ...sources.map((path) => stampOf(statsOf(path, statSync))),
    // A new folder may get a removed one's inode, and some file systems keep no time of birth to tell them apart.
    ...points
      .map((path) => statsOf(path, lstatSync))
      .map((stats) => stampOf(stats) + (stats?.birthtimeNs || stats?.ctimeNs)),
  ];
}

/** Is the same for two sandboxes only if they differ in nothing but their commands and variables. */
export function keyOf({ plan, ...shape }: Shape): string {
  return hashJson([
    JSON.stringify([shape, { ...plan, command: [], env: {} }]),
    mountsStamp(plan, [shape.programs.bubblewrap, shape.programs.perl]),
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
  let markMounted = (): void => {};
  const mounted = new Promise<void>((resolve) => {
    markMounted = resolve;
  }).then(release);
  function awaitCommand(): Promise<Command | undefined> {
    markMounted();
    return command;
  }
  const launched = launch({ ...shape, layers, awaitCommand });
  return {
    folder,
    layers,
    start(plan, loopback) {
      decide({ hex: Buffer.from(formatSettings(commandSettings(plan))).toString("hex"), loopback });
      return launched;
    },
    mounted,
    isWaiting: () => isWaiting,
    end: () => decide(),
    settled: launched
      .catch(() => {})
      .then(async (outcome) => {
        isWaiting = false;
        markMounted();
        if (!outcome || "setupError" in outcome) await removeTree(folder).catch(() => {});
      }),
  };
}
