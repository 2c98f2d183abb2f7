// Layers that could not be read when their run ended are kept, and read when the person applies the run.
import { readFileSync, renameSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { CordonError, isDiskFull, messageOf, toCordonError } from "../errors.js";
import { writeDurably } from "./durable.js";
import { type Journal, saveJournal } from "./journal.js";
import { readLayer } from "./read-layer.js";
import { type EndedRun, recordChanges } from "./record.js";

const fileIn = (folder: string): string => join(folder, "layers.bin");

function unreadable({ folder, layers }: EndedRun, cause: unknown, fix: string): CordonError {
  const where = layers.map((layer) => layer.folder).join(" and ");
  const message = `The run's changes were not applied. ${messageOf(cause).slice(0, 200)} What it wrote is kept in ${where}.`;
  return new CordonError(toCordonError(cause).code, message, {
    fix,
    details: { run: basename(folder) },
    cause,
  });
}

/** Moves the layers out of the way of the sandbox's clean-up, and gives the error to report. */
export function keepLayers(ended: EndedRun, cause: unknown): CordonError {
  const { folder, project } = ended;
  const layers = ended.layers.map((layer) => ({ ...layer, folder: `${layer.folder}-kept` }));
  const run = { ...ended, layers };
  writeDurably(fileIn(folder), serialize(run));
  saveJournal(folder, { format: 2, project, changes: [], unread: true }, () => {
    for (const layer of ended.layers) renameSync(layer.folder, `${layer.folder}-kept`);
  });
  const first = isDiskFull(cause) ? `Free space for ${ended.home}, then: ` : "";
  return unreadable(run, cause, `${first}cordon apply ${basename(folder)}`);
}

export const loadKeptRun = (folder: string): EndedRun => deserialize(readFileSync(fileIn(folder)));

/** Reads them with no limit on the number of changes. */
export function recordKeptRun(run: EndedRun): Journal {
  let journal: Journal;
  try {
    ({ journal } = recordChanges(run, new Map(run.layers.map((layer) => [layer, readLayer(layer)]))));
  } catch (cause) {
    throw unreadable(run, cause, "Copy what you need from there.");
  }
  if (journal.changes.length === 0) saveJournal(run.folder, journal);
  for (const path of [fileIn(run.folder), ...run.layers.map(({ folder }) => folder)])
    rmSync(path, { recursive: true, force: true });
  return journal;
}
