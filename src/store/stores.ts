import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Store } from "./migrations/list.js";

/** Where Cordon keeps its records, and the clock that dates them. */
export interface Stores {
  cordonHome: string;
  /** This machine's own: approvals, trust and installs. `appendAudit` takes it too, and finds the shared log. */
  store: Store;
  /** Budgets, blackboard, grants, swarm runs and the audit log. It is `store` unless the user chose PostgreSQL. */
  shared: Store;
  /** The address of `shared` when it is PostgreSQL. It may hold a password. */
  sharedUrl?: string;
  now(): Date;
  /** Aborted when Cordon starts to close. */
  closing: AbortSignal;
}

/** The names in one of the folders of Cordon's home, in order. */
export function listFolder({ cordonHome }: Stores, name: string): string[] {
  const folder = join(cordonHome, name);
  return existsSync(folder) ? readdirSync(folder).sort() : [];
}
