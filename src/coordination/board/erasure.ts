// What has to go with an entry, so that its value leaves the store.
import { CordonError, shellWord } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { afterCommit, eraseDeleted } from "../../store/index.js";
import type { Space } from "../space.js";

/** A finished change keeps its id, author and times. An open one is still its author's to commit or abort. */
export async function forgetFinishedChanges(
  { store, scope }: Space,
  board: string,
  key: string,
): Promise<void> {
  const finished = await store
    .selectFrom("board_changes")
    .select(["change_id", "status", "change"])
    .where("scope", "=", scope)
    .where("status", "in", ["committed", "aborted"])
    .where("key", "=", key)
    .where("board", "=", board)
    .execute();
  for (const { change_id, status, change } of finished) {
    await store
      .updateTable("board_changes")
      .set({ change: stringifyJson({ ...parseJson<object>(change), value: null }) })
      .where("scope", "=", scope)
      .where("change_id", "=", change_id)
      .where("status", "=", status)
      .execute();
  }
}

/** PostgreSQL's files are its server's to clean. */
export function eraseAfterCommit({ store, isShared }: Space, key: string): void {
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
