// Queries on the tables that are divided by space. None of them can reach another space's rows.
import {
  type DeleteQueryBuilder,
  type DeleteResult,
  type Insertable,
  type SelectQueryBuilder,
  sql,
  type UpdateQueryBuilder,
  type UpdateResult,
} from "kysely";
import type { CoordinationTables, Database, MeterTables, SwarmTables } from "../store/index.js";
import type { Space } from "./space.js";

type Table = keyof CoordinationTables | keyof MeterTables | keyof SwarmTables;
/** The values that some of a row's columns have. */
type Columns<T extends Table> = Partial<Database[T]>;

function matching({ scope }: Space, match: object) {
  const tests = Object.entries({ ...match, scope }).map(([column, value]) =>
    value === null ? sql`${sql.ref(column)} is null` : sql`${sql.ref(column)} = ${value}`,
  );
  return sql<boolean>`${sql.join(tests, sql` and `)}`;
}

export function selectIn<T extends Table>(space: Space, table: T, match: Columns<T> = {}) {
  const query = space.store.selectFrom(table) as SelectQueryBuilder<Database, T, object>;
  return query.where(matching(space, match));
}

export function updateIn<T extends Table>(space: Space, table: T, match: Columns<T>) {
  const query = space.store.updateTable(table) as UpdateQueryBuilder<Database, T, T, UpdateResult>;
  return query.where(matching(space, match));
}

export function deleteIn<T extends Table>(space: Space, table: T, match: Columns<T> = {}) {
  const query = space.store.deleteFrom(table) as DeleteQueryBuilder<Database, T, DeleteResult>;
  return query.where(matching(space, match));
}

export type NewRow<T extends Table> = Insertable<Omit<Database[T], "scope">>;

export const insertIn = <T extends Table>({ store, scope }: Space, table: T, row: NewRow<T>) =>
  store.insertInto(table).values({ ...row, scope } as never);

/** Adds a row, or changes the one that has this primary key. */
export function upsertIn<T extends Table>(space: Space, table: T, key: Columns<T>, values: Columns<T>) {
  const columns = ["scope", ...Object.keys(key)] as never[];
  return insertIn(space, table, { ...key, ...values } as NewRow<T>).onConflict((conflict) =>
    conflict.columns(columns).doUpdateSet(values as never),
  );
}
