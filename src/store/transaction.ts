import type { Store } from "./migrations/list.js";

type Transact = <T>(work: (transaction: Store) => Promise<T>) => Promise<T>;

const transactors = new WeakMap<Store, Transact>();
const sharedStores = new WeakMap<Store, Store>();

/**
 * Runs `work` in the caller's transaction if `store` is one, and in a new one otherwise. When a connection to
 * PostgreSQL breaks, `work` is undone and run again, so it must change nothing but the store.
 */
export function inTransaction<T>(store: Store, work: (transaction: Store) => Promise<T>): Promise<T> {
  if (store.isTransaction) return work(store);
  const transact = transactors.get(store);
  return transact ? transact(work) : store.transaction().execute(work);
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
