// Past and present runs, pieced together from the audit log, the kept receipts and the journals.
import { type AuditEntry, entriesOfRuns, searchAudit } from "../../audit/index.js";
import { modelSpending } from "../../coordination/index.js";
import { connectionKey } from "../../egress/index.js";
import { CordonError, orUndefined, shellWord } from "../../errors.js";
import { keptReceipt, type Receipt, RUN_ID, runFolder, type Services, servingRun } from "../../run/index.js";
import { hasJournal, liveProgress, readSummary } from "../../workspace/index.js";
import { runChanges } from "./changes.js";

/** @limit Written paths, and held ones, shown for a run that is up */
const MAX_LIVE_PATHS = 50;

/** A run's first entry is one of these. */
export const OPENINGS = ["execution_started", "execution_refused", "execution_failed"];
/** These list what a run changed. A run that stays up has both. */
export const ENDINGS = ["execution_completed", "background_ended"];

/** The details that `run-log.ts` writes. The log may have cut oversized ones, so any can be missing. */
type Logged = Partial<
  Pick<Receipt, "ok" | "exitCode" | "usage" | "sandbox" | "applied" | "changes" | "held" | "joined"> & {
    tool: string;
    input: string;
    command: string[];
    /** The program's name, if this is a run of `cordon agent`. */
    agent: string;
    digest: string;
    project: string;
    permissions: string[];
    changeCount: number;
    denials: Omit<Receipt["denials"][number], "fix">[];
    /** The code of a finished run's error. */
    error: string;
    code: string;
    message: string;
    /** Why a run that stayed up came to its end. */
    reason: string;
  }
>;

export const listed = <T>(value: T[] | undefined): T[] => (Array.isArray(value) ? value : []);

export function loggedIn(entries: AuditEntry[]): Logged {
  const own: Logged[] = entries
    .filter(({ event }) => event.startsWith("execution_") || ENDINGS.includes(event))
    .map(({ details }) => details);
  const denials = own
    .flatMap((one) => listed(one.denials))
    .map((one) => [one.kind + one.target, one] as const);
  // An agent's receipt has no digest, and its first entry does.
  const digest = own.find((one) => one.digest)?.digest;
  return Object.assign({}, ...own, { digest, denials: [...new Map(denials).values()] });
}

/** `permission` is what would allow a connection that was denied. */
type LoggedConnection = Receipt["connections"][number] & { permission?: string };

/** The log has an entry for the first connection to a target, and more for the repeats. */
export function connectionsIn(entries: AuditEntry[]): LoggedConnection[] {
  const merged = new Map<string, LoggedConnection>();
  for (const { event, details } of entries) {
    if (!event.startsWith("connection_") || details.target === undefined) continue;
    const one = details as LoggedConnection;
    const key = connectionKey(one);
    const earlier = merged.get(key);
    merged.set(key, { ...earlier, ...one, count: (earlier?.count ?? 0) + one.count });
  }
  return [...merged.values()];
}

type ChangeState = "applied" | "not applied" | "partly applied" | "undone" | "partly undone" | "dropped";

/** Where a run's changes stand. The journal knows, and once it has expired the log's entries tell. */
function changeStateOf(services: Services, id: string, entries: AuditEntry[], logged: Logged): ChangeState {
  const folder = runFolder(services, id);
  const summary = RUN_ID.test(id) && hasJournal(folder) ? orUndefined(() => readSummary(folder)) : undefined;
  const wasDropped = entries.some(({ event }) => event === "changes_dropped");
  if (summary?.canRedo) return summary.canUndo ? "partly undone" : "undone";
  if (summary?.canUndo) return summary.isWaiting || wasDropped ? "partly applied" : "applied";
  if (summary?.isWaiting) return "not applied";

  const last = entries.findLast(
    ({ event, details }) =>
      /^changes_(applied|undone|redone)$/.test(event) &&
      Number(details.changeCount ?? listed(details.changes as []).length) > 0,
  );
  const isPartial = listed(last?.details.conflicts as []).length > 0;
  if (last?.event === "changes_undone") return isPartial ? "partly undone" : "undone";
  if (last) return isPartial || wasDropped ? "partly applied" : "applied";
  if (logged.applied === false || !logged.changeCount) return wasDropped ? "dropped" : "not applied";
  return listed(logged.held).length > 0 ? "partly applied" : "applied";
}

export type RunSummary = ReturnType<typeof summarise>;

export function summarise(services: Services, id: string, opening: AuditEntry, entries: AuditEntry[]) {
  const { time, skill, agent, task, swarm } = opening;
  const has = (name: string) => entries.some(({ event }) => event === name);
  const logged = loggedIn(entries);
  const { tool, command, ok, usage, code, message = "", project } = logged;
  const changeCount = (logged.changeCount ?? 0) + listed(logged.held).length;
  const isUp = RUN_ID.test(id) && servingRun(services, id)?.running === true;
  // `started` means that no end is on record: it is running, or its host was killed.
  const ending: "started" | "ok" | "failed" =
    has("execution_failed") || ok === false ? "failed" : ok ? "ok" : "started";
  const program = listed(command)[0]?.split("/").at(-1);
  return {
    ...{ id, time, skill, agent, task, swarm, project, changeCount },
    name:
      skill ||
      (logged.agent
        ? `agent:${logged.agent}`
        : program
          ? `${program}, with no skill`
          : "A call with no skill"),
    // A run that was refused has no action on record.
    action: tool ?? (command && listed(command).map(shellWord).join(" ")),
    status: has("execution_refused") ? ("refused" as const) : isUp ? ("running" as const) : ending,
    problem: code === undefined ? undefined : { code, message },
    wallMs: isUp ? undefined : usage?.wallMs,
    denialCount: listed(logged.denials).length,
    triedCredentials: has("credential_attempt"),
    changeState: changeCount > 0 ? changeStateOf(services, id, entries, logged) : undefined,
  };
}

export async function findRun(services: Services, id: string) {
  const entries = RUN_ID.test(id) ? await entriesOfRuns(services.shared, [id]) : [];
  const opening = entries.find(({ event }) => OPENINGS.includes(event));
  if (opening) return { entries, opening };
  throw new CordonError("NOT_FOUND", `The audit log has no run ${id}. It may have expired.`, {
    fix: "Choose one from the list of runs.",
  });
}

/** The addresses of a run that is up, and what it has written so far. */
export function progressOf(services: Services, id: string) {
  const run = servingRun(services, id);
  if (!run?.running) return undefined;
  const { written, held } = liveProgress(services.cordonHome, id, run.project);
  return {
    ports: run.ports,
    written: written.slice(0, MAX_LIVE_PATHS),
    writtenCount: written.length,
    held: held.slice(0, MAX_LIVE_PATHS),
  };
}

/** The latest yes to this content before the run. */
async function approvalOf({ shared }: Services, { seq }: AuditEntry, digest: string | undefined) {
  if (!digest) return undefined;
  const search = { event: "confirmation_response", text: `${digest} "approved":true`, before: seq, limit: 1 };
  const [entry] = (await searchAudit(shared, search)).entries;
  const by = entry?.details.decidedBy as { account?: string; channel?: string } | undefined;
  return entry && { seq: entry.seq, account: by?.account, channel: by?.channel };
}

export async function showRun(services: Services, id: string) {
  const { entries, opening } = await findRun(services, id);
  const logged = loggedIn(entries);
  return {
    ...summarise(services, id, opening, entries),
    logged,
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
    progress: progressOf(services, id),
    ending: logged.reason ?? servingRun(services, id)?.ended?.reason,
    spending: await modelSpending(services.shared, id),
    // Commands with no skill all have one digest, so it does not say which yes was theirs.
    approval: opening.skill || logged.agent ? await approvalOf(services, opening, logged.digest) : undefined,
  };
}
