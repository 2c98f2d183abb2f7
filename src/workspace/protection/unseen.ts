// A run acts on what it saw. This works out what its changes mean for the files that were hidden or masked, and
// finds the user's edits to hidden files, which the run's git left alone.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import {
  concealmentOf,
  hasMask,
  isWithin,
  PACKAGE_FOLDERS,
  reachesEdits,
  unmaskSettings,
} from "../../policy/index.js";
import { copyContent, readAttributes, setAttributes } from "../attributes.js";
import { type Comparison, compareLayer } from "../collect.js";
import { hasRealParents, statsIn } from "../file-state.js";
import { askGit, type Git, objectId, withSkipBits } from "../host-git.js";
import type { Layer, StandIn } from "../layers.js";
import { setTimes } from "../libc.js";
import { onDisk } from "../names.js";
import { type LayerEntry, readLayer } from "../read-layer.js";
import { movedPath, moveFinder } from "./moved-folders.js";
import { foldersAbove, outcomeOf, readPlainFile } from "./outcome.js";

const MAX_COMPARED_BYTES = 2 ** 28;

/** Changes an entry of a layer, and leaves the date of its folder as the run set it. */
function quietly({ folder }: Layer, path: string, change: (file: string) => void): void {
  const parent = statsIn(folder, dirname(path));
  change(join(folder, path));
  if (parent) setTimes(join(folder, dirname(path)), parent.atimeNs, parent.mtimeNs);
}

/** A secret may go only where the next run will not see it either. */
const staysConcealed = (root: string, path: string, bytes: Buffer): boolean =>
  !path.split("/").some((name) => PACKAGE_FOLDERS.has(name)) &&
  concealmentOf(join(root, path), () => bytes.toString("latin1")) !== undefined;

/** What the run would have written at `path` had it been given the original, if that can be told. */
function restored(
  { mount, folder }: Layer,
  standIn: StandIn,
  path: string,
  program?: string,
): Buffer | undefined {
  const [written, original] = [
    readPlainFile(folder, path, 2 ** 30),
    readPlainFile(mount.source, standIn.path, 2 ** 30),
  ];
  if (written === undefined || original === undefined) return undefined;
  if (written.toString("latin1") === standIn.content && (standIn.skipped || standIn.isExcerpt))
    return original;
  if (standIn.isExcerpt) return undefined;
  const repository = dirname(join(mount.source, standIn.path));
  if (standIn.skipped)
    return program ? withSkipBits({ program, repository }, written, standIn.skipped, false) : undefined;
  const text = unmaskSettings(written.toString("latin1"), original.toString("latin1"));
  const bytes = Buffer.from(text, "latin1");
  return !hasMask(text) && (bytes.equals(written) || staysConcealed(mount.path, path, bytes))
    ? bytes
    : undefined;
}

function restore(layer: Layer, standIn: StandIn, path: string, program?: string): boolean {
  const [bytes, stats] = [restored(layer, standIn, path, program), statsIn(layer.folder, path)];
  if (bytes === undefined || stats === undefined) return false;
  if (bytes.equals(readFileSync(onDisk(join(layer.folder, path))))) return true;
  quietly(layer, path, (file) => {
    const attributes = readAttributes(file, stats);
    // The run may have given the file a second name, which must not get the secret.
    rmSync(onDisk(file));
    writeFileSync(onDisk(file), bytes, { flag: "wx", mode: 0o600 });
    setAttributes(file, attributes);
  });
  return true;
}

function carry(layer: Layer, from: string, to: string): boolean {
  const { source, path: root } = layer.mount;
  const [bytes, stats] = [readPlainFile(source, from), statsIn(source, from)];
  const isFree = hasRealParents(layer.folder, to) && statsIn(layer.folder, to) === undefined;
  if (!bytes || !stats || !isFree || !staysConcealed(root, to, bytes)) return false;
  quietly(layer, to, (file) => {
    copyContent(join(source, from), file);
    setAttributes(file, readAttributes(join(source, from), stats));
  });
  return true;
}

/**
 * Compares a layer with the host, once the secrets are back in the settings that the run edited, and each hidden
 * file has followed its folder. A hidden file outlasts the removal of its folder, which may only have looked empty.
 */
export function compareUnmasked(layer: Layer, entries: LayerEntry[], startedNs: bigint, git?: string) {
  const { hidden, standIns = [] } = layer.mount;
  const isUnseen = (path: string): boolean => hidden.some((other) => isWithin(`/${path}`, `/${other}`));
  const written = new Set(entries.flatMap(({ path, type }) => (type === "file" ? path : [])));
  const edited = standIns.filter(({ path }) => written.has(path));
  const fixed = new Set([
    ...hidden,
    ...edited.flatMap((each) => (restore(layer, each, each.path, git) ? [] : each.path)),
  ]);
  let comparison = compareLayer(layer, edited.length > 0 ? readLayer(layer) : entries, startedNs);

  const outcome = outcomeOf(layer, comparison.differences);
  const isRemoved = (path: string): boolean => outcome.changed.get(path)?.after === null;
  const moveOf = moveFinder(outcome, (path) => !isUnseen(path));
  const moved = new Set<string>();
  for (const path of [...hidden, ...standIns.map((each) => each.path)].filter(isRemoved)) {
    const [move, standIn] = [moveOf(path), standIns.find((each) => each.path === path)];
    if (move === undefined) continue;
    moved.add(path);
    const to = movedPath(move, path);
    if (standIn ? restore(layer, standIn, to, git) : carry(layer, path, to)) fixed.delete(path);
    else fixed.add(path);
  }
  if (moved.size > 0) comparison = compareLayer(layer, readLayer(layer), startedNs);

  const left = hidden.filter((path) => isRemoved(path) && !moved.has(path));
  const around = new Set(left.flatMap(foldersAbove));
  const stays = (path: string): boolean =>
    around.has(path) || left.some((other) => isWithin(`/${path}`, `/${other}`));
  // Git removes a folder only if it is empty, so outside it would not have removed this one.
  const isByGit = comparison.differences.some(
    ({ path, after }) => after?.type === "file" && after.staged !== undefined && basename(path) === "index",
  );
  if (left.length > 0) {
    comparison.differences = comparison.differences.flatMap((change) => {
      if (change.after !== null || !stays(change.path)) return change;
      return isByGit ? [] : { ...change, removedWith: undefined };
    });
  }
  return {
    comparison,
    /** Hidden files whose folders git emptied, and which stay. */
    kept: isByGit ? left : [],
    /** The layer, in which `hidden` now lists the paths that no change may reach. */
    layer: { ...layer, mount: { ...layer.mount, hidden: [...fixed] } },
  };
}

/** The id of each file's staged version. */
function readStaged(git: Git, index: string, names: string[]): Map<string, string> {
  const listed = askGit(git, ["ls-files", "-z", "--stage", "--", ...names], {
    env: { GIT_INDEX_FILE: index },
  });
  const entries = (listed?.toString() ?? "").matchAll(/\d+ (\w+) 0\t([^\0]+)\0/g);
  return new Map([...entries].map(([, id = "", name = ""]) => [name, id]));
}

/** Gives absolute paths. Call it once the skip bits are out of the layer's index. */
export function findSkippedEdits(
  { mount, folder }: Layer,
  { differences, refreshed }: Comparison,
  command: string[],
  program: string,
): string[] {
  return (mount.standIns ?? []).flatMap(({ path: index, skipped, checkout }) => {
    if (skipped === undefined || checkout === undefined) return [];
    const inRepository = differences.filter(
      ({ path, dated }) => !dated && path.startsWith(index.slice(0, -"index".length)),
    );
    const restaged = inRepository.find(({ path }) => path === index);
    if (inRepository.length === 0 && !refreshed.some(({ path }) => path === index)) return [];
    // A repository that the run removed or moved has no result to compare.
    if (restaged?.after === null) return [];
    // A commit of every file, a stash and a reset each leave one of these traces.
    const mayHaveSwept =
      restaged !== undefined || inRepository.some(({ path }) => /^(stash|ORIG_HEAD)$/.test(basename(path)));

    const git = { program, repository: dirname(join(mount.source, index)) };
    const before = readStaged(git, join(mount.source, index), skipped);
    const after = restaged ? readStaged(git, join(folder, index), skipped) : before;
    const isEdited = (name: string): boolean => {
      const [bytes, id] = [readPlainFile(checkout, name, MAX_COMPARED_BYTES), before.get(name)];
      return bytes !== undefined && objectId("blob", bytes, id?.length) !== id;
    };
    const isReached = (name: string): boolean =>
      before.get(name) !== after.get(name) || (reachesEdits(command, join(checkout, name)) ?? mayHaveSwept);
    return skipped.filter((name) => isReached(name) && isEdited(name)).map((name) => join(checkout, name));
  });
}
