import { lstatSync, mkdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { applyChanges } from "./apply.js";
import { collectDifferences } from "./collect.js";
import { findHolds } from "./holds.js";
import { type Change, type Journal, savedCopy, saveJournal } from "./journal.js";
import type { Layer } from "./layers.js";
import type { Protection } from "./protection/index.js";
import { describeChanges, type FileChange } from "./report.js";
import { keepVersions } from "./versions.js";

export interface Settlement {
  /** Applied, or waiting for `cordon apply` when `applied` is false. */
  changes: FileChange[];
  applied: boolean;
  held: FileChange[];
  /** Writes to the skill's own folder, relative to it. */
  discarded: FileChange[];
  /** A file stopped exactly at the size limit, so it was cut short. */
  cutShort: boolean;
  warnings: string[];
}

export const NOTHING_TO_SETTLE: Settlement = {
  changes: [],
  applied: false,
  held: [],
  discarded: [],
  cutShort: false,
  warnings: [],
};

function leftOutWarning({ leftOut = [] }: Layer): string[] {
  if (leftOut.length === 0) return [];
  const others = leftOut.length > 1 ? ` and ${leftOut.length - 1} more` : "";
  return [
    `The run could not see ${JSON.stringify(leftOut[0])}${others}: a name that is not UTF-8 is not copied.`,
  ];
}

function keptAside(change: FileChange, layer: Layer, outputFolder: string | undefined): FileChange {
  if (outputFolder === undefined) return change;
  const keptAt = join(outputFolder, change.path);
  mkdirSync(dirname(keptAt), { recursive: true });
  renameSync(join(layer.folder, change.path), keptAt);
  return { ...change, keptAt };
}

/** The step that every workspace ends in, overlay or copy: record the changes, hold some back, apply the rest. */
export function settle(options: {
  folder: string;
  project: string;
  layers: Layer[];
  startedNs: bigint;
  /** The folders that the sandbox made for these, inside the skill, are no writes of the skill's. */
  mountPoints: string[];
  protection: Protection;
  outputFolder?: string;
  fileLimitBytes: number;
  apply: boolean;
}): Settlement {
  const { folder, project, layers, startedNs } = options;
  const journal: Journal = { format: 1, project, changes: [] };
  let cutShort = false;

  for (const layer of layers.filter(({ mount }) => mount.changes === "apply")) {
    const root = layer.mount.path;
    const differences = collectDifferences(layer, startedNs);
    const holds = findHolds(layer, differences, options.protection);
    for (const { path, before, after } of differences) {
      const reason = holds.get(path);
      const status = reason ? "held" : "pending";
      const change: Change = { id: journal.changes.length, root, path, before, after, status, reason };
      journal.changes.push(change);
      if (after?.type !== "file") continue;
      const { size } = lstatSync(join(layer.folder, path));
      cutShort ||= size === options.fileLimitBytes;
      renameSync(join(layer.folder, path), savedCopy(folder, change, "after"));
    }
  }

  keepVersions(folder, journal);
  const applied = options.apply && !cutShort;
  const pending = journal.changes.filter(({ status }) => status === "pending");
  if (applied && pending.length > 0) applyChanges(folder, journal, pending);
  else if (journal.changes.length > 0) saveJournal(folder, journal);

  const discarded = layers
    .filter(({ mount }) => mount.changes === "report")
    .flatMap((layer) => {
      const root = layer.mount.path;
      const differences = collectDifferences(layer, startedNs).map((change) => ({ ...change, root }));
      const files = new Set(differences.flatMap(({ path, after }) => (after?.type === "file" ? path : [])));
      return describeChanges(differences, root)
        .filter(({ path, kind }) => kind !== "added" || !options.mountPoints.includes(join(root, path)))
        .map((change) => (files.has(change.path) ? keptAside(change, layer, options.outputFolder) : change));
    });
  const withStatus = (held: boolean): Change[] =>
    journal.changes.filter(({ status }) => (status === "held") === held);
  return {
    changes: describeChanges(withStatus(false), project),
    applied,
    held: describeChanges(withStatus(true), project),
    discarded,
    cutShort,
    warnings: layers.flatMap(leftOutWarning),
  };
}
