import type { Kysely } from "kysely";
import { type AuditTables, addAuditActor, createAuditTables } from "./audit.js";
import { addAllowanceOrigin, type ConsentTables, createConsentTables } from "./consent.js";
import {
  addHandoffDigest,
  addReservationExpiry,
  type CoordinationTables,
  createCoordinationTables,
} from "./coordination.js";
import { createEvolutionTables, type EvolutionTables } from "./evolution.js";
import { createMeterTables, type MeterTables } from "./meter.js";
import { createReceiptTables, type ReceiptTables } from "./receipts.js";
import { createRejectionTables, type RejectionTables } from "./rejections.js";
import { createRetentionTables, type RetentionTables } from "./retention.js";
import { createScanTables, type ScanTables } from "./scan.js";
import { createSecretTables, type SecretTables } from "./secrets.js";
import { createSupplyTables, type SupplyTables } from "./supply.js";
import { createSwarmTables, type SwarmTables } from "./swarm.js";
import { createWorkerTables, type WorkerTables } from "./workers.js";

export type Database = AuditTables &
  ConsentTables &
  ReceiptTables &
  RetentionTables &
  RejectionTables &
  ScanTables &
  SecretTables &
  SupplyTables &
  CoordinationTables &
  MeterTables &
  SwarmTables &
  EvolutionTables &
  WorkerTables;

/** A transaction is a `Store` too. */
export type Store = Kysely<Database>;

export interface Migration {
  isShared: boolean;
  apply(store: Store): Promise<void>;
}

/** For tables that stay on each machine. They are reached through `services.store`, and are always in SQLite. */
const local = (apply: Migration["apply"]): Migration => ({ isShared: false, apply });
/**
 * For tables that machines share. They are reached through `services.shared`, which may be PostgreSQL, so use
 * only `text`, `integer` and `real` columns, and only SQL that both databases take.
 */
const shared = (apply: Migration["apply"]): Migration => ({ isShared: true, apply });

/**
 * SQLite has all of these and PostgreSQL the shared ones. A store's format version is how many it has had.
 * Append only: never edit or reorder.
 */
export const MIGRATIONS: readonly Migration[] = [
  // One a line, oldest first.
  shared(createAuditTables),
  local(createConsentTables),
  local(createScanTables),
  local(createSupplyTables),
  shared(createCoordinationTables),
  shared(addReservationExpiry),
  shared(addHandoffDigest),
  shared(createSwarmTables),
  local(createEvolutionTables),
  local(createReceiptTables),
  shared(createWorkerTables),
  local(createSecretTables),
  shared(createRetentionTables),
  local(createRejectionTables),
  local(addAllowanceOrigin),
  shared(addAuditActor),
  shared(createMeterTables),
];
