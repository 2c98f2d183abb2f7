// Searching and paging, in SQL that SQLite and PostgreSQL both take.
import { type Expression, type RawBuilder, sql } from "kysely";

/** A part of a list whose length is known. */
export interface Page<T> {
  items: T[];
  total: number;
}

export interface PageQuery {
  /** Text that an item must hold, in either case. */
  text: string;
  offset: number;
  limit: number;
}

/** `%` and `_` in `text` mean themselves. SQLite folds the case of ASCII letters only. */
export function holdsText(column: Expression<unknown>, text: string): RawBuilder<boolean> {
  return sql<boolean>`lower(${column}) like lower(${`%${text.replace(/[!%_]/g, "!$&")}%`}) escape '!'`;
}
