// What a run did to files, as its journal has it now, and the lines that it changed in each.
import { redact } from "../../audit/index.js";
import { CordonError } from "../../errors.js";
import { runFolder, type Services } from "../../run/index.js";
import {
  type Change,
  describeChanges,
  type FileChange,
  hasJournal,
  isApplied,
  loadJournal,
  readVersion,
  type Unshown,
} from "../../workspace/index.js";
import { recordedFolder } from "../changes.js";

const MAX_LISTED_CHANGES = 200;
const MAX_DIFF_EDITS = 2000;
const MAX_DIFF_LINES = 3000;

export interface RunChanges {
  project: string;
  /** Those that wait for a person come first. */
  changes: (FileChange & Pick<Change, "id" | "status">)[];
  total: number;
  canUndo: boolean;
  canRedo: boolean;
}

export interface FileDiff {
  /** Each line starts with a space, `+`, `-` or `\`. */
  hunks: { oldStart: number; newStart: number; lines: string[] }[];
  unshown?: Unshown;
  /** The file has changed since, and this is from the redacted copy. */
  redacted?: boolean;
  /** In octal, when the run changed it. */
  mode?: { before: string; after: string };
}

export function runChanges(services: Services, id: string): RunChanges | undefined {
  const folder = runFolder(services, id);
  if (!hasJournal(folder)) return undefined;
  const { project, changes } = loadJournal(folder);
  const listed = new Set(describeChanges(changes, project).map(({ path }) => path));
  const described = changes.flatMap((change) =>
    describeChanges([change], project)
      .filter(({ path }) => listed.has(path))
      .map((file) => ({ ...file, id: change.id, status: change.status })),
  );
  described.sort((a, b) => Number(b.status === "held") - Number(a.status === "held"));
  const canUndo = changes.some(isApplied);
  const canRedo = changes.some(({ status }) => status === "undone");
  return {
    project,
    changes: described.slice(0, MAX_LISTED_CHANGES),
    total: described.length,
    canUndo,
    canRedo,
  };
}

function modeChange({ before, after }: Change): FileDiff["mode"] {
  if (before?.type !== "file" || after?.type !== "file" || before.mode === after.mode) return undefined;
  return { before: before.mode.toString(8), after: after.mode.toString(8) };
}

export async function fileDiff(services: Services, id: string, changeId: number): Promise<FileDiff> {
  const folder = recordedFolder(services, id);
  const change = loadJournal(folder).changes.find((one) => one.id === changeId);
  if (change === undefined) {
    throw new CordonError("NOT_FOUND", `Run ${id} has no change ${changeId}.`, {
      fix: "Open the run again.",
    });
  }
  const mode = modeChange(change);
  const [before, after] = [readVersion(folder, change, "before"), readVersion(folder, change, "after")];
  if ("unshown" in after) return { hunks: [], mode, ...after };
  if ("unshown" in before) return { hunks: [], mode, ...before };

  const { structuredPatch } = await import("diff");
  const { redacted } = after;
  // Redacted on one side only, every secret would look like a changed line.
  const old = redacted ? redact(before.text) : before.text;
  const options = { context: 3, maxEditLength: MAX_DIFF_EDITS };
  const hunks = structuredPatch("", "", old, after.text, "", "", options)?.hunks;
  const fits = hunks && hunks.reduce((sum, { lines }) => sum + lines.length, 0) <= MAX_DIFF_LINES;
  return fits ? { hunks, mode, redacted } : { hunks: [], mode, unshown: "too large" };
}
