// A space, and what all work in one needs: its locks, its clock and its part of the audit log.
import { hash } from "node:crypto";
import { type Actor, appendAudit, type EventName, followRun, redact } from "../audit/index.js";
import type { Settings } from "../config/index.js";
import { stringifyJson } from "../json.js";
import type { GuardLimits } from "../policy/index.js";
import { type Store, withTransaction } from "../store/index.js";
import { upsertIn } from "./rows.js";

/** Imported entries are wrapped, so that a file cannot pass its lines off as things that Cordon did. */
export const IMPORTED_EVENT = "imported_entry";

export type CoordinationSettings = GuardLimits & Pick<Settings, "agentTrust" | "resources">;

/** One project's coordination state in one environment. Nothing is shared between spaces. */
export interface Space {
  /** The store, or the transaction that this space is being used in. */
  store: Store;
  scope: string;
  project: string;
  /** What scopes are made from: the project's id, or without one, its path. */
  projectKey: string;
  /** Whether other machines may use the same store. */
  isShared: boolean;
  cordonHome: string;
  /** Whom the log names for what is done here. */
  actor?: Actor;
  /** The agent that the caller's connection is tied to. */
  tiedAgent?: string;
  now(): Date;
  /** This reads the store, so call it before a transaction begins. */
  settings(): Promise<CoordinationSettings>;
  /** Ends a wait. */
  signal?: AbortSignal;
}

/** Every call asks for the scope, nearly always of the same project. */
let latest: { project: string; scope: string } | undefined;

export function scopeOf(project: string, environment = ""): string {
  if (latest?.project !== project) latest = { project, scope: `p${hash("sha256", project).slice(0, 16)}` };
  return environment ? `${latest.scope}.${environment}` : latest.scope;
}

export const timeIn = (space: Space, offsetMs = 0): string =>
  new Date(space.now().getTime() + offsetMs).toISOString();

export const secondsSince = (space: Space, time: string): number =>
  (space.now().getTime() - Date.parse(time)) / 1000;

/**
 * Runs `work` in a transaction, one caller at a time for each name. To rule out deadlock where rows are
 * locked one by one, take these first, then a task's row, then an agent's, and write the audit log last.
 */
export function exclusively<T>(
  space: Space,
  name: "board" | "context" | "grants",
  work: (space: Space) => Promise<T>,
): Promise<T> {
  return withTransaction(space, async (locked) => {
    await upsertIn(locked, "coordination_locks", { name }, { name }).execute();
    return work(locked);
  });
}

/**
 * A space's audit entries carry its scope as their run id, by which the log is indexed. Where the space names no
 * agent or task, the entry is filed under those in its details, as it is under their skill.
 */
export function record(space: Space, event: EventName, details: object): Promise<void> {
  const named = (field: string) => textOrNothing(Reflect.get(details, field));
  const { agent = named("agent_id") ?? named("from"), task = named("task_id"), swarm } = space.actor ?? {};
  return appendAudit(
    space.store,
    { event, runId: space.scope, skill: named("skill"), actor: { agent, task, swarm }, details },
    space.now(),
  );
}

export const textOrNothing = (value: unknown) => (typeof value === "string" ? value : undefined);

/** @limit A justification, as logged */
const LOGGED_CHARACTERS = 200;

/** The start of a text or value, for the log. Redaction comes first: a secret cut in half is not recognised. */
export function excerpt(value: unknown): string {
  const text = typeof value === "string" ? redact(value) : stringifyJson(redact(value));
  return Array.from(text.slice(0, 2 * LOGGED_CHARACTERS))
    .slice(0, LOGGED_CHARACTERS)
    .join("");
}

/** Looks up a name that a caller chose, which may be `constructor`. */
export const own = <T>(table: Record<string, T>, name: string): T | undefined =>
  Object.hasOwn(table, name) ? table[name] : undefined;

export type HistoryEntry = {
  timestamp: string;
  action: string;
  details: Record<string, unknown>;
};

export async function* spaceHistory({ store, scope }: Space): AsyncGenerator<HistoryEntry> {
  for await (const { time, event, details } of followRun(store, scope)) {
    const isWrapped = event === IMPORTED_EVENT && details.details;
    yield isWrapped ? (details as HistoryEntry) : { timestamp: time, action: event, details };
  }
}

/** The space with its settings read once, so that the guard can be used inside a transaction. */
export async function withSettings(space: Space): Promise<Space> {
  const settings = await space.settings();
  return { ...space, settings: async () => settings };
}
