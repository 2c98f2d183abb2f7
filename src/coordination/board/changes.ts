// Propose, validate, commit: a change applies only to the entry that its author saw.

import { CordonError } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { insertIn, selectIn, updateIn } from "../rows.js";
import { record, type Space, timeIn } from "../space.js";
import {
  boardOf,
  changingBoards,
  entryHash,
  MAIN_BOARD,
  type OnBoard,
  putEntry,
  readEntry,
  removeEntry,
} from "./entries.js";

/** @limit Open blackboard changes in one environment */
const MAX_OPEN_CHANGES = 1000;
/** The statuses of a change that can still be committed or aborted. */
export const OPEN = ["pending", "validated"];

export interface StagedChange {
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

export function changeRow(change: StagedChange) {
  const { change_id, status, key, board = MAIN_BOARD } = change;
  return { change_id, status, board, key, change: stringifyJson(change) };
}

export const openChanges = (space: Space, match: { board?: string; change_id?: string } = {}) =>
  selectIn(space, "board_changes", match).where("status", "in", OPEN);

async function openChange(space: Space, id: string): Promise<StagedChange> {
  const rows = await selectIn(space, "board_changes", { change_id: id }).selectAll().execute();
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

async function advance(space: Space, change: StagedChange, status: StagedChange["status"]): Promise<void> {
  await updateIn(space, "board_changes", { change_id: change.change_id, status: change.status })
    .set({ status, change: stringifyJson({ ...change, status, [`${status}_at`]: timeIn(space) }) })
    .execute();
}

async function baseOf(space: Space, { key, board }: Pick<StagedChange, "key" | "board">) {
  const entry = await readEntry(space, { key, path: board });
  return { entry, hash: entry && entryHash(entry) };
}

async function staleness(space: Space, change: StagedChange) {
  const { entry, hash } = await baseOf(space, change);
  if (hash === change.base_hash) return undefined;
  const { key, change_id } = change;
  const message = `CONFLICT: ${key} has changed since ${change_id} was proposed.`;
  return { conflict: true, change_id, key, message, current_value: entry } as const;
}

export function proposeChange(
  outer: Space,
  input: OnBoard & { id: string; key: string; value: unknown; agent: string; ttl?: number },
) {
  const { id, key, value, agent, ttl = null } = input;
  return changingBoards(outer, async (space) => {
    if (await selectIn(space, "board_changes", { change_id: id }).select("status").executeTakeFirst()) {
      throw new CordonError("ALREADY_EXISTS", `The change id ${id} has been used.`, {
        fix: "Choose a new id.",
      });
    }
    if ((await openChanges(space).select("status").execute()).length >= MAX_OPEN_CHANGES) {
      throw new CordonError("LIMIT_EXCEEDED", `${MAX_OPEN_CHANGES} changes are already open.`, {
        fix: "Commit or abort some of those in `cordon blackboard list-pending`.",
      });
    }
    const named = boardOf(space, input);
    const board = named === MAIN_BOARD ? undefined : named;
    const { hash } = await baseOf(space, { key, board });
    const change: StagedChange = {
      ...{ change_id: id, operation: "write", key, value, source_agent: agent, ttl },
      ...{ proposed_at: timeIn(space), status: "pending", base_hash: hash, board },
    };
    await insertIn(space, "board_changes", changeRow(change)).execute();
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
    const rivals = await selectIn(space, "board_changes", { status: "pending", key, board })
      .select("change_id")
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
    const entry = { key, value, source_agent, timestamp: timeIn(space), ttl, committed_from: id };
    if (operation === "delete") await removeEntry(space, board, key, source_agent);
    else await putEntry(space, board, entry);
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
  const rows = await openChanges(space, { board: boardOf(space, board) })
    .select("change")
    .execute();
  return rows
    .map((row) => {
      const { change_id, key, operation, source_agent, status, proposed_at }: StagedChange = parseJson(
        row.change,
      );
      return { change_id, key, operation, source_agent, status, proposed_at };
    })
    .sort((a, b) => (a.proposed_at + a.change_id < b.proposed_at + b.change_id ? -1 : 1));
}
