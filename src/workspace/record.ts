// Turns a run's layers into its journal: what differs, what is held back, and what belongs together.

import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { isProtectedName, isWithin, pathMatcher } from "../policy/index.js";
import { copyContent, tryLink } from "./attributes.js";
import type { Comparison, Difference } from "./collect.js";
import { findWholes, guardFingerprint, type Whole } from "./guards.js";
import { type Change, type HoldReason, type Journal, savedCopy, saveJournal } from "./journal.js";
import type { Layer } from "./layers.js";
import { onDisk, shownName } from "./names.js";
import { findProtected, type Protection } from "./protection/index.js";
import { compareUnmasked, findSkippedEdits } from "./protection/unseen.js";
import type { LayerEntry } from "./read-layer.js";
import { editedMoves, groupBy, holdTogether, joinGroups, movesAndLinks } from "./together.js";
import { keepVersions } from "./versions.js";

/** Decides which of a layer's differences wait for the person, by path. */
export function findHolds(
  layer: Layer,
  differences: Difference[],
  protection: Protection,
): Map<string, HoldReason> {
  const guarded = findProtected(layer, differences, protection);

  const holds = new Map<string, HoldReason>();
  const keptWhole = new Set<string>();
  for (const difference of differences) {
    const reason = guarded.get(difference.path);
    if (reason) holds.set(difference.path, reason);
    if (reason === "protected" && difference.removedWith) keptWhole.add(difference.removedWith);
  }
  for (const { path, removedWith } of differences) {
    // A folder that holds something protected cannot be moved or removed, and nothing goes in below a held entry.
    const inherited = removedWith && keptWhole.has(removedWith) ? "protected" : holds.get(dirname(path));
    if (inherited && !holds.has(path)) holds.set(path, inherited);
  }

  // A new folder that would hold nothing but held entries waits with them, so that no empty shell appears.
  const needed = new Set<string>();
  const waiting = new Map<string, HoldReason>();
  for (const { path, before, after } of differences.toReversed()) {
    const shellOf =
      before === null && after?.type === "folder" && !needed.has(path) ? waiting.get(path) : undefined;
    const reason = holds.get(path) ?? shellOf;
    if (reason === undefined) needed.add(dirname(path));
    else {
      holds.set(path, reason);
      waiting.set(dirname(path), reason);
    }
  }
  return holds;
}

/** A run that has ended. It is plain data, since another process may be the one to read it. */
export interface EndedRun {
  /** Cordon's own folder, and the run's. */
  home: string;
  folder: string;
  project: string;
  layers: Layer[];
  /** On the file system's clock. */
  startedNs: bigint;
  protection: Protection;
  command?: string[];
  /** The live run that started it. */
  parent?: string;
}

const isOnlyDate = ({ dated, oldName }: Difference): boolean => dated === true && oldName === undefined;

/** Why some differences wait for a person, and which are not worth recording. */
function judge({ protection }: EndedRun, layer: Layer, { differences, refreshed }: Comparison) {
  const root = layer.mount.path;
  const holds = findHolds(
    layer,
    [...differences.filter((one) => !isOnlyDate(one)), ...refreshed],
    protection,
  );
  const isDenied = pathMatcher(protection.globs);
  const protectedPaths = [...protection.paths, ...layer.mount.hidden.map((path) => join(root, path))];
  const isProtected = (path: string): boolean =>
    isProtectedName(root, path, "file") ||
    isDenied(join(root, path)) ||
    protectedPaths.some((other) => isWithin(join(root, path), other));

  for (const { path, before, after } of differences) {
    const isUnseen = layer.mount.hidden.some((hidden) => isWithin(`/${path}`, `/${hidden}`));
    if (isUnseen && before !== null && holds.has(path)) holds.set(path, "hidden");
    // A hard link to a protected file is another way to write to it, and a link's target is checked as text.
    const isAlias = after?.type === "file" && after.twin !== undefined && isProtected(after.twin);
    if ((isAlias || (after?.type === "link" && shownName(path) !== path)) && !holds.has(path))
      holds.set(path, "link");
  }
  // A protected file that was written with what it already held is not worth a question.
  return { holds, counts: (one: Difference) => !(isOnlyDate(one) && isProtected(one.path)) };
}

function listed(paths: string[]): string {
  return `${JSON.stringify(shownName(paths[0] ?? ""))}${paths.length > 1 ? ` and ${paths.length - 1} more` : ""}`;
}

/** The journal is saved, and the new versions are beside it, unless it has no changes. */
export function recordChanges(
  run: EndedRun,
  read: Map<Layer, LayerEntry[]>,
): { journal: Journal; warnings: string[]; skippedEdits: string[] } {
  const { folder, project, startedNs } = run;
  const changes: Change[] = [];
  const folderDates: Journal["folderDates"] = [];
  const contents = new Map<Change, string>();
  const wholes = new Map<Whole, Change[]>();
  const removals: Change[][] = [];
  const warnings: string[] = [];
  const skippedEdits: string[] = [];

  for (const [written, entries] of read) {
    const { layer, comparison, kept } = compareUnmasked(written, entries, startedNs, run.protection.git);
    const root = layer.mount.path;
    if (run.protection.git)
      skippedEdits.push(...findSkippedEdits(layer, comparison, run.command ?? [], run.protection.git));
    const found = findWholes(layer, comparison.differences, startedNs);
    const { holds, counts } = judge(run, layer, comparison);
    const differences = found.differences.filter(counts);
    const changeOf = new Map<Difference, Change>();
    for (const difference of differences) {
      const { path, before, after, touched, dated, oldName, changedAs } = difference;
      const reason = holds.get(path);
      const change: Change = {
        ...{ id: changes.length, root, path, before, after, status: reason ? "held" : "pending", reason },
        ...{ touched: touched || undefined, dated, oldName },
      };
      changes.push(change);
      changeOf.set(difference, change);
      if (after?.type === "file" && !dated) contents.set(change, join(layer.folder, changedAs ?? path));
    }
    const changesOf = (members: Difference[]): Change[] =>
      members.flatMap((member) => changeOf.get(member) ?? []);
    for (const whole of found.wholes) wholes.set(whole, changesOf(whole.members));
    for (const members of groupBy(differences, ({ removedWith }) => removedWith).values())
      if (members.length > 1) removals.push(changesOf(members));
    for (const date of comparison.folderDates) folderDates.push({ root, ...date });

    const special = entries.flatMap((entry) => (entry.type === "gone" && entry.special ? entry.path : []));
    if (special.length > 0) warnings.push(`A socket or a FIFO is not carried over: ${listed(special)}.`);
    if (kept.length > 0)
      warnings.push(`A file that the run could not see stays in its folder: ${listed(kept)}.`);
    if (comparison.narrowed.length > 0)
      warnings.push(
        `A run cannot make a file set-id, or writable by everyone: ${listed(comparison.narrowed)}.`,
      );
  }

  const edited = editedMoves(changes, (change) => contents.get(change) ?? "");
  joinGroups([...wholes.values(), ...removals, ...movesAndLinks(changes), ...edited]);
  holdTogether(changes);
  const guards = [...wholes].flatMap(([{ kind, root, path }, members]) => {
    const group = members[0]?.group;
    return group === undefined
      ? []
      : { kind, root, path, group, fingerprint: guardFingerprint({ kind, root, path }, members) };
  });

  const journal: Journal = { format: 2, project, changes, folderDates, guards };
  if (changes.length > 0) {
    // The layers stay whole until the journal is saved, so that they can be read again if that fails.
    saveJournal(folder, journal, () => {
      for (const [change, file] of contents) {
        const saved = savedCopy(folder, change, "after");
        rmSync(saved, { force: true });
        if (!tryLink(file, saved)) copyContent(file, saved);
      }
    });
    for (const file of contents.values()) rmSync(onDisk(file), { force: true });
    keepVersions(folder, journal);
  }
  return { journal, warnings, skippedEdits };
}
