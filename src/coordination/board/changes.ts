// Propose, validate, commit: a change applies only to the entry that its author saw.

import { CordonError } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { record, type Space, timeIn } from "../space.js";
import {
  boardOf,
  changingBoards,
  MAIN_BOARD,
  type OnBoard,
  putEntry,
  readEntry,
  removeEntry,
} from "./entries.js";
import { entryHash } from "./entry-hash.js";

const MAX_OPEN_CHANGES = 1000;
export const OPEN = ["pending", "validated"];

export interface Change {
  change_id: string;
  operation: "write" | "delete";
  key: string;
  value?: unknown;
  source_agent: string;
  ttl: number | null;
  proposed_at: string;
  status: "pending" | "validated" | "committed" | "aborted";
  base_hash: string | null;
  /** Absent for the main board. */
  board?: string;
}

export function changeRow(scope: string, change: Change) {
  const { change_id, status, key, board = MAIN_BOARD } = change;
  return { scope, change_id, status, board, key, change: stringifyJson(change) };
}

const changesIn = ({ store, scope }: Space) => store.selectFrom("board_changes").where("scope", "=", scope);

async function openChange(space: Space, id: string): Promise<Change> {
  const rows = await changesIn(space).select(["status", "change"]).where("change_id", "=", id).execute();
  const open = rows.find(({ status }) => OPEN.includes(status));
  if (open) return parseJson(open.change);
  throw new CordonError(
    "NOT_FOUND",
    `The change ${id} ${rows[0] ? `is already ${rows[0].status}` : "was never proposed"}.`,
    {
      fix: "List the open ones with: cordon blackboard list-pending",
    },
  );
}

async function advance(space: Space, change: Change, status: Change["status"]): Promise<void> {
  await space.store
    .updateTable("board_changes")
    .set({ status, change: stringifyJson({ ...change, status, [`${status}_at`]: timeIn(space) }) })
    .where("scope", "=", space.scope)
    .where("change_id", "=", change.change_id)
    .where("status", "=", change.status)
    .execute();
}

async function baseOf(space: Space, { key, board }: Pick<Change, "key" | "board">) {
  const entry = await readEntry(space, { key, path: board });
  return { entry, hash: entry && entryHash(entry) };
}

async function staleness(space: Space, change: Change) {
  const { entry, hash } = await baseOf(space, change);
  if (hash === change.base_hash) return undefined;
  const message = `CONFLICT: ${change.key} has changed since ${change.change_id} was proposed.`;
  return {
    conflict: true,
    change_id: change.change_id,
    key: change.key,
    message,
    current_value: entry,
  } as const;
}

export function propose(
  outer: Space,
  input: OnBoard & { id: string; key: string; value: unknown; agent: string; ttl?: number },
) {
  const { id, key, value, agent, ttl = null } = input;
  return changingBoards(outer, async (space) => {
    if (await changesIn(space).select("status").where("change_id", "=", id).executeTakeFirst()) {
      throw new CordonError("ALREADY_EXISTS", `The change id ${id} has been used.`, {
        fix: "Choose a new id.",
      });
    }
    if (
      (await changesIn(space).select("status").where("status", "in", OPEN).execute()).length >=
      MAX_OPEN_CHANGES
    ) {
      throw new CordonError("LIMIT_EXCEEDED", `${MAX_OPEN_CHANGES} changes are already open.`, {
        fix: "Commit or abort some of those in `cordon blackboard list-pending`.",
      });
    }
    const named = boardOf(space, input);
    const board = named === MAIN_BOARD ? undefined : named;
    const { hash } = await baseOf(space, { key, board });
    const change: Change = {
      ...{ change_id: id, operation: "write", key, value, source_agent: agent, ttl },
      ...{ proposed_at: timeIn(space), status: "pending", base_hash: hash, board },
    };
    await space.store.insertInto("board_changes").values(changeRow(space.scope, change)).execute();
    await record(space, "blackboard_propose", { change_id: id, key, agent_id: agent });
    return { success: true, change_id: id, key, status: "proposed", base_hash: hash };
  });
}

export function validateChange(outer: Space, { id }: { id: string }) {
  return changingBoards(outer, async (space) => {
    const change = await openChange(space, id);
    const { key, board = MAIN_BOARD } = change;
    const stale = await staleness(space, change);
    if (stale) return { valid: false, ...stale } as const;
    const rivals = await changesIn(space)
      .select("change_id")
      .where("status", "=", "pending")
      .where("key", "=", key)
      .where("board", "=", board)
      .where("change_id", "!=", id)
      .execute();
    if (rivals.length > 0) {
      const message = `CONFLICT: ${key} is also the target of ${rivals.map((rival) => rival.change_id).join(", ")}.`;
      return { valid: false, conflict: true, change_id: id, key, message } as const;
    }
    await advance(space, change, "validated");
    return { valid: true, change_id: id, key, status: "validated" } as const;
  });
}

export function commitChange(outer: Space, { id }: { id: string }) {
  return changingBoards(outer, async (space) => {
    const change = await openChange(space, id);
    const { key, value = null, source_agent, ttl, operation, board = MAIN_BOARD } = change;
    if (change.status !== "validated") {
      throw new CordonError("CONFLICT", `The change ${id} has not been validated.`, {
        fix: `cordon blackboard validate ${id}`,
      });
    }
    const stale = await staleness(space, change);
    if (stale) return { committed: false, ...stale } as const;
    await advance(space, change, "committed");
    if (operation === "delete") await removeEntry(space, board, key, source_agent);
    else
      await putEntry(space, board, {
        key,
        value,
        source_agent,
        timestamp: timeIn(space),
        ttl,
        committed_from: id,
      });
    return { committed: true, change_id: id, key, operation } as const;
  });
}

export function abortChange(outer: Space, { id, agent }: { id: string; agent: string }) {
  return changingBoards(outer, async (space) => {
    const change = await openChange(space, id);
    await advance(space, { ...change, value: null }, "aborted");
    await record(space, "blackboard_abort", { change_id: id, key: change.key, agent_id: agent });
    return { aborted: true, change_id: id, key: change.key };
  });
}

export async function listPending(space: Space, board: OnBoard) {
  const rows = await changesIn(space)
    .select("change")
    .where("status", "in", OPEN)
    .where("board", "=", boardOf(space, board))
    .execute();
  return rows
    .map((row) => {
      const { change_id, key, operation, source_agent, status, proposed_at }: Change = parseJson(row.change);
      return { change_id, key, operation, source_agent, status, proposed_at };
    })
    .sort((a, b) => (a.proposed_at + a.change_id < b.proposed_at + b.change_id ? -1 : 1));
}
