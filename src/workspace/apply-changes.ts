// The step that every workspace ends in, overlay or copy: record the changes, hold some back, apply the rest.
import { mkdirSync, renameSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type ErrorReport, toCordonError } from "../errors.js";
import type { Blocked } from "./check.js";
import { compareLayer } from "./collect.js";
import { flushAll } from "./durable.js";
import { type Change, type Journal, readSummary, savedCopy, saveJournal } from "./journal.js";
import type { Layer } from "./layers.js";
import { onDisk, shownName } from "./names.js";
import { type LayerEntry, MAX_CHANGES, readLayer } from "./read-layer.js";
import { type EndedRun, recordChanges } from "./record.js";
import {
  acceptCommands,
  describeChanges,
  type FileChange,
  type Fix,
  listUnseen,
  shortfallOf,
  skippedEditsError,
  unseenBy,
} from "./report.js";
import { setDate } from "./steps.js";
import { transact, withFolders } from "./transaction.js";

export interface ChangeReport {
  /** Applied, or waiting for `cordon apply` when `applied` is false. */
  changes: FileChange[];
  applied: boolean;
  held: FileChange[];
  /** The command that applies each of the first held changes. */
  fixes: Fix[];
  /** The absolute paths of the hidden files without which the run went wrong. */
  unseen?: string[];
  /** Why something that was to be applied was not. */
  shortfall?: ErrorReport;
  /** Writes to the skill's own folder, relative to it. */
  discarded: FileChange[];
  /** A file stopped exactly at the size limit, so it was cut short. */
  cutShort: boolean;
  /** What is kept in the run's folder. */
  storedBytes: number;
  warnings: string[];
}

export const NO_CHANGES: ChangeReport = {
  changes: [],
  applied: false,
  held: [],
  fixes: [],
  discarded: [],
  cutShort: false,
  storedBytes: 0,
  warnings: [],
};

export interface ApplyChangesOptions extends EndedRun {
  /** The folders that the sandbox made for these, inside the skill, are no writes of the skill's. */
  mountPoints: string[];
  outputFolder?: string;
  fileLimitBytes: number;
  apply: boolean;
}

function setAside(layer: Layer, { startedNs, mountPoints, outputFolder }: ApplyChangesOptions): FileChange[] {
  const root = layer.mount.path;
  const entries = readLayer(layer, MAX_CHANGES);
  const differences = compareLayer(layer, entries, startedNs).differences.flatMap((change) => {
    const isWritten =
      !change.dated &&
      !change.changedAs &&
      !(change.before?.type === "folder" && change.after?.type === "folder");
    return isWritten ? { ...change, root } : [];
  });
  const files = new Map(
    differences.flatMap(({ path, after }) => (after?.type === "file" ? [[shownName(path), path]] : [])),
  );
  return describeChanges(differences, root)
    .filter(({ path, kind }) => kind !== "added" || !mountPoints.includes(join(root, path)))
    .map((change) => {
      const path = files.get(change.path);
      if (outputFolder === undefined || path === undefined) return change;
      mkdirSync(onDisk(dirname(join(outputFolder, path))), { recursive: true });
      renameSync(onDisk(join(layer.folder, path)), onDisk(join(outputFolder, path)));
      return { ...change, keptAt: join(outputFolder, change.path) };
    });
}

/** Notes in the journal which changes stand in the way of the others. */
function markBlocked(folder: string, journal: Journal, blocked: (Blocked & { id?: number })[]): void {
  const reasons = new Map(blocked.map(({ id, reason }) => [id, reason]));
  for (const change of journal.changes)
    if (reasons.has(change.id)) Object.assign(change, { status: "held", reason: reasons.get(change.id) });
  if (blocked.length > 0) saveJournal(folder, journal);
}

function recordAndApply(options: ApplyChangesOptions, read: Map<Layer, LayerEntry[]>): ChangeReport {
  const { folder, project, fileLimitBytes } = options;
  const { journal, warnings, skippedEdits } = recordChanges(options, read);
  const cutShort = journal.changes.some(
    ({ after }) => after?.type === "file" && after.size === fileLimitBytes,
  );
  // A stash that is held back while its files are reverted would lose work, so nothing at all is applied.
  const applies = options.apply && !cutShort && skippedEdits.length === 0;
  const pending = journal.changes.filter(({ status }) => status === "pending");
  if (applies && journal.changes.length === 0)
    for (const date of journal.folderDates ?? []) setDate(date, date.after);

  let failure: ErrorReport | undefined;
  let blocked = pending.flatMap((change): Blocked[] =>
    change.touched ? [{ ...change, reason: "conflict" }] : [],
  );
  try {
    if (applies) blocked = transact(options, journal, { changes: pending, to: "after", fresh: true });
    markBlocked(folder, journal, blocked);
  } catch (error) {
    failure = toCordonError(error).toJSON();
  }

  const having = (...statuses: Change["status"][]) =>
    journal.changes.filter(({ status }) => statuses.includes(status));
  flushAll(having("pending", "held").map((change) => savedCopy(folder, change, "after")));
  const held = describeChanges([...having("held"), ...blocked.filter((one) => !("id" in one))], project);
  const run = basename(folder);
  const skipped = skippedEdits.length > 0 ? skippedEditsError(run, skippedEdits, project) : undefined;
  if (skipped && !options.apply)
    warnings.push(`Git could not see your uncommitted edits to ${listUnseen(skippedEdits, project)}.`);
  return {
    ...NO_CHANGES,
    changes: describeChanges(having("pending", "applied"), project),
    applied: applies && blocked.length === 0 && !failure,
    held,
    fixes: acceptCommands(run, journal, held),
    shortfall: applies ? (failure ?? shortfallOf(run, journal, held)) : options.apply ? skipped : undefined,
    unseen: [...new Set([...skippedEdits, ...unseenBy(journal.changes)])],
    cutShort,
    storedBytes: journal.changes.length > 0 ? readSummary(folder).bytes : 0,
    warnings,
  };
}

export async function applyLayers(options: ApplyChangesOptions): Promise<ChangeReport> {
  const layersThat = (changes: string): Layer[] =>
    options.layers.filter(({ mount }) => mount.changes === changes);
  const read = new Map(layersThat("apply").map((layer) => [layer, readLayer(layer, MAX_CHANGES)]));
  const discarded = layersThat("report").flatMap((layer) => setAside(layer, options));
  const roots = [...read].flatMap(([{ mount }, entries]) => (entries.length > 0 ? mount.path : []));
  if (roots.length === 0) return { ...NO_CHANGES, applied: options.apply, discarded };
  return { ...(await withFolders(options.home, roots, () => recordAndApply(options, read))), discarded };
}
