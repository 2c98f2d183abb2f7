// Loopback stand-ins for the Chat Completions and Messages APIs. Like the real ones, they refuse a bad request.
import { stringifyJson } from "../../src/json.js";
import { startServer } from "../support/servers.js";

const isName = (name) => /^[\w-]{1,64}$/.test(name);
const isSchema = ({ type, properties }) =>
  type === "object" && Object.keys(properties).every((key) => /^[\w.-]{1,64}$/.test(key));
const sameIds = (asked, answered) => asked.toSorted().join() === answered.toSorted().join();

const OPENAI = {
  path: "/v1/chat/completions",
  key: (headers) => headers.authorization?.replace("Bearer ", ""),
  system: ({ messages }) => messages[0].content,
  isSound: ({ model, messages, tools = [] }) =>
    model &&
    tools.every(
      (tool) => tool.type === "function" && isName(tool.function.name) && isSchema(tool.function.parameters),
    ) &&
    sameIds(
      messages.flatMap(({ tool_calls = [] }) => tool_calls.map(({ id }) => id)),
      messages.flatMap(({ role, tool_call_id }) => (role === "tool" ? tool_call_id : [])),
    ),
  error: (status, message, code = null) => ({
    error: {
      message,
      type: code ?? (status === 429 ? "tokens" : "invalid_request_error"),
      param: null,
      code,
    },
  }),
  reply: ({ text = null, calls, usage, cutOff, declined }, model, id) => ({
    ...{ id: `chatcmpl-${id}`, object: "chat.completion", created: 1, model },
    choices: [
      {
        index: 0,
        finish_reason: calls ? "tool_calls" : cutOff ? "length" : declined ? "content_filter" : "stop",
        message: {
          ...{ role: "assistant", content: text },
          tool_calls: calls?.map(([name, input], index) => ({
            ...{ id: `call_${id}_${index}`, type: "function" },
            function: { name, arguments: typeof input === "string" ? input : stringifyJson(input) },
          })),
        },
      },
    ],
    usage: usage
      ? { prompt_tokens: usage[0], completion_tokens: usage[1], total_tokens: usage[0] + usage[1] }
      : undefined,
  }),
};

const blocksOf = (messages, type) =>
  messages.flatMap(({ content }) => content).filter((block) => block.type === type);

const ANTHROPIC = {
  path: "/v1/messages",
  key: (headers) => headers["x-api-key"],
  system: ({ system }) => system[0].text,
  isSound: ({ model, max_tokens, messages, tools = [] }, headers) =>
    model &&
    max_tokens >= 1 &&
    headers["anthropic-version"] === "2023-06-01" &&
    messages.at(-1).role === "user" &&
    messages.every(({ role, content }) => ["user", "assistant"].includes(role) && content.length > 0) &&
    blocksOf(messages, "text").every(({ text }) => text.trim() !== "") &&
    tools.every(({ name, input_schema }) => isName(name) && isSchema(input_schema)) &&
    sameIds(
      blocksOf(messages, "tool_use").map(({ id }) => id),
      blocksOf(messages, "tool_result").map(({ tool_use_id }) => tool_use_id),
    ),
  error: (status, message) => ({
    type: "error",
    error: {
      type:
        { 401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error" }[status] ??
        "invalid_request_error",
      message,
    },
  }),
  reply: ({ text, calls, usage, cutOff, declined }, model, id) => ({
    ...{ id: `msg_${id}`, type: "message", role: "assistant", model, stop_sequence: null },
    content: [
      ...(text ? [{ type: "text", text }] : []),
      ...(calls ?? []).map(([name, input], index) => ({
        type: "tool_use",
        id: `toolu_${id}_${index}`,
        name,
        input,
      })),
    ],
    stop_reason: calls ? "tool_use" : cutOff ? "max_tokens" : declined ? "refusal" : "end_turn",
    // Cached input is counted apart from the rest.
    usage: { input_tokens: usage[0] - 10, cache_read_input_tokens: 10, output_tokens: usage[1] },
  }),
};

const FORMATS = { "openai-compatible": OPENAI, anthropic: ANTHROPIC };
export const PROVIDERS = Object.keys(FORMATS);

export const says = (output, confidence = 0.9) => ({ text: stringifyJson({ output, confidence }) });
/** The request is left open. */
export const SILENCE = { silent: true };

/** `script` is the replies in order, or a function of each call. A reply uses 100 + 20 tokens unless it says otherwise. */
export async function startModel(script, provider = "openai-compatible") {
  const format = FORMATS[provider];
  const calls = [];
  const server = await startServer({
    async reply({ method, url, headers, body: text }, response) {
      const send = (status, json, extra = {}) =>
        response.writeHead(status, { "content-type": "application/json", ...extra }).end(stringifyJson(json));
      const body = JSON.parse(text);
      if (method !== "POST" || url !== format.path || !format.isSound(body, headers))
        return send(400, format.error(400, "The request does not follow the API."));
      const system = format.system(body);
      const call = { body, text, system, key: format.key(headers), agent: /^You are (\S+),/.exec(system)[1] };
      const id = calls.push(call);
      const reply = Array.isArray(script) ? script[id - 1] : await script(call);
      if (reply.status)
        send(reply.status, format.error(reply.status, reply.message ?? "No.", reply.code), reply.headers);
      else if (!reply.silent)
        send(200, reply.raw ?? format.reply({ usage: [100, 20], ...reply }, body.model, id));
    },
  });
  return { calls, server, model: { provider, name: "test-model", url: `${server.url}/v1` } };
}
