// A space's part of the audit log, in Network-AI's form.
import { followRun } from "../audit/index.js";
import type { Space } from "./space.js";

/** Imported entries are wrapped, so that a file cannot pass its lines off as things that Cordon did. */
export const IMPORTED_EVENT = "imported_entry";

export type HistoryEntry = {
  timestamp: string;
  action: string;
  details: Record<string, unknown>;
};

export async function* historyOf({ store, scope }: Space): AsyncGenerator<HistoryEntry> {
  for await (const { time, event, details } of followRun(store, scope)) {
    const isWrapped = event === IMPORTED_EVENT && details.details;
    yield isWrapped ? (details as HistoryEntry) : { timestamp: time, action: event, details };
  }
}
