// An overlay and a read-only mount show a folder as it is now, so a secret that is put there during a run comes into view.
import { type BigIntStats, type FSWatcher, lstatSync, readdirSync, watch } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { setTimeout as sleep, setImmediate as yieldTurn } from "node:timers/promises";
import { isWithin, PACKAGE_FOLDERS } from "../../policy/index.js";
import type { Layer } from "../../workspace/index.js";
import type { Launched } from "../linux/launch.js";
import { coveringMount, isVisible, type SandboxPlan } from "../plan.js";
import { ON_MACOS } from "../platform.js";
import { concealerFor, type HostEntry } from "./concealment.js";
import type { HostFacts } from "./facts.js";

/** Most runs are over by then, and so pay nothing. */
const FIRST_LOOK_MS = 50;
/**
 * Folders beyond these, or beyond what the system grants, are looked at every `POLL_MS`.
 * @limit Folders watched for new secrets; others are polled
 */
const MAX_WATCHED_FOLDERS = 4_096;
const POLL_MS = 1_000;
const FOLDERS_PER_TURN = 128;
const GIT_STORE = /\/\.git\/(.*\/)?(objects|refs|logs)(\/|$)/s;

export interface WatchedRun {
  facts: HostFacts;
  plan: SandboxPlan;
  layers: Layer[];
  launched: Launched;
  /** On the file system's clock. */
  startedNs: bigint;
}

function statsOf(path: string): BigIntStats | undefined {
  try {
    return lstatSync(path, { bigint: true, throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/**
 * Until the run ends, takes each new secret out of its view, and kills it where that cannot be done.
 * The function that is returned gives the path for which it was killed.
 */
export function watchForSecrets({
  facts,
  plan,
  layers,
  launched,
  startedNs,
}: WatchedRun): () => string | undefined {
  const watchers = new Map<string, FSWatcher>();
  let [exposed, isOver]: [string | undefined, boolean] = [undefined, false];
  // A mount covers a file and not its name, so it is gone once the file is replaced.
  const covered = new Map(
    plan.mounts.flatMap(({ kind, path }) =>
      kind === "hide" && !ON_MACOS ? [[path, statsOf(path)?.ino]] : [],
    ),
  );
  const stop = (path: string): void => {
    if (isOver) return;
    exposed ??= path;
    launched.signal("SIGKILL");
  };
  const overlayAt = (path: string): Layer | undefined =>
    layers.find(({ mount, work }) => work !== undefined && mount === coveringMount(plan.mounts, path));
  const isLive = (path: string): boolean =>
    isVisible(plan.mounts, path) &&
    (coveringMount(plan.mounts, path)?.kind === "read" || overlayAt(path) !== undefined);

  const conceal = ({ path }: HostEntry, wasThere: boolean): void => {
    const stats = statsOf(path);
    if (stats === undefined || facts.named.includes(path)) return;
    if (covered.has(path) && covered.get(path) !== stats.ino) stop(path);
    if (!isLive(path) || (wasThere && stats.ctimeNs <= startedNs)) return;
    const layer = overlayAt(path);
    const name = layer && relative(layer.mount.path, path);
    if (layer && name && statsOf(join(layer.folder, name))) return;
    // The run may have seen a file that was there, and would take its going for a deletion.
    if (!layer || !name || wasThere || !launched.hide) stop(path);
    else {
      layer.mount.hidden.push(name);
      launched.hide(path, () => stop(path));
    }
  };

  const watchRoot = async (root: string, listings: Map<string, string>): Promise<void> => {
    const concealer = concealerFor(root, facts.hiding);
    const unwatched = new Set([...listings.keys()].filter((folder) => !GIT_STORE.test(folder)));

    const look = (path: string): void => {
      const stats = statsOf(path);
      if (stats === undefined || isOver) return;
      const wasThere = listings.get(dirname(path))?.includes(`/${basename(path)}/`) === true;
      const entry = stats.isDirectory() && !covered.has(path) ? undefined : concealer(path, stats);
      if (entry) conceal(entry, entry.path !== path || wasThere);
      const isSearched = !PACKAGE_FOLDERS.has(basename(path)) && !GIT_STORE.test(path);
      if (stats.isDirectory() && isSearched && (!wasThere || stats.birthtimeNs > startedNs) && isLive(path))
        visit(path, true);
    };
    const tryLook = (path: string): void => {
      try {
        look(path);
      } catch {
        // It went, or became unreadable, while it was being looked at.
      }
    };
    const visit = (folder: string, isNew: boolean): void => {
      try {
        watchers.get(folder)?.close();
        if (watchers.size >= MAX_WATCHED_FOLDERS) throw new RangeError();
        const watcher = watch(
          folder,
          { persistent: false },
          (_, name) => name && tryLook(join(folder, name)),
        );
        watchers.set(
          folder,
          watcher.on("error", () => unwatched.add(folder)),
        );
        unwatched.delete(folder);
      } catch {
        unwatched.add(folder);
      }
      if (!isNew && (statsOf(folder)?.ctimeNs ?? 0n) < startedNs) return;
      try {
        for (const name of readdirSync(folder)) tryLook(join(folder, name));
      } catch {
        unwatched.delete(folder);
      }
    };

    for (let pause = FIRST_LOOK_MS; !isOver; pause = POLL_MS) {
      await sleep(pause, undefined, { ref: false });
      for (const [index, folder] of [...unwatched].entries()) {
        if (index % FOLDERS_PER_TURN === 0) await yieldTurn();
        if (isOver) return;
        visit(folder, !listings.has(folder));
      }
    }
  };

  const roots = [...facts.listings.keys()];
  for (const [root, listings] of facts.listings)
    if (
      listings &&
      isLive(root) &&
      !roots.some((other) => other !== root && isWithin(root, other) && isLive(other))
    )
      void watchRoot(root, listings);
  void launched.ended.then(() => {
    isOver = true;
    for (const watcher of watchers.values()) watcher.close();
  });
  return () => exposed;
}
