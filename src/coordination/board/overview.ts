// Every board of a space, a page at a time, for someone who watches them.

import { sql } from "kysely";
import { abridge } from "../../audit/index.js";
import { parseJson } from "../../json.js";
import { holdsText, type Page, type PageQuery } from "../../store/index.js";
import { type Space, timeIn } from "../space.js";
import { type Entry, MAIN_BOARD, redactEntry } from "./entries.js";

const SHOWN_CHARACTERS = 8192;

/** `board` is absent for the main one. Entries are shortened and redacted, and only keys are searched. */
export async function browseBoards(
  space: Space,
  { text, offset, limit }: PageQuery,
): Promise<Page<Entry & { board?: string }>> {
  const live = space.store
    .selectFrom("board_entries")
    .where("scope", "=", space.scope)
    .where("expires_at", ">=", timeIn(space))
    .$if(text !== "", (query) => query.where(holdsText(sql.ref("key"), text)));
  const { total } = await live.select(({ fn }) => fn.countAll().as("total")).executeTakeFirstOrThrow();
  const inOrder = live.select(["board", "entry"]).orderBy("board").orderBy("key");
  const items = (await inOrder.limit(limit).offset(offset).execute()).map((row) => {
    const entry: Entry = parseJson(row.entry);
    const board = row.board === MAIN_BOARD ? undefined : row.board;
    return redactEntry({ ...entry, board, value: abridge(entry.value, SHOWN_CHARACTERS) });
  });
  return { items, total: Number(total) };
}
