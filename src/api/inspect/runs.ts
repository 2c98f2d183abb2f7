// Past and present runs, pieced together from the audit log, the kept receipts and the journals.

import { type AuditEntry, entriesOfRuns, searchAudit } from "../../audit/index.js";
import { connectionKey } from "../../egress/index.js";
import { CordonError, shellWord } from "../../errors.js";
import { type KeptReceipt, keptReceipt, type Receipt, RUN_ID, type Services } from "../../run/index.js";
import { type RunChanges, runChanges } from "./run-changes.js";

/** A run's first entry is one of these. */
const OPENINGS = ["execution_started", "execution_refused", "execution_failed"];

export interface RunSummary {
  id: string;
  time: string;
  skill: string | null;
  /** A tool's name or a command. A run that was refused has none on record. */
  action?: string;
  /** `started` means that no end is on record: it is running, or its host was killed. */
  status: "started" | "ok" | "failed" | "refused";
  /** Why it was refused, or could not run. */
  problem?: { code: string; message: string };
  wallMs?: number;
  changeCount: number;
  denialCount: number;
  triedCredentials: boolean;
  undone: boolean;
}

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

export interface RunDetails extends RunSummary {
  logged: Logged;
  /** Absent when it has expired, or when another machine made the run. */
  kept?: KeptReceipt;
  connections: Receipt["connections"];
  /** The answers that a person gave about new hosts. */
  asked: NonNullable<Receipt["asked"]>;
  files?: RunChanges;
}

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

function summarise(id: string, { time, skill }: AuditEntry, entries: AuditEntry[]): RunSummary {
  const has = (name: string) => entries.some(({ event }) => event === name);
  const { tool, command, ok, usage, changeCount = 0, denials = [], code, message = "" } = loggedIn(entries);
  const ending = has("execution_failed") || ok === false ? "failed" : ok ? "ok" : "started";
  return {
    ...{ id, time, skill, changeCount },
    action: tool ?? command?.map(shellWord).join(" "),
    status: has("execution_refused") ? "refused" : ending,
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

export async function showRun(services: Services, id: string): Promise<RunDetails> {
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
          } as RunDetails["asked"][number])
        : [],
    ),
    kept: await keptReceipt(services, id),
    connections: connectionsIn(entries),
    files: runChanges(services, id),
  };
}
