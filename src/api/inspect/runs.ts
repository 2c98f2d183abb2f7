// Past and present runs and their changes to files, pieced together from the audit log, the kept receipts and the journals.
import { type AuditEntry, entriesOfRuns, redact, searchAudit } from "../../audit/index.js";
import { connectionKey } from "../../egress/index.js";
import { CordonError, shellWord } from "../../errors.js";
import { keptReceipt, type Receipt, RUN_ID, runFolder, type Services } from "../../run/index.js";
import {
  type Change,
  describeChanges,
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

export interface FileDiff {
  /** Each line starts with a space, `+`, `-` or `\`. */
  hunks: { oldStart: number; newStart: number; lines: string[] }[];
  unshown?: Unshown;
  /** The file has changed since, and this is from the redacted copy. */
  redacted?: boolean;
  /** In octal, when the run changed it. */
  mode?: { before: string; after: string };
}

function runChanges(services: Services, id: string) {
  const folder = runFolder(services, id);
  if (!hasJournal(folder)) return undefined;
  const { project, changes } = loadJournal(folder);
  const listed = new Set(describeChanges(changes, project).map(({ path }) => path));
  const described = changes.flatMap((change) =>
    describeChanges([change], project)
      .filter(({ path }) => listed.has(path))
      .map((file) => ({ ...file, id: change.id, status: change.status })),
  );
  // Those that wait for a person come first.
  described.sort((a, b) => Number(b.status === "held") - Number(a.status === "held"));
  return {
    project,
    changes: described.slice(0, MAX_LISTED_CHANGES),
    total: described.length,
    canUndo: changes.some(isApplied),
    canRedo: changes.some(({ status }) => status === "undone"),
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

/** A run's first entry is one of these. */
const OPENINGS = ["execution_started", "execution_refused", "execution_failed"];

/** The details that `run-log.ts` writes. The log may have cut oversized ones, so any can be missing. */
type Logged = Partial<
  Pick<Receipt, "ok" | "exitCode" | "usage" | "sandbox"> & {
    tool: string;
    input: string;
    command: string[];
    digest: string;
    project: string;
    permissions: string[];
    changeCount: number;
    denials: Omit<Receipt["denials"][number], "fix">[];
    code: string;
    message: string;
  }
>;

function loggedIn(entries: AuditEntry[]): Logged {
  const own = entries.filter(({ event }) => event.startsWith("execution_"));
  return Object.assign({}, ...own.map(({ details }) => details));
}

/** The log has an entry for the first connection to a target, and more for the repeats. */
function connectionsIn(entries: AuditEntry[]): Receipt["connections"] {
  const merged = new Map<string, Receipt["connections"][number]>();
  for (const { details } of entries.filter(({ event }) => event.startsWith("connection_"))) {
    const one = details as Receipt["connections"][number];
    const key = connectionKey(one);
    const earlier = merged.get(key);
    merged.set(key, { ...earlier, ...one, count: (earlier?.count ?? 0) + one.count });
  }
  return [...merged.values()];
}

function summarise(id: string, { time, skill }: AuditEntry, entries: AuditEntry[]) {
  const has = (name: string) => entries.some(({ event }) => event === name);
  const { tool, command, ok, usage, changeCount = 0, denials = [], code, message = "" } = loggedIn(entries);
  // `started` means that no end is on record: it is running, or its host was killed.
  const ending: "started" | "ok" | "failed" =
    has("execution_failed") || ok === false ? "failed" : ok ? "ok" : "started";
  return {
    ...{ id, time, skill, changeCount },
    // A run that was refused has no action on record.
    action: tool ?? command?.map(shellWord).join(" "),
    status: has("execution_refused") ? ("refused" as const) : ending,
    problem: code === undefined ? undefined : { code, message },
    wallMs: usage?.wallMs,
    denialCount: denials.length,
    triedCredentials: has("credential_attempt"),
    undone:
      entries.findLast(
        ({ event, details }) =>
          /^changes_(un|re)done$/.test(event) && Array.isArray(details.changes) && details.changes.length > 0,
      )?.event === "changes_undone",
  };
}

/** The newest runs first. As with the log itself, a page may be short although `next` is set. */
export async function listRuns(
  { shared }: Services,
  search: { skill?: string; text?: string; before?: number; limit: number },
) {
  const pages = await Promise.all(OPENINGS.map((event) => searchAudit(shared, { ...search, event })));
  // Below the point where any of the searches stopped, the list would have gaps.
  const floor = Math.max(...pages.map(({ next = 0 }) => next));
  const found = pages.flatMap(({ entries }) => entries).filter(({ seq }) => seq >= floor);
  const openings = found.sort((a, b) => b.seq - a.seq).slice(0, search.limit);
  const all = await entriesOfRuns(
    shared,
    openings.flatMap(({ runId }) => runId ?? []),
  );
  const entries = openings.flatMap((opening) => {
    const own = all.filter(({ runId }) => runId === opening.runId);
    const isFirst = own.find(({ event }) => OPENINGS.includes(event))?.seq === opening.seq;
    return isFirst && opening.runId ? summarise(opening.runId, opening, own) : [];
  });
  const next = found.length > openings.length ? openings.at(-1)?.seq : floor || undefined;
  return { entries, next, first: pages[0]?.first ?? 1, last: pages[0]?.last ?? 0 };
}

export async function showRun(services: Services, id: string) {
  const entries = RUN_ID.test(id) ? await entriesOfRuns(services.shared, [id]) : [];
  const opening = entries.find(({ event }) => OPENINGS.includes(event));
  if (opening === undefined) {
    throw new CordonError("NOT_FOUND", `The audit log has no run ${id}. It may have expired.`, {
      fix: "Choose one from the list of runs.",
    });
  }
  return {
    ...summarise(id, opening, entries),
    logged: loggedIn(entries),
    asked: entries.flatMap(({ event, details }) =>
      event === "host_answered"
        ? ({
            target: details.target,
            permission: details.permission,
            answer: details.answer,
          } as NonNullable<Receipt["asked"]>[number])
        : [],
    ),
    // Absent when it has expired, or when another machine made the run.
    kept: await keptReceipt(services, id),
    connections: connectionsIn(entries),
    files: runChanges(services, id),
  };
}
