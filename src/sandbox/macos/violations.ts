// Reads a run's denials from the system log, where the kernel adds the profile's tag to each.
import { execFile } from "node:child_process";
import { SEATBELT_PROGRAMS } from "../platform.js";
import type { Attempt, Outcome } from "../request.js";

const LOG_TIMEOUT_MS = 5_000;
const MAX_LOG_BYTES = 4 * 2 ** 20;
const MAX_VIOLATIONS = 200;
/** Searching the log takes a second or more, so it is searched only when the output speaks of a refusal. */
const REFUSAL = /not permitted|EPERM|sandbox blocked/i;
const KERNEL = 0;

const KINDS: [RegExp, Attempt["action"]][] = [
  [/^file-read/, "read"],
  [/^file-(write|link)/, "write"],
  [/^process-(exec|fork)/, "start"],
  [/^network-(outbound|bind)/, "network"],
];
/** What the system's own libraries try in every process, and do without. */
const NOISE =
  /^\/(dev|System|Library|private\/var\/(db|run))(\/|$)|\/Library\/Preferences\/|\/\.CFUserTextEncoding$/;

function violationIn(line: string, tag: string): Attempt[] {
  let entry: { processID?: unknown; eventMessage?: unknown } | null;
  try {
    entry = JSON.parse(line);
  } catch {
    // The heading, or a line that the limit cut.
    return [];
  }
  const message = entry?.processID === KERNEL ? String(entry.eventMessage).trimEnd() : "";
  if (!message.endsWith(tag)) return [];
  const [, operation = "", target = ""] =
    /\(\d+\) deny\(\d+\) (\S+) ?(.*)/s.exec(message.slice(0, -tag.length).trimEnd()) ?? [];
  const action = KINDS.find(([pattern]) => pattern.test(operation))?.[1];
  return action && !NOISE.test(target) ? [{ action, target }] : [];
}

export const parseViolations = (log: string, tag: string): Attempt[] =>
  log
    .split("\n")
    .flatMap((line) => violationIn(line, tag))
    .slice(0, MAX_VIOLATIONS);

/** Gives none if the log cannot be read, as it cannot by a user who is no administrator. */
export async function loggedViolations(tag: string, outcome: Outcome): Promise<Attempt[]> {
  if (![outcome.stderr, outcome.stdout, outcome.result].some((text) => REFUSAL.test(text))) return [];
  const minutes = Math.ceil(outcome.usage.wallMs / 60_000) + 1;
  const predicate = `processID == ${KERNEL} AND eventMessage CONTAINS "${tag}"`;
  const args = ["show", "--style", "ndjson", "--last", `${minutes}m`, "--predicate", predicate];
  const options = { env: {}, timeout: LOG_TIMEOUT_MS, maxBuffer: MAX_LOG_BYTES };
  return new Promise((resolve) =>
    execFile(SEATBELT_PROGRAMS.log, args, options, (_, log) => resolve(parseViolations(log, tag))),
  );
}
