// A lasting home or /tmp holds whatever a run left there, and other runs may be changing it now. So the paths that a
// sandbox needs in it, its layout, are made only while no run has the folder. Runs share it as long as one layout
// serves them all, and each keeps that layout's paths from being replaced.
import { hash } from "node:crypto";
import {
  chmodSync,
  closeSync,
  existsSync,
  lstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  type Stats,
  statSync,
  symlinkSync,
  unlinkSync,
  utimesSync,
  watch,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { orUndefined } from "../errors.js";
import { hasRealParents, tryLock } from "../workspace/index.js";
import { removeTree } from "./remove-tree.js";

export type Point = "folder" | "file" | `link ${string}`;
/** By relative path. Every folder above a point is one too. */
export type Layout = Map<string, Point>;

export interface Claim {
  /** It has all that was asked for, and may have more for other runs. */
  layout: Layout;
  /** Calls back when another run is waiting for the folder. */
  onWanted(listener: () => void): void;
  /** Call once every process of the sandbox has ended. */
  release(): void;
  /** Takes another share without waiting, if the folder still has just this layout. */
  renew(): Claim | undefined;
}

/** @limit Waiting for a busy home or `/tmp`; the run then gets an empty one */
const MAX_WAIT_MS = 2_000;
const RETRY_MS = 20;

/** Holds the empty folders that a run gets in place of lasting ones that it could not share. */
export const spareFolders = (runFolder: string): string => join(runFolder, "spare");

/**
 * The file that records a folder's layout, and is its lock.
 * @stores layouts/ The mount points in skills' home and `/tmp` folders.
 */
function layoutFile(cordonHome: string, folder: string): string {
  mkdirSync(join(cordonHome, "layouts"), { recursive: true });
  return join(cordonHome, "layouts", hash("sha256", folder));
}

interface Recorded {
  folder: string;
  points: [string, Point][];
}

const readRecord = (file: string): Recorded | undefined =>
  orUndefined(() => JSON.parse(readFileSync(file, "utf8")));

export const describesAFolder = (file: string): boolean => existsSync(readRecord(file)?.folder ?? "");

export function addPoint(layout: Layout, path: string, point: Point): void {
  if (layout.get(path) !== "folder") layout.set(path, point);
  for (let above = dirname(path); above !== "."; above = dirname(above)) layout.set(above, "folder");
}

const parentsFirst = (layout: Layout): [string, Point][] => [...layout].sort(([a], [b]) => (a < b ? -1 : 1));

function pointAt(path: string, stats: Stats | undefined): Point | undefined {
  if (stats?.isSymbolicLink()) return `link ${readlinkSync(path)}`;
  return stats?.isDirectory() ? "folder" : stats?.isFile() ? "file" : undefined;
}

/** Makes a layout in a folder that no run has. It follows no link, and a skill's file that is in the way is kept. */
export function arrange(folder: string, layout: Layout): void {
  for (const [name, point] of [["", "folder"] as const, ...parentsFirst(layout)]) {
    const path = join(folder, name);
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats && pointAt(path, stats) === point) {
      if (point === "folder" && (stats.mode & 0o700) !== 0o700) chmodSync(path, stats.mode | 0o700);
      continue;
    }
    if (stats?.isFile() || stats?.isDirectory()) renameSync(path, `${path}.moved-${Date.now()}`);
    else if (stats) unlinkSync(path);
    if (point === "folder") mkdirSync(path);
    else if (point === "file") writeFileSync(path, "", { flag: "wx" });
    else symlinkSync(point.slice("link ".length), path);
  }
}

/** A point that was left behind would show a run an empty file in place of one that the user had shared. */
function removeUnneeded(folder: string, earlier: Layout, wanted: Layout): void {
  for (const [name, point] of parentsFirst(earlier).reverse()) {
    if (wanted.get(name) === point) continue;
    const path = join(folder, name);
    // A folder that holds the skill's files cannot be removed, and stays.
    orUndefined(() => {
      const stats = hasRealParents(folder, name) ? lstatSync(path) : undefined;
      if (pointAt(path, stats) !== point || (point === "file" && stats?.size !== 0)) return;
      (point === "folder" ? rmdirSync : unlinkSync)(path);
    });
  }
}

const isInPlace = (folder: string, layout: Layout): boolean =>
  parentsFirst(layout).every(([name, point]) => {
    const path = join(folder, name);
    return orUndefined(() => pointAt(path, lstatSync(path))) === point;
  });

/** Tries until `attempt` gives something, which then owns the descriptor. Gives nothing if the folder stays in use. */
async function withLayoutFile<T>(
  file: string,
  attempt: (fd: number) => T | undefined,
): Promise<T | undefined> {
  for (const deadline = Date.now() + MAX_WAIT_MS; Date.now() < deadline; await sleep(RETRY_MS)) {
    const fd = openSync(file, "a+");
    let result: T | undefined;
    try {
      result = attempt(fd);
    } finally {
      if (result === undefined) closeSync(fd);
    }
    if (result !== undefined) return result;
    // Idle workers watch the file, and make way.
    utimesSync(file, new Date(), new Date());
  }
  return undefined;
}

/** A claim that owns `fd`, if the folder's present layout is in place and `serves`. */
function share(
  file: string,
  fd: number,
  folder: string,
  serves: (layout: Layout) => boolean,
): Claim | undefined {
  // Changing a lock lets go of it for a moment, so the layout is read only now.
  const record = tryLock(fd, "shared") ? readRecord(file) : undefined;
  const layout = new Map(record?.points);
  if (!record || !serves(layout) || !isInPlace(folder, layout)) return undefined;
  const released = new AbortController();
  const { signal } = released;
  signal.addEventListener("abort", () => closeSync(fd));
  return {
    layout,
    onWanted: (listener) =>
      void orUndefined(() => watch(file, { persistent: false, signal }, listener).on("error", () => {})),
    release: () => released.abort(),
    renew() {
      const again = orUndefined(() => openSync(file, "r"));
      if (again === undefined) return undefined;
      const claim = share(file, again, folder, (now) => isDeepStrictEqual(now, layout));
      if (claim === undefined) closeSync(again);
      return claim;
    },
  };
}

/** Takes a share in a folder. Gives nothing while runs that need another layout have it. */
export function claimFolder(cordonHome: string, folder: string, wanted: Layout): Promise<Claim | undefined> {
  const file = layoutFile(cordonHome, folder);
  return withLayoutFile(file, (fd): Claim | undefined => {
    if (tryLock(fd, "exclusive")) {
      const earlier = readRecord(file);
      const record = JSON.stringify({ folder, points: parentsFirst(wanted) } satisfies Recorded);
      removeUnneeded(folder, new Map(earlier?.points), wanted);
      if (JSON.stringify(earlier) !== record) writeFileSync(file, record);
      arrange(folder, wanted);
    }
    return share(file, fd, folder, (layout) =>
      [...wanted].every(([path, point]) => layout.get(path) === point),
    );
  });
}

/** Removes a lasting folder, unless a run has it. */
export async function removeIfUnused(cordonHome: string, folder: string): Promise<boolean> {
  if (!statSync(folder, { throwIfNoEntry: false })) return true;
  const fd = await withLayoutFile(layoutFile(cordonHome, folder), (fd) =>
    tryLock(fd, "exclusive") ? fd : undefined,
  );
  if (fd === undefined) return false;
  await removeTree(folder).finally(() => closeSync(fd));
  return true;
}
