// A scripted model that speaks the Anthropic Messages, OpenAI Responses and Gemini formats.
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { json } from "node:stream/consumers";

export const USAGE = { input_tokens: 10_000, output_tokens: 10 };

/** With a subscription login, Codex first asks where the account's requests must go. */
const CHATGPT_ACCOUNT = {
  id: "account",
  workspace_backend_origin: "NO_CONSTRAINT",
  account_routing_override: "NO_CONSTRAINT",
};

const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");

const blocksOf = (messages) => messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));

/** For each format: the tool results that a request holds, and the events that carry a call or the last word. */
const FORMATS = {
  "/messages": {
    results: ({ messages }) =>
      blocksOf(messages).flatMap(({ type, content }) => (type === "tool_result" ? textOf(content) : [])),
    events: (call, id) => [
      {
        type: "message_start",
        message: {
          id: `msg_${id}`,
          type: "message",
          role: "assistant",
          model: "m",
          content: [],
          usage: USAGE,
        },
      },
      {
        type: "content_block_start",
        index: 0,
        content_block: call
          ? { type: "tool_use", id: `toolu_${id}`, name: call.name, input: {} }
          : { type: "text", text: "" },
      },
      {
        type: "content_block_delta",
        index: 0,
        delta: call
          ? { type: "input_json_delta", partial_json: JSON.stringify(call.input) }
          : { type: "text_delta", text: "All done." },
      },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage: USAGE },
      { type: "message_stop" },
    ],
  },
  "/responses": {
    results: ({ input }) =>
      input.flatMap(({ type, output }) => (type === "function_call_output" ? textOf(output) : [])),
    events: (call, id) => [
      { type: "response.created", response: { id: `resp_${id}` } },
      {
        type: "response.output_item.done",
        item: call
          ? {
              ...{ type: "function_call", call_id: `call_${id}`, name: call.name, namespace: call.namespace },
              arguments: JSON.stringify(call.input),
            }
          : { type: "message", role: "assistant", content: [{ type: "output_text", text: "All done." }] },
      },
      {
        type: "response.completed",
        response: { id: `resp_${id}`, usage: { ...USAGE, total_tokens: 10_010 } },
      },
    ],
  },
  ":streamGenerateContent": {
    results: ({ contents }) =>
      contents
        .flatMap(({ parts }) => parts)
        .flatMap(({ functionResponse }) =>
          functionResponse ? Object.values(functionResponse.response).join("\n") : [],
        ),
    events: (call) => [
      {
        candidates: [
          {
            finishReason: "STOP",
            content: {
              role: "model",
              parts: [call ? { functionCall: { name: call.name, args: call.input } } : { text: "All done." }],
            },
          },
        ],
      },
    ],
  },
};

/**
 * Serves on a Unix socket, which reaches into a network namespace. It plays step N when a request holds N tool
 * results, so a retry does no harm. A step is a call, or a function from the results so far and the request to a call.
 */
export async function scriptedModel(socket, steps, secureContext) {
  const seen = { requests: [], results: [], failures: [], heads: [] };
  const server = secureContext
    ? createTlsServer({ SNICallback: (_name, use) => use(null, secureContext) })
    : createServer();
  server.on("request", async (request, response) => {
    const path = new URL(request.url, "http://localhost").pathname;
    seen.heads.push({ method: request.method, path, headers: request.headers });
    if (path.endsWith("/accounts/check"))
      return response.end(JSON.stringify({ accounts: [CHATGPT_ACCOUNT] }));
    const [, format] = Object.entries(FORMATS).find(([ending]) => path.endsWith(ending)) ?? [];
    if (!format || request.method !== "POST") return response.writeHead(404).end();
    const body = await json(request);
    // A request without tools is a side job, such as a title for the conversation.
    const isTurn = body.tools?.length > 0;
    const results = format.results(body);
    if (isTurn) Object.assign(seen, { requests: [...seen.requests, JSON.stringify(body)], results });
    const step = isTurn ? steps[results.length] : undefined;
    const play = async () => (typeof step === "function" ? step(results, JSON.stringify(body)) : step);
    // A step that throws ends the turn, and `runAgent` throws its error.
    const call = await play().catch((error) => void seen.failures.push(error));
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of format.events(call, results.length))
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    response.end();
  });
  await once(server.listen(socket), "listening");
  return { seen, close: () => server.close().closeAllConnections() };
}
