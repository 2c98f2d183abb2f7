// Keeps what the audit log leaves out of a receipt, above all its output, for a person to read later.

import { sql } from "kysely";
import { abridge, redact, valuesToMask } from "../audit/index.js";
import type { Caller } from "../consent/index.js";
import { parseJson, stringifyJson } from "../json.js";
import { inTransaction } from "../store/index.js";
import type { Receipt } from "./receipt.js";
import { type Services, track } from "./services.js";

/** @limit What is kept of each of a run's output, stdout and stderr */
const KEPT_CHARACTERS = 8192;
/** The fixes of the denials, and the warnings. */
const NOTES = { count: 8, characters: 512 };
/** @limit Runs whose output is kept */
const MAX_KEPT_RECEIPTS = 5000;
/** Receipts are written in batches, after their callers have their answers. */
const BATCH = { receipts: 32, waitMs: 100 };

export type KeptReceipt = Pick<Receipt, "output" | "stdout" | "stderr"> & {
  error?: { message: string; fix: string };
  fixes: string[];
  warnings: string[];
};

interface Waiting {
  id: string;
  time: string;
  kept: KeptReceipt;
}

const batches = new WeakMap<Services, { waiting: Waiting[]; writeNow(): void }>();

async function write(services: Services, waiting: Waiting[]): Promise<void> {
  const rows = waiting.map((one) => ({ ...one, text: stringifyJson(redact(one.kept)) }));
  return inTransaction(services.store, async (store) => {
    for (const { id, time, text } of rows)
      await sql`insert or replace into receipts values (${id}, ${time}, ${text})`.execute(store);
    const newest = sql`(select max(rowid) from receipts)`;
    await sql`delete from receipts where rowid <= ${newest} - ${MAX_KEPT_RECEIPTS}`.execute(store);
  });
}

/** Resolves once the batch is written. If it cannot be, the runs still stand in the audit log. */
function startBatch(services: Services, first: Waiting): Promise<void> {
  const signal = services.closing;
  const waiting = [first];
  return new Promise((written) => {
    const timer = setTimeout(writeNow, signal.aborted ? 0 : BATCH.waitMs);
    function writeNow(): void {
      clearTimeout(timer);
      signal.removeEventListener("abort", writeNow);
      batches.delete(services);
      setImmediate(() => write(services, waiting).then(written, () => written()));
    }
    signal.addEventListener("abort", writeNow);
    batches.set(services, { waiting, writeNow });
  });
}

/** Only copies what is to be kept. Redacting and writing it come later, and `close` waits for them. */
export function keepReceipt(services: Services, caller: Caller, receipt: Receipt): Receipt {
  const { id, output, stdout, stderr, error, denials, warnings, permissions } = receipt;
  const values = valuesToMask(permissions.env, caller.env);
  const short = (text: string) => abridge(text, NOTES.characters, values);
  const kept = {
    output: abridge(output, KEPT_CHARACTERS, values),
    stdout: abridge(stdout, KEPT_CHARACTERS, values),
    stderr: abridge(stderr, KEPT_CHARACTERS, values),
    error: error && { message: abridge(error.message, 2 * NOTES.characters, values), fix: short(error.fix) },
    fixes: denials.slice(0, NOTES.count).map(({ fix }) => short(fix)),
    warnings: warnings.slice(0, NOTES.count).map(short),
  };
  const one = { id, time: services.now().toISOString(), kept };
  const batch = batches.get(services);
  if (batch === undefined) track(services, startBatch(services, one));
  else if (batch.waiting.push(one) >= BATCH.receipts) batch.writeNow();
  return receipt;
}

export async function keptReceipt({ store }: Services, id: string): Promise<KeptReceipt | undefined> {
  const row = await store.selectFrom("receipts").select("kept").where("run_id", "=", id).executeTakeFirst();
  return row && parseJson(row.kept);
}

export async function expireReceipts(services: Services, keptMs: number): Promise<void> {
  const before = new Date(Math.max(0, services.now().getTime() - keptMs)).toISOString();
  await services.store.deleteFrom("receipts").where("time", "<", before).execute();
}
