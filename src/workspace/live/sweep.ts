// Compares a live workspace with its checkpoint, and judges what differs.
import type { BigIntStats } from "node:fs";
import { basename, dirname } from "node:path";
import { foldCase, gitFileRole } from "../../policy/index.js";
import type { Difference } from "../collect.js";
import { type FileState, statsIn } from "../file-state.js";
import type { HoldReason } from "../journal.js";
import { chargedBytes } from "../layers.js";
import { statsAt } from "../names.js";
import type { Protection } from "../protection/index.js";
import { foldersAbove, MAX_TEXT_BYTES, readPlainFile } from "../protection/outcome.js";
import { findHolds } from "../record.js";
import { type Checkpoint, packagesAround, sizeOf, stampFor, stateOf, unreadState } from "./checkpoint.js";
import { readCopy } from "./copies.js";
import { layerOf, protectionTests, SET_ID } from "./read-only.js";
import { atEntry, type Visit, walkInSteps, walkTree } from "./tree.js";

/** What is at a path now, where that is not what the checkpoint has. */
export interface Sighting {
  after: FileState;
  stamp?: string;
  /** By how much it has made the workspace grow. */
  growth: number;
  /** When it was last changed. For a folder, when it was made. */
  changedMs?: number;
}

export interface Scan {
  /** Is told of each folder before it is listed, and says whether to list it. */
  enter?(path: string, stats: BigIntStats): boolean;
  /** Is told once of each new version of an entry, and of each that has gone. */
  changed?(path: string, stats?: BigIntStats): void;
  failed(path: string, error: unknown): void;
  /** Also lists new folders of packages, and the files whose stamps may have missed a change. */
  isLast?: boolean;
}

/** How a folder differs from its checkpoint. */
export class Comparison {
  readonly found = new Map<string, Sighting>();
  /** The paths in `found` that may have to be held back, or that decide whether others are. */
  readonly notable = new Set<string>();
  readonly isNotable: (path: string) => boolean;
  growthBytes = 0;
  /** What has been seen since the whole scan that is under way began. */
  #seen?: Set<string>;

  constructor(
    readonly checkpoint: Checkpoint,
    private readonly protection: Protection,
    private readonly how: Scan,
  ) {
    this.isNotable = protectionTests(checkpoint.root, protection).isNotable;
  }

  /** Looks at a path, and at what is below it as far as `enter` says. */
  scan(path: string): void {
    const goesOn = atEntry(this.checkpoint.root, path, (file) => {
      const stats = statsAt(file);
      return stats && this.#visit(path, stats, file);
    });
    if (goesOn === undefined) this.#noteGone(path);
    else if (goesOn) this.scanBelow(path);
  }

  /** For a path that has just been left out. */
  forget(path: string): void {
    this.#note(path, undefined);
  }

  scanBelow(folder: string): void {
    walkTree(this.checkpoint.root, folder, this.#visit, this.how.failed);
  }

  /** Looks at everything, and pauses after each folder. Other scans may be made in the pauses. */
  *scanWhole(): Generator<void> {
    const { root, entries } = this.checkpoint;
    const [seen, unread] = [new Set<string>(), new Set<string>()];
    this.#seen = seen;
    const visit: Visit = (path, stats, file) => this.#visit(path, stats, file) || seen.has(path);
    yield* walkInSteps(root, ".", visit, (folder, error) => {
      unread.add(folder);
      this.how.failed(folder, error);
    });
    this.#seen = undefined;
    for (const paths of [entries.keys(), this.found.keys()])
      for (const path of paths)
        if (!seen.has(path) && !foldersAbove(path).some((folder) => unread.has(folder))) this.#noteGone(path);
  }

  /** Parents come first. */
  differences(paths: Iterable<string> = this.found.keys()): Difference[] {
    return [...paths].sort().flatMap((path) => {
      const [before, after] = [stateOf(this.checkpoint.entries.get(path)), this.found.get(path)?.after];
      const counts = after !== undefined && (before !== null || after?.type !== "other");
      return counts ? { path, before, after, touched: false } : [];
    });
  }

  /** The notable paths, with the folders above them. No other change has a bearing on what is held back. */
  toJudge(): Set<string> {
    const paths = new Set(this.notable);
    for (const path of paths) if (path !== ".") paths.add(dirname(path));
    return paths;
  }

  /** Judges differences by the rules for any run's changes. */
  judge(differences: Difference[]): Map<string, HoldReason> {
    const { root, store, entries, leftOut } = this.checkpoint;
    const isLeftOut = (path: string): boolean =>
      [path, ...foldersAbove(path)].some((one) => leftOut.has(one));
    this.checkpoint.shared ??= new Set();
    const layer = layerOf(root, {
      shared: this.checkpoint.shared,
      isUnfinished: !this.how.isLast,
      has: (path) =>
        path === "." || entries.has(path) || (isLeftOut(path) && statsIn(root, path) !== undefined),
      bytes(path) {
        const entry = entries.get(path);
        if (entry?.copy) return sizeOf(entry) <= MAX_TEXT_BYTES ? readCopy(store, entry) : undefined;
        return isLeftOut(path) ? readPlainFile(root, path) : undefined;
      },
    });
    const judged = differences.filter(({ before, after }) => {
      if (before?.type === "link" && after?.type === "link") return before.target !== after.target;
      return before?.type !== "folder" || after?.type !== "folder";
    });
    const holds = findHolds(layer, judged, this.protection);
    for (const { path, after } of judged)
      if (after?.type === "file" && after.mode & SET_ID) holds.set(path, "protected");
    return holds;
  }

  readonly #visit: Visit = (path, stats, file) => {
    const { checkpoint, how } = this;
    const packages = packagesAround(checkpoint, path);
    if (checkpoint.leftOut.has(path) || (packages && (!how.isLast || checkpoint.entries.has(packages))))
      return false;
    this.#seen?.add(path);
    const [saved, stamp] = [checkpoint.entries.get(path), stampFor(stats)];
    if (saved?.stamp === stamp && !(how.isLast && saved.isUnsettled && saved.copy))
      this.#note(path, undefined);
    else if (this.found.get(path)?.stamp !== stamp) {
      const mode = Number(stats.mode & 0o7777n);
      const after = unreadState(file, stats, { mode, mtime: String(stats.mtimeNs) }, "unread");
      const changedMs = Number(stats.isDirectory() ? stats.birthtimeMs : stats.ctimeMs);
      this.#note(path, { after, stamp, changedMs, growth: chargedBytes(stats) - this.#savedBytes(path) });
      how.changed?.(path, stats);
    }
    return stats.isDirectory() && (how.enter?.(path, stats) ?? true);
  };

  #savedBytes(path: string): number {
    const saved = this.checkpoint.entries.get(path);
    return saved ? chargedBytes({ size: sizeOf(saved), blocks: 0 }) : 0;
  }

  #noteGone(path: string): void {
    if (this.found.get(path)?.after === null) return;
    const wasSaved = this.checkpoint.entries.has(path);
    if (!wasSaved && !this.found.has(path)) return;
    this.#note(path, wasSaved ? { after: null, growth: -this.#savedBytes(path) } : undefined);
    this.how.changed?.(path);
  }

  #note(path: string, sighting: Sighting | undefined): void {
    this.growthBytes += (sighting?.growth ?? 0) - (this.found.get(path)?.growth ?? 0);
    if (sighting === undefined) {
      if (this.found.delete(path)) this.notable.delete(path);
      return;
    }
    this.found.set(path, sighting);
    const { after } = sighting;
    const isActive = after?.type === "link" || (after?.type === "file" && after.mode & SET_ID);
    if (isActive || this.isNotable(path)) this.notable.add(path);
  }
}

/** Git makes scratch files that it never reads as settings, and makes each file empty before it fills it. */
export function mayBeUnfinished({ path, after }: Difference): boolean {
  if (after?.type !== "file" || after.mode & SET_ID) return false;
  const isScratch = basename(dirname(path)) === ".git" && gitFileRole(foldCase(basename(path))) === "unknown";
  return isScratch || (after.size === 0 && path.split("/").includes(".git"));
}
