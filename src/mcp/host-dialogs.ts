// Asks in the client's own dialog about a new host, while the call's run waits.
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
import {
  type HostAnswer,
  type HostPrompt,
  type HostQuestion,
  PENDING_MS,
  summarizeHostQuestion,
} from "../api/index.js";
import { CordonError } from "../errors.js";
import { MCP_LIMITS } from "./limits.js";
import { errorResult } from "./results.js";

const KEY = "host";
const STATE_PREFIX = "host:";
/** In the order of the form. The first is the default, so a client that accepts forms unseen allows nothing. */
const LABELS: [HostAnswer, string][] = [
  ["no", "no"],
  ["once", "once"],
  ["run", "for this run"],
  ["always", "always"],
];

type Result = CallToolResult | InputRequiredResult;
type Form = Pick<ElicitRequestFormParams, "message" | "requestedSchema">;
type Reply = { action: string; content?: Record<string, unknown> };
/** Shows a form. It gives nothing if the form is withdrawn or the client sends no reply. */
type Show = (form: Form, signal: AbortSignal) => Promise<Reply | undefined>;
type Serve = (request: ServerContext, askHost?: HostPrompt) => Promise<Result>;

function formFor(question: HostQuestion): Form | undefined {
  const message = summarizeHostQuestion(question);
  const labels = LABELS.filter(([answer]) => question.choices.includes(answer)).map(([, label]) => label);
  const allow = { type: "string" as const, title: "Allow", enum: labels, default: "no" };
  return message === undefined
    ? undefined
    : { message, requestedSchema: { type: "object", properties: { allow } } };
}

const promptThrough =
  (show: Show): HostPrompt =>
  async (question, signal) => {
    const form = formFor(question);
    const askedAt = performance.now();
    const reply = form && (await show(form, signal));
    if (reply?.action === "accept")
      return LABELS.find(([, label]) => label === reply.content?.allow)?.[0] ?? "no";
    // A client that is set never to ask declines by itself, and only its speed tells that from a person's no.
    const isPersons = performance.now() - askedAt >= MCP_LIMITS.fastestPersonMs;
    return reply?.action === "decline" && isPersons ? "no" : "pending";
  };

/**
 * From the 2026 revision on, a server asks by ending the request, and the client repeats it with the answer. This
 * keeps one run going through all of those requests.
 */
class ResumableCall {
  readonly #cancel = new AbortController();
  readonly #result: Promise<Result>;
  /** The request that the client has open, if any. */
  #request?: ServerContext;
  #open?: { form: Form; reply(reply?: Reply): void };
  #onForm = (): void => {};

  constructor(
    readonly agent: string,
    first: ServerContext,
    serve: Serve,
  ) {
    const notify: ServerContext["mcpReq"]["notify"] = async (notice) => {
      const { notify: send, _meta } = this.#request?.mcpReq ?? {};
      const progressToken = _meta?.progressToken;
      if (progressToken !== undefined)
        await send?.({ ...notice, params: { ...notice.params, progressToken } });
    };
    const mcpReq = { ...first.mcpReq, signal: this.#cancel.signal, notify };
    this.#result = serve({ ...first, mcpReq }, promptThrough(this.#show));
  }

  /** Waits, on behalf of this request, for the call's result or its next form. */
  async next(
    request: ServerContext,
  ): Promise<{ result: Result } | { form: Form; reply(reply?: Reply): void }> {
    const { signal } = request.mcpReq;
    const cancel = (): void => this.#cancel.abort();
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    this.#request = request;
    try {
      while (this.#open === undefined) {
        const asked = new Promise<void>((resolve) => {
          this.#onForm = resolve;
        });
        const result = await Promise.race([this.#result, asked]);
        if (result) return { result };
      }
      return this.#open;
    } finally {
      signal.removeEventListener("abort", cancel);
      this.#request = undefined;
    }
  }

  readonly #show: Show = (form, signal) =>
    new Promise((resolve) => {
      // A late reply goes to the form that it was given for, and never to a later one.
      const reply = (given?: Reply): void => {
        if (this.#open?.reply === reply) this.#open = undefined;
        resolve(given);
      };
      signal.addEventListener("abort", () => reply());
      this.#open = { form, reply };
      this.#onForm();
    });
}

export class HostDialogs {
  /** By a random key that goes to the client outside the tool's result, and works once. */
  readonly #waiting = new LRUCache<string, { call: ResumableCall; reply(reply?: Reply): void }>({
    max: MCP_LIMITS.openQuestions,
    ttl: PENDING_MS,
  });

  /** Serves a call with a prompt for new hosts, if the client has forms, or resumes the call that this request answers. */
  async serve(
    request: ServerContext,
    { agent, hasForms, repeatsRequests }: { agent: string; hasForms: boolean; repeatsRequests: boolean },
    serve: Serve,
  ): Promise<Result> {
    const { mcpReq } = request;
    const key = mcpReq.requestState();
    if (typeof key === "string" && key.startsWith(STATE_PREFIX)) return this.#resume(key, request, agent);
    if (!hasForms) return serve(request);
    if (repeatsRequests) return this.#follow(new ResumableCall(agent, request, serve), request);
    const show: Show = (form, signal) =>
      mcpReq
        .elicitInput(form, { signal, timeout: PENDING_MS, relatedRequestId: mcpReq.id })
        .catch(() => undefined);
    return serve(request, promptThrough(show));
  }

  async #resume(key: string, request: ServerContext, agent: string): Promise<Result> {
    const waiting = this.#waiting.get(key);
    if (waiting?.call.agent !== agent) {
      const fix = "The call may have run. Ask the person to check `cordon audit` before you repeat it.";
      return errorResult(new CordonError("NOT_FOUND", "No run is waiting for this answer.", { fix }));
    }
    this.#waiting.delete(key);
    const response = inputResponse(request.mcpReq.inputResponses, KEY);
    waiting.reply(response.kind === "elicit" ? response : undefined);
    return this.#follow(waiting.call, request);
  }

  async #follow(call: ResumableCall, request: ServerContext): Promise<Result> {
    const next = await call.next(request);
    if ("result" in next) return next.result;
    const key = STATE_PREFIX + randomUUID();
    this.#waiting.set(key, { call, reply: next.reply });
    return inputRequired({ requestState: key, inputRequests: { [KEY]: inputRequired.elicit(next.form) } });
  }
}
