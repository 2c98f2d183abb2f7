// The entries of a blackboard: reading, writing, and removing them so that no copy of the value stays.

import { hash } from "node:crypto";
import { isAbsolute, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { abridge, jsonEscape, redact, redactNames } from "../../audit/index.js";
import { CordonError, shellWord } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { slashedRelative } from "../../policy/index.js";
import { isRecord } from "../../skill/index.js";
import { afterCommit, eraseDeleted, holdsText, type Page, type PageQuery } from "../../store/index.js";
import { deleteIn, selectIn, updateIn, upsertIn } from "../rows.js";
import { exclusively, record, type Space, timeIn } from "../space.js";

export const MAIN_BOARD = "swarm-blackboard.md";
/** @limit A blackboard entry's TTL */
export const MAX_TTL_SECONDS = 315_360_000;
/** @limit Blackboard entries in one environment */
const MAX_ENTRIES = 50_000;
/** @limit Those entries together */
const MAX_TOTAL_MB = 256;
const NEVER = "9999-12-31T23:59:59.999Z";
const FIRST_POLL_MS = 5;
const LONGEST_POLL_MS = 100;
const SHOWN_CHARACTERS = 8192;

export interface BoardEntry {
  key: string;
  value: unknown;
  source_agent: string;
  timestamp: string;
  ttl: number | null;
  committed_from?: string;
}

/** `path` names a board other than the main one. */
export type OnBoard = { path?: string };

export function boardOf({ project }: Space, { path = MAIN_BOARD }: OnBoard): string {
  const inside = slashedRelative(project, resolve(project, path));
  if (inside !== "" && !/^\.\.(\/|$)/.test(inside) && !isAbsolute(inside)) return inside;
  throw new CordonError("BAD_INPUT", `${path} is not a file inside the project.`, {
    fix: `Give --path a name inside ${project}, or leave it out.`,
  });
}

/** The value is redacted under its key, so that the value of `api_key` is seen to be a secret. */
export const redactEntry = <T extends { key: string; value?: unknown }>(item: T): T => ({
  ...redactNames({ ...item, value: null }),
  value: Object.values(redact({ [item.key]: item.value }) as object)[0],
});

export function entryRow(board: string, entry: BoardEntry) {
  const text = stringifyJson(entry);
  const expires =
    entry.ttl === null ? NEVER : new Date(Date.parse(entry.timestamp) + entry.ttl * 1000).toISOString();
  return { board, key: entry.key, expires_at: expires, bytes: Buffer.byteLength(text), entry: text };
}

const liveEntries = (space: Space, board: OnBoard) =>
  selectIn(space, "board_entries", { board: boardOf(space, board) }).where("expires_at", ">=", timeIn(space));

export async function readEntry(space: Space, input: OnBoard & { key: string }): Promise<BoardEntry | null> {
  const row = await liveEntries(space, input).select("entry").where("key", "=", input.key).executeTakeFirst();
  return row ? parseJson(row.entry) : null;
}

export async function listKeys(space: Space, board: OnBoard): Promise<string[]> {
  return (await liveEntries(space, board).select("key").execute()).map(({ key }) => key).sort();
}

export async function listEntries(space: Space, board: OnBoard): Promise<BoardEntry[]> {
  const rows = await liveEntries(space, board).select(["key", "entry"]).execute();
  return rows.sort((a, b) => (a.key < b.key ? -1 : 1)).map((row) => parseJson(row.entry));
}

/** Holds the boards for a change, and first clears out what has expired. */
export function changingBoards<T>(outer: Space, work: (space: Space) => Promise<T>): Promise<T> {
  return exclusively(outer, "board", async (space) => {
    const expired = await deleteIn(space, "board_entries")
      .where("expires_at", "<", timeIn(space))
      .returning(["board", "key"])
      .execute();
    for (const { board, key } of expired) await forgetFinishedChanges(space, board, key);
    if (expired.length > 0) await record(space, "ttl_cleanup", { expired_entries: expired.length });
    return work(space);
  });
}

/** Throws if the boards have grown too large, which undoes the change that made them so. */
export async function checkRoom(space: Space): Promise<void> {
  const size = await selectIn(space, "board_entries")
    .select(({ fn }) => [fn.countAll().as("entries"), fn.sum("bytes").as("bytes")])
    .executeTakeFirstOrThrow();
  if (Number(size.entries) <= MAX_ENTRIES && Number(size.bytes) <= MAX_TOTAL_MB * 2 ** 20) return;
  throw new CordonError(
    "LIMIT_EXCEEDED",
    `The blackboard holds at most ${MAX_ENTRIES} entries and ${MAX_TOTAL_MB} MB.`,
    {
      fix: "Delete entries that are no longer needed, and write new ones with --ttl.",
    },
  );
}

/** For use within `changingBoards`, as is `removeEntry`. */
export async function putEntry(space: Space, board: string, entry: BoardEntry): Promise<void> {
  const row = entryRow(board, entry);
  await upsertIn(space, "board_entries", { board, key: entry.key }, row).execute();
  await checkRoom(space);
  const { key, source_agent: agent_id, committed_from } = entry;
  // Nothing can be taken out of the log again, so it never gets the value.
  await record(space, "blackboard_write", { key, agent_id, committed_from, bytes: row.bytes });
}

export async function removeEntry(space: Space, board: string, key: string, agent: string): Promise<boolean> {
  const { numDeletedRows } = await deleteIn(space, "board_entries", { board, key }).executeTakeFirstOrThrow();
  // Also with no entry: one that expired or was never committed can have left copies.
  await forgetFinishedChanges(space, board, key);
  eraseAfterCommit(space, key);
  if (numDeletedRows > 0) await record(space, "blackboard_delete", { key, agent_id: agent });
  return numDeletedRows > 0;
}

export function writeEntry(
  outer: Space,
  input: OnBoard & { key: string; value: unknown; agent: string; ttl?: number },
): Promise<BoardEntry> {
  const { key, value, agent, ttl = null } = input;
  return changingBoards(outer, async (space) => {
    const entry = { key, value, source_agent: agent, timestamp: timeIn(space), ttl };
    await putEntry(space, boardOf(space, input), entry);
    return entry;
  });
}

export function deleteEntry(outer: Space, input: OnBoard & { key: string; agent: string }) {
  return changingBoards(outer, async (space) => ({
    deleted: await removeEntry(space, boardOf(space, input), input.key, input.agent),
    key: input.key,
  }));
}

/** The entry as soon as it exists, or null after `timeout` seconds. It polls, since the writer may be anywhere. */
export async function waitForEntry(
  space: Space,
  input: OnBoard & { key: string; timeout: number },
): Promise<BoardEntry | null> {
  const deadline = performance.now() + input.timeout * 1000;
  for (let pause = FIRST_POLL_MS; !space.signal?.aborted; pause = Math.min(pause * 2, LONGEST_POLL_MS)) {
    const entry = await readEntry(space, input);
    const left = deadline - performance.now();
    if (entry || left <= 0) return entry;
    await sleep(Math.min(pause, left));
  }
  throw new CordonError("CANCELLED", `The wait for ${input.key} was cancelled.`, {
    fix: "Wait for it again.",
  });
}

/** A finished change keeps its id, author and times. An open one is still its author's to commit or abort. */
async function forgetFinishedChanges(space: Space, board: string, key: string): Promise<void> {
  const finished = selectIn(space, "board_changes", { key, board }).where("status", "in", [
    "committed",
    "aborted",
  ]);
  for (const { change_id, status, change } of await finished.selectAll().execute()) {
    const emptied = stringifyJson({ ...parseJson<object>(change), value: null });
    await updateIn(space, "board_changes", { change_id, status }).set({ change: emptied }).execute();
  }
}

/** PostgreSQL's files are its server's to clean. */
function eraseAfterCommit({ store, isShared }: Space, key: string): void {
  if (isShared) return;
  afterCommit(store, "erase", async (whole) => {
    if (await eraseDeleted(whole)) return;
    throw new CordonError(
      "CONFLICT",
      `${key} is deleted, but another program is reading the store, so its write-ahead log still has a copy.`,
      { fix: `Close that program, then run: cordon blackboard delete ${shellWord(key)}` },
    );
  });
}

/** JSON as Python writes it with sorted keys, so that a change staged by Network-AI still finds its base. */
function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join(", ")}]`;
  if (isRecord(value)) {
    return `{${Object.keys(value)
      .sort()
      .map((key) => `${canonical(key)}: ${canonical(value[key])}`)
      .join(", ")}}`;
  }
  return stringifyJson(value).replace(/[^ -~]/g, jsonEscape);
}

export const entryHash = (entry: BoardEntry): string => hash("sha256", canonical(entry)).slice(0, 16);

/** A page of all boards' entries. `board` is absent for the main one. Entries are shortened and redacted, and only keys are searched. */
export async function browseBoards(
  space: Space,
  { text, offset, limit }: PageQuery,
): Promise<Page<BoardEntry & { board?: string; expiresAt?: string }>> {
  const live = selectIn(space, "board_entries")
    .where("expires_at", ">=", timeIn(space))
    .$if(text !== "", (query) => query.where(holdsText(sql.ref("key"), text)));
  const { total } = await live.select(({ fn }) => fn.countAll().as("total")).executeTakeFirstOrThrow();
  const inOrder = live.select(["board", "entry", "expires_at"]).orderBy("board").orderBy("key");
  const items = (await inOrder.limit(limit).offset(offset).execute()).map((row) => {
    const entry: BoardEntry = parseJson(row.entry);
    const board = row.board === MAIN_BOARD ? undefined : row.board;
    const expiresAt = row.expires_at === NEVER ? undefined : row.expires_at;
    return { ...redactEntry({ ...entry, board, value: abridge(entry.value, SHOWN_CHARACTERS) }), expiresAt };
  });
  return { items, total: Number(total) };
}

/** The whole of one value, with its secrets redacted. */
export async function showEntry(space: Space, key: string, board = MAIN_BOARD): Promise<{ value: unknown }> {
  const row = await selectIn(space, "board_entries", { board, key })
    .select("entry")
    .where("expires_at", ">=", timeIn(space))
    .executeTakeFirst();
  if (row) return { value: redactEntry(parseJson<BoardEntry>(row.entry)).value };
  throw new CordonError("NOT_FOUND", "The blackboard has no such entry. It may have expired.", {
    fix: "cordon blackboard list",
  });
}
