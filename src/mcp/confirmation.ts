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
import { CordonError } from "../errors.js";
import { type ApprovalRequest, answerFromHost, type Context, pendingRequests } from "../runtime/index.js";
import { sha256Of } from "../skill/index.js";
import { MCP_LIMITS } from "./limits.js";
import { errorResult } from "./results.js";

const KEY = "approval";
const requestedSchema: ElicitRequestFormParams["requestedSchema"] = {
  type: "object",
  properties: { approve: { type: "boolean", title: "Approve", default: false } },
  required: ["approve"],
};

interface Question {
  requestId: string;
  agent: string;
  expires: number;
}

export class Confirmations {
  readonly #context: Context;
  readonly #describe: (request: ApprovalRequest) => string;
  /** By a random key that goes to the client outside the tool's result, and works once. */
  readonly #open = new Map<string, Question>();

  constructor(context: Context, describe: (request: ApprovalRequest) => string) {
    this.#context = context;
    this.#describe = describe;
  }

  /** Records the answer that a repeated call carries. False if the person was asked and gave none. */
  async takeAnswer({ mcpReq }: ServerContext, agent: string): Promise<boolean> {
    const key = mcpReq.requestState();
    if (typeof key !== "string") return true;
    const question = this.#open.get(key);
    if (question?.agent !== agent) return false;
    this.#open.delete(key);
    const response = inputResponse(mcpReq.inputResponses, KEY);
    if (question.expires < Date.now() || response.kind !== "elicit" || response.action === "cancel")
      return false;
    const approved = response.action === "accept" && response.content?.approve === true;
    // It may have been answered elsewhere meanwhile, and then the gate knows how.
    if (await this.#waiting(question.requestId))
      await answerFromHost(this.#context, question.requestId, approved);
    if (approved) return true;
    throw new CordonError("APPROVAL_DECLINED", "The person said no, so nothing was run.", {
      fix: "Do not try again unless they ask for it.",
    });
  }

  /** The question for the client to show, or where it cannot, the `scan_id` for `cordon approve`. */
  async ask(
    refusal: CordonError,
    caller: { agent: string; canAsk: boolean; code: unknown },
  ): Promise<CallToolResult | InputRequiredResult> {
    const request = await this.#waiting(refusal.details?.requestId);
    if (request === undefined) return errorResult(refusal);
    if (!caller.canAsk) {
      const fix = `Ask the person to run \`cordon approve ${request.id}\` in their own terminal, then repeat this call.`;
      return errorResult(new CordonError(refusal.code, refusal.message, { fix }), {
        scan_id: request.id,
        code_hash:
          typeof caller.code === "string" ? sha256Of(caller.code) : request.digest.replace("sha256:", ""),
        has_critical: false,
        requires_confirmation: true,
      });
    }
    const key = randomUUID();
    const [oldest] = this.#open.keys();
    if (oldest && this.#open.size >= MCP_LIMITS.openQuestions) this.#open.delete(oldest);
    const expires = Date.now() + MCP_LIMITS.questionSeconds * 1000;
    this.#open.set(key, { requestId: request.id, agent: caller.agent, expires });
    const message = `Cordon needs your approval.\n${this.#describe(request)}`;
    return inputRequired({
      requestState: key,
      inputRequests: { [KEY]: inputRequired.elicit({ message, requestedSchema }) },
    });
  }

  async #waiting(id: unknown) {
    return (await pendingRequests(this.#context)).find((request) => request.id === id);
  }
}
