import type { Store } from "./migrations/list.js";
import { flushStore } from "./sqlite-files.js";

type Transact = <T>(work: (transaction: Store) => Promise<T>) => Promise<T>;

type FollowUp = (store: Store) => unknown;

const followUpsOf = new WeakMap<Store, Map<string, FollowUp>>();
const transactors = new WeakMap<Store, Transact>();
const sharedStores = new WeakMap<Store, Store>();

/**
 * Runs `work` in the caller's transaction if `store` is one, and in a new one otherwise. When a connection to
 * PostgreSQL breaks, `work` is undone and run again, so it must change nothing but the store. With `flush: false`, it
 * does not wait for the commit to reach the disk.
 */
export async function inTransaction<T>(
  store: Store,
  work: (transaction: Store) => Promise<T>,
  { flush = true } = {},
): Promise<T> {
  if (store.isTransaction) return work(store);
  const followUps = new Map<string, FollowUp>();
  const attempt = (transaction: Store): Promise<T> => {
    followUps.clear();
    followUpsOf.set(transaction, followUps);
    return work(transaction);
  };
  const transact = transactors.get(store);
  const result = await (transact ? transact(attempt) : store.transaction().execute(attempt));
  if (flush) await flushStore(store);
  for (const followUp of followUps.values()) await followUp(store);
  return result;
}

/** Runs `work` with a copy of `holder` whose `store` is one transaction. */
export const withTransaction = <S extends { store: Store }, T>(holder: S, work: (holder: S) => Promise<T>) =>
  inTransaction(holder.store, (store) => work({ ...holder, store }));

/** Runs `followUp` with the whole store once this transaction has committed. Of several with one name, the last runs. */
export function afterCommit(transaction: Store, name: string, followUp: FollowUp): void {
  followUpsOf.get(transaction)?.set(name, followUp);
}

export function transactWith(store: Store, transact: Transact): void {
  transactors.set(store, transact);
}

/** Lets `sharedStoreOf` find `shared` from a machine's own store, or from one of its transactions. */
export function pairStores(local: Store, shared: Store): void {
  sharedStores.set(local, shared);
  transactWith(local, (work) =>
    local.transaction().execute((transaction) => {
      sharedStores.set(transaction, shared);
      return work(transaction);
    }),
  );
}

/** Undefined if `store` holds the shared tables itself. */
export const sharedStoreOf = (store: Store): Store | undefined => sharedStores.get(store);
