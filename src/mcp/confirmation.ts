// Puts a refused call to a person. The answer travels beside a tool's arguments, never among them.

import { randomUUID } from "node:crypto";
import {
  type CallToolResult,
  type ElicitRequestFormParams,
  type InputRequiredResult,
  inputRequired,
  inputResponse,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { LRUCache } from "lru-cache";
import { type Api, summarizeInParts } from "../api/index.js";
import { CordonError } from "../errors.js";
import { sha256Hex } from "../hash.js";
import { MCP_LIMITS } from "./limits.js";
import { errorResult } from "./results.js";

const KEY = "approval";

/** A request as it is put to one agent's person. `parts[index]` is the text that they are shown now. */
interface Question {
  requestId: string;
  agent: string;
  parts: string[];
  index: number;
}

/**
 * The form needs a field, because Codex with full access accepts an empty form without showing it to anyone. The
 * field starts at yes, so that accepting the form as it stands means yes.
 */
function formFor({ parts, index }: Question): ElicitRequestFormParams["requestedSchema"] {
  const step = index + 1 < parts.length ? "Read on" : "Approve";
  const title = parts.length > 1 ? `${step} (part ${index + 1} of ${parts.length})` : step;
  return { type: "object", properties: { approve: { type: "boolean", title, default: true } } };
}

export class Confirmations {
  readonly #api: Api;
  /** By a random key that goes to the client outside the tool's result, and works once. */
  readonly #open = new LRUCache<string, Question & { askedAt: number }>({ max: MCP_LIMITS.openQuestions });

  constructor(api: Api) {
    this.#api = api;
  }

  /**
   * Records the answer that a repeated call carries, and throws if it is no. Returns the question's next part if
   * it has one, and otherwise whether the call may ask: it may not if the person was just asked and gave no answer.
   */
  async takeAnswer(
    { mcpReq }: ServerContext,
    agent: string,
  ): Promise<{ nextPart: InputRequiredResult } | { mayAsk: boolean }> {
    const key = mcpReq.requestState();
    if (typeof key !== "string") return { mayAsk: true };
    const question = this.#open.get(key);
    if (question?.agent !== agent) return { mayAsk: false };
    this.#open.delete(key);
    const response = inputResponse(mcpReq.inputResponses, KEY);
    if (response.kind !== "elicit" || response.action === "cancel") return { mayAsk: false };
    // A client that is set never to ask declines by itself, and only its speed tells that from a person's no.
    const isInstant = performance.now() - question.askedAt < MCP_LIMITS.fastestPersonMs;
    if (response.action === "decline" && isInstant) return { mayAsk: false };

    const approved = response.action === "accept" && (response.content?.approve ?? true) === true;
    const index = question.index + 1;
    if (approved && index < question.parts.length) return { nextPart: this.#put({ ...question, index }) };
    await this.#api.answerFromDialog({ id: question.requestId, showed: question.parts.join("\n") }, approved);
    if (approved) return { mayAsk: true };
    throw new CordonError("APPROVAL_DECLINED", "The person said no, so nothing was run.", {
      fix: "Do not try again unless they ask for it.",
    });
  }

  /** The question for the client to show, or where it cannot show it all, the `scan_id` for `cordon approve`. */
  async ask(
    refusal: CordonError,
    caller: { agent: string; canAsk: boolean; code: unknown },
  ): Promise<CallToolResult | InputRequiredResult> {
    const request = (await this.#api.requests()).find(({ id }) => id === refusal.details?.requestId);
    if (request === undefined) return errorResult(refusal);
    const parts = caller.canAsk && summarizeInParts(request);
    if (parts) return this.#put({ requestId: request.id, agent: caller.agent, parts, index: 0 });
    const fix = `Ask the person to run \`cordon approve ${request.id}\` in their own terminal, then repeat this call.`;
    return errorResult(new CordonError(refusal.code, refusal.message, { fix }), {
      scan_id: request.id,
      code_hash:
        typeof caller.code === "string" ? sha256Hex(caller.code) : request.digest.replace("sha256:", ""),
      has_critical: false,
      requires_confirmation: true,
    });
  }

  #put(question: Question): InputRequiredResult {
    const key = randomUUID();
    this.#open.set(key, { ...question, askedAt: performance.now() });
    const form = { message: question.parts[question.index] ?? "", requestedSchema: formFor(question) };
    return inputRequired({ requestState: key, inputRequests: { [KEY]: inputRequired.elicit(form) } });
  }
}
