// The record of which skills and hosts each value of a secret was given to.
import { storedValueIds } from "../egress/index.js";
import type { Store, Stores } from "../store/index.js";

export interface Holder {
  /** The skill's folder, or null for hosts that belong to no skill. */
  root: string | null;
  hosts: string[];
  /** The user named it when storing the value, which then wins over an exported variable. */
  isNamed?: boolean;
}

/** One value of a secret. Its text is in a file, or in the user's environment. */
export interface HeldValue {
  id: string;
  holders: Holder[];
}

/** The id of a value that was stored before anything used its name. Only such a value goes to its first user. */
export const FIRST_VALUE = "";

export const isUnclaimed = ({ id, holders }: HeldValue): boolean =>
  id === FIRST_VALUE && holders.length === 0;

export const hostsOf = (holders: Holder[]): string[] => [...new Set(holders.flatMap(({ hosts }) => hosts))];

export async function readHolders(store: Store, name: string, id: string): Promise<Holder[]> {
  const rows = await store
    .selectFrom("secret_holders")
    .selectAll()
    .where("name", "=", name)
    .where("value_id", "=", id)
    .execute();
  return rows.map((row) => ({
    root: row.skill_root,
    hosts: JSON.parse(row.hosts),
    isNamed: row.is_named === 1,
  }));
}

export function readStoredValues({ store, cordonHome }: Stores, name: string): Promise<HeldValue[]> {
  return Promise.all(
    storedValueIds(cordonHome, name).map(async (id) => ({ id, holders: await readHolders(store, name, id) })),
  );
}

/** Replaces a value's holders. Call it in a transaction. */
export async function writeHolders(store: Store, name: string, { id, holders }: HeldValue): Promise<void> {
  await store.deleteFrom("secret_holders").where("name", "=", name).where("value_id", "=", id).execute();
  for (const { root, hosts, isNamed = false } of holders) {
    const holder = { skill_root: root, hosts: JSON.stringify(hosts), is_named: Number(isNamed) };
    await store
      .insertInto("secret_holders")
      .values({ name, value_id: id, ...holder })
      .execute();
  }
}

/** The values stay with their hosts, so that the next skill in the folder neither inherits nor claims them. */
export async function releaseSecrets(store: Store, root: string): Promise<void> {
  await store
    .updateTable("secret_holders")
    .set({ skill_root: null, is_named: 0 })
    .where("skill_root", "=", root)
    .execute();
}

export const describeHolders = (holders: Holder[]): string =>
  [
    ...new Set(
      holders.map(({ root, hosts }) => [root, hosts.join(", ")].filter(Boolean).join(" at ") || "no host"),
    ),
  ].join(" and ");
