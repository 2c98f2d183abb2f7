// A note of where the log ends, kept outside the store. It outlasts a store that is emptied, deleted or put back
// to an older copy, none of which the chain alone would show.
import { hash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../config/index.js";
import { flushStore, type Store } from "../store/index.js";
import { chainStart, type Link } from "./chain.js";

/** The marker follows the log this closely, so that a busy log does not write a file for each entry. */
const DELAY_MS = 250;

interface Marker {
  file: string;
  /** The newest entry that this process has committed, until it is written down. */
  latest?: Link;
  timer?: NodeJS.Timeout;
  writing: Promise<void>;
}

const markers = new WeakMap<Store, Marker>();

/**
 * From now on, marks the end of this store's log in `home`. A shared store is told apart by its name.
 * @stores audit-end Where the audit log ended. Delete it after restoring a backup.
 */
export function markEndIn(store: Store, home: string, sharedName?: string): void {
  const suffix = sharedName === undefined ? "" : `-${hash("sha256", sharedName).slice(0, 16)}`;
  markers.set(store, { file: join(home, `audit-end${suffix}`), writing: Promise.resolve() });
}

export function readMarkedEnd(store: Store): (Link & { file: string }) | undefined {
  const { file } = markers.get(store) ?? {};
  if (file === undefined || !existsSync(file)) return undefined;
  // A power cut can leave the file empty, which says nothing about the log.
  const [, seq, hash] = /^(\d+) (\w+)/.exec(readFileSync(file, "utf8")) ?? [];
  return hash === undefined ? undefined : { seq: Number(seq), hash, file };
}

/** Whether the log has this entry, or pruned it. */
export async function holdsEntry(store: Store, { seq, hash }: Link): Promise<boolean> {
  const row = await store.selectFrom("audit_log").select("hash").where("seq", "=", seq).executeTakeFirst();
  if (row) return row.hash === hash;
  const start = await chainStart(store);
  return start.seq === seq ? start.hash === hash : start.seq > seq;
}

export function noteCommitted(store: Store, end: Link): void {
  const marker = markers.get(store);
  if (marker === undefined) return;
  marker.latest = end;
  marker.timer ??= setTimeout(() => writeEndMarker(store), DELAY_MS).unref();
}

/** Call this before closing the store. A marker that the log no longer holds is evidence, and stays as it is. */
export async function writeEndMarker(store: Store): Promise<void> {
  const marker = markers.get(store);
  if (marker === undefined) return;
  const { file, latest, timer } = marker;
  clearTimeout(timer);
  marker.timer = marker.latest = undefined;
  async function advanceTo(end: Link): Promise<void> {
    // A power cut must not leave the marker ahead of the log.
    await flushStore(store);
    const marked = readMarkedEnd(store);
    if (marked && (marked.seq >= end.seq || !(await holdsEntry(store, marked)))) return;
    replaceFile(file, `${end.seq} ${end.hash}\n`, 0o600);
  }
  // The entries are committed, so a marker that cannot be written fails no call. The next entry tries again.
  if (latest) marker.writing = marker.writing.then(() => advanceTo(latest)).catch(() => {});
  await marker.writing;
}
