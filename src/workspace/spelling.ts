// On a disk that ignores case, as a Mac's does, `notes.md` and `Notes.md` are one entry. A rename from one to the
// other must not be applied as a removal and an addition, since the removal would take the file with it.
import { renameSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { statsIn } from "./file-state.js";
import type { Change, Side } from "./journal.js";
import { listNames, onDisk } from "./names.js";
import { absolute, groupBy } from "./together.js";

/** Such disks also ignore how an accented letter is encoded. */
const fold = (path: string): string => path.normalize("NFD").toUpperCase().toLowerCase();

/** For a path that a run removed, finds the path that it wrote which is the same entry on the host. */
export function respellingFinder(root: string, written: string[]): (removed: string) => string | undefined {
  let alike: Map<string, string[]> | undefined;
  const listings = new Map<string, Set<string>>();
  const isListed = (path: string): boolean => {
    const names = listings.get(dirname(path)) ?? new Set(listNames(join(root, dirname(path))));
    listings.set(dirname(path), names);
    return names.has(basename(path));
  };
  return (removed) => {
    alike ??= groupBy(written, fold);
    return alike
      .get(fold(removed))
      ?.find((path) => dirname(path) === dirname(removed) && statsIn(root, path) && !isListed(path));
  };
}

/** Gives an entry the name that it has on one side of a change. It can be repeated. */
export function respell(change: Change, side: Side): void {
  if (change.oldName === undefined || !statsIn(change.root, change.path)) return;
  const folder = dirname(absolute(change));
  const wanted = side === "after" ? basename(change.path) : change.oldName;
  const names = listNames(folder);
  const current = names.includes(wanted) ? undefined : names.find((name) => fold(name) === fold(wanted));
  if (current !== undefined) renameSync(onDisk(join(folder, current)), onDisk(join(folder, wanted)));
}
