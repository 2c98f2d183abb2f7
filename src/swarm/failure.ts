// Why an attempt failed, and whether another is worth making.
import { abridge, redact } from "../audit/index.js";
import { CordonError, type ErrorCode, toCordonError } from "../errors.js";
import type { StepOutcome } from "./step.js";

const READ_CHARACTERS = 100_000;
const MAX_MESSAGE_CHARACTERS = 600;
/** Anything else, such as a refusal or bad input, would only happen again. */
const PASSING: ErrorCode[] = [
  "RUN_FAILED",
  "LIMIT_EXCEEDED",
  "CHECK_FAILED",
  "SOURCE_UNAVAILABLE",
  "SYSTEM_ERROR",
];

/** A server could not be reached, or turned the call away for now. */
export const isOutage = ({ code }: { code: ErrorCode }): boolean => code === "SOURCE_UNAVAILABLE";

/** An agent's text, fit to store and show. */
export const noteOf = (text: string): string =>
  Array.from(
    redact(abridge(text, READ_CHARACTERS))
      .replace(/[\s\0]+/g, " ")
      .trim(),
  )
    .slice(0, MAX_MESSAGE_CHARACTERS)
    .join("");

export function failureOf(thrown: unknown): StepOutcome {
  const { code, message, fix, details } = toCordonError(thrown);
  return {
    status: "failed",
    error: { code, message: noteOf(message), fix },
    retryable: PASSING.includes(code),
    ...(typeof details?.retryAfterMs === "number" && { retryAfterMs: details.retryAfterMs }),
  };
}

export const malformed = (problem: string): CordonError =>
  new CordonError("CHECK_FAILED", `Malformed output: ${problem}.`, {
    fix: "Have the agent give an output that is not empty, with any confidence from 0 to 1.",
  });
