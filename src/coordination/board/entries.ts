import { isAbsolute, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { redact, redactNames } from "../../audit/index.js";
import { CordonError } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { slashedRelative } from "../../policy/index.js";
import { exclusively, record, type Space, timeIn } from "../space.js";
import { eraseAfterCommit, forgetFinishedChanges } from "./erasure.js";

export const MAIN_BOARD = "swarm-blackboard.md";
export const MAX_TTL_SECONDS = 315_360_000;
const MAX_ENTRIES = 50_000;
const MAX_TOTAL_MB = 256;
const NEVER = "9999-12-31T23:59:59.999Z";
const FIRST_POLL_MS = 5;
const LONGEST_POLL_MS = 100;

export interface Entry {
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

export function entryRow(scope: string, board: string, entry: Entry) {
  const text = stringifyJson(entry);
  const expires =
    entry.ttl === null ? NEVER : new Date(Date.parse(entry.timestamp) + entry.ttl * 1000).toISOString();
  return { scope, board, key: entry.key, expires_at: expires, bytes: Buffer.byteLength(text), entry: text };
}

const liveEntries = (space: Space, board: OnBoard) =>
  space.store
    .selectFrom("board_entries")
    .where("scope", "=", space.scope)
    .where("board", "=", boardOf(space, board))
    .where("expires_at", ">=", timeIn(space));

export async function readEntry(space: Space, input: OnBoard & { key: string }): Promise<Entry | null> {
  const row = await liveEntries(space, input).select("entry").where("key", "=", input.key).executeTakeFirst();
  return row ? parseJson(row.entry) : null;
}

export async function listKeys(space: Space, board: OnBoard): Promise<string[]> {
  return (await liveEntries(space, board).select("key").execute()).map(({ key }) => key).sort();
}

export async function listEntries(space: Space, board: OnBoard): Promise<Entry[]> {
  const rows = await liveEntries(space, board).select(["key", "entry"]).execute();
  return rows.sort((a, b) => (a.key < b.key ? -1 : 1)).map((row) => parseJson(row.entry));
}

/** Holds the boards for a change, and first clears out what has expired. */
export function changingBoards<T>(outer: Space, work: (space: Space) => Promise<T>): Promise<T> {
  return exclusively(outer, "board", async (space) => {
    const expired = await space.store
      .deleteFrom("board_entries")
      .where("scope", "=", space.scope)
      .where("expires_at", "<", timeIn(space))
      .returning(["board", "key"])
      .execute();
    for (const { board, key } of expired) await forgetFinishedChanges(space, board, key);
    if (expired.length > 0) await record(space, "ttl_cleanup", { expired_entries: expired.length });
    return work(space);
  });
}

/** Throws if the boards have grown too large, which undoes the change that made them so. */
export async function checkRoom({ store, scope }: Space): Promise<void> {
  const size = await store
    .selectFrom("board_entries")
    .select(({ fn }) => [fn.countAll().as("entries"), fn.sum("bytes").as("bytes")])
    .where("scope", "=", scope)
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
export async function putEntry(space: Space, board: string, entry: Entry): Promise<void> {
  const row = entryRow(space.scope, board, entry);
  await space.store
    .insertInto("board_entries")
    .values(row)
    .onConflict((conflict) =>
      conflict
        .columns(["scope", "board", "key"])
        .doUpdateSet({ expires_at: row.expires_at, bytes: row.bytes, entry: row.entry }),
    )
    .execute();
  await checkRoom(space);
  const { key, source_agent: agent_id, committed_from } = entry;
  // Nothing can be taken out of the log again, so it never gets the value.
  await record(space, "blackboard_write", { key, agent_id, committed_from, bytes: row.bytes });
}

export async function removeEntry(space: Space, board: string, key: string, agent: string): Promise<boolean> {
  const { numDeletedRows } = await space.store
    .deleteFrom("board_entries")
    .where("scope", "=", space.scope)
    .where("board", "=", board)
    .where("key", "=", key)
    .executeTakeFirstOrThrow();
  // Also with no entry: one that expired or was never committed can have left copies.
  await forgetFinishedChanges(space, board, key);
  eraseAfterCommit(space, key);
  if (numDeletedRows > 0) await record(space, "blackboard_delete", { key, agent_id: agent });
  return numDeletedRows > 0;
}

export function writeEntry(
  outer: Space,
  input: OnBoard & { key: string; value: unknown; agent: string; ttl?: number },
): Promise<Entry> {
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
): Promise<Entry | null> {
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
