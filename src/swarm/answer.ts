// What an agent gave back, as a result that the guard can judge.

import { jsonValue } from "../coordination/index.js";
import { CordonError } from "../errors.js";
import { isNumeric, parseJson, stringifyJson } from "../json.js";
import { isRecord } from "../skill/index.js";
import { malformed } from "./failure.js";

export interface AgentAnswer {
  output: unknown;
  confidence: number;
}

const isConfidence = (value: unknown): boolean =>
  isNumeric(value) && Number(value) >= 0 && Number(value) <= 1;

/** A value is the output itself, unless it has both `output` and `confidence`. With no confidence, it is sure. */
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
