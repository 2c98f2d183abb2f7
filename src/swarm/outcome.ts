// How an attempt ended: an answer that the guard can judge, or a failure and whether to try again.

import { abridge, redact } from "../audit/index.js";
import { jsonValue } from "../coordination/index.js";
import { CordonError, type ErrorCode, toCordonError } from "../errors.js";
import { isNumeric, parseJson, stringifyJson } from "../json.js";
import { isRecord } from "../skill/index.js";
import type { StepOutcome } from "./step.js";

const READ_CHARACTERS = 100_000;
const MAX_MESSAGE_CHARACTERS = 600;

export interface AgentAnswer {
  output: unknown;
  confidence: number;
}

const isConfidence = (value: unknown): boolean =>
  isNumeric(value) && Number(value) >= 0 && Number(value) <= 1;

/**
 * An agent returns its output, or `{output, confidence}` with a confidence from 0 to 1, which is 1 by
 * default. An empty output or `{status: "error"}` is a failure.
 */
export function answerOf(value: unknown): AgentAnswer {
  const fields = isRecord(value) ? value : {};
  if (fields.status === "error") {
    const reason = typeof fields.error === "string" ? fields.error : "no reason given";
    throw new CordonError("RUN_FAILED", `The agent reported an error: ${reason}`, {
      fix: "Correct the agent or its input.",
    });
  }
  const isEnvelope = "output" in fields && "confidence" in fields;
  const output = isEnvelope ? fields.output : value;
  const confidence = isConfidence(fields.confidence) ? Number(fields.confidence) : 1;
  if (isEnvelope && !isConfidence(fields.confidence))
    throw malformed("its confidence is not a number from 0 to 1");
  if ((output ?? "") === "") throw malformed("it is empty");
  if (!jsonValue.safeParse({ status: "success", output, confidence }).success)
    throw malformed("it is not plain JSON of at most 1 MB and 63 levels");
  const stored: unknown = parseJson(stringifyJson(output));
  if (isRecord(stored) && Object.keys(stored).length === 0) throw malformed("it is empty");
  return { output: stored, confidence };
}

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
