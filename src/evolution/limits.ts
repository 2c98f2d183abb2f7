export const EVOLUTION_LIMITS = {
  /** One proposal. */
  files: 1000,
  megabytes: 20,
  /** Prompt templates or context entries. */
  rules: 5,
  newExamples: 3,
  reasonCharacters: 1000,
  /** One skill. */
  examples: 20,
  snapshots: 10,
  /** One project. */
  waiting: 100,
  listed: 200,
  /** The most receipts that one judgement reads. */
  receipts: 10_000,
};

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;
/** How long after it is applied a change can be rolled back automatically. */
export const WATCHED_DAYS = 14;
