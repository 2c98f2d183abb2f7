// A model's API that keeps its own bill. It bills a call in full even if the client leaves.
import { setTimeout as sleep } from "node:timers/promises";
import { brotliCompressSync, createGzip } from "node:zlib";
import { startServer } from "./servers.js";

const PIECES = 5;
const pieces = (event) => Array.from({ length: PIECES }, () => event);
const TEXT = "word ".repeat(PIECES);

/** A third of the input is cached, and half of the output is thinking. */
export const FORMATS = {
  messages: {
    path: "/v1/messages",
    model: "claude-haiku-4-5",
    request: (content, max_tokens) => ({ max_tokens, messages: [{ role: "user", content }] }),
    limit: (body) => body.max_tokens,
    reply({ model }, { input, cached, output }) {
      const usage = { input_tokens: input - cached, cache_read_input_tokens: cached, output_tokens: output };
      const message = { id: "m", type: "message", role: "assistant", model, content: [], usage };
      return {
        whole: { ...message, content: [{ type: "text", text: TEXT }], stop_reason: "end_turn" },
        events: [
          { type: "message_start", message: { ...message, usage: { ...usage, output_tokens: 1 } } },
          { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
          ...pieces({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "word " } }),
          { type: "content_block_stop", index: 0 },
          {
            type: "message_delta",
            delta: { stop_reason: "end_turn" },
            usage: { input_tokens: null, output_tokens: output },
          },
          { type: "message_stop" },
        ],
      };
    },
  },
  chat: {
    path: "/v1/chat/completions",
    model: "gpt-5",
    request: (content, max_tokens) => ({ max_tokens, messages: [{ role: "user", content }] }),
    limit: (body) => body.max_completion_tokens ?? body.max_tokens,
    reply({ model, stream_options }, { input, cached, output }) {
      const usage = {
        ...{ prompt_tokens: input, prompt_tokens_details: { cached_tokens: cached } },
        ...{ completion_tokens: Math.floor(output / 2), total_tokens: input + output },
      };
      const choice = (more) => ({ id: "c", model, choices: [{ index: 0, finish_reason: null, ...more }] });
      return {
        whole: { ...choice({ message: { role: "assistant", content: TEXT }, finish_reason: "stop" }), usage },
        events: [
          ...pieces(choice({ delta: { content: "word " } })),
          choice({ delta: {}, finish_reason: "stop" }),
          ...(stream_options?.include_usage ? [{ id: "c", model, choices: [], usage }] : []),
          "[DONE]",
        ],
      };
    },
  },
  responses: {
    path: "/v1/responses",
    model: "gpt-5",
    request: (input, max_output_tokens) => ({ max_output_tokens, input }),
    limit: (body) => body.max_output_tokens,
    reply({ model }, { input, cached, output }) {
      const usage = {
        ...{ input_tokens: input, input_tokens_details: { cached_tokens: cached } },
        ...{ output_tokens: output, total_tokens: input + output },
      };
      const message = { type: "message", role: "assistant", content: [{ type: "output_text", text: TEXT }] };
      const whole = { id: "r", object: "response", model, status: "completed", output: [message], usage };
      return {
        whole,
        events: [
          { type: "response.created", response: { id: "r", model, output: [], usage: null } },
          ...pieces({ type: "response.output_text.delta", delta: "word " }),
          { type: "response.completed", response: whole },
        ],
      };
    },
  },
  gemini: {
    path: "/v1beta/models/gemini-2.5-flash:generateContent",
    request: (text, maxOutputTokens) => ({
      contents: [{ parts: [{ text }] }],
      generationConfig: { maxOutputTokens },
    }),
    limit: (body) => body.generationConfig.maxOutputTokens,
    reply(_body, { input, cached, output }) {
      const written = Math.floor(output / 2);
      const usageMetadata = {
        ...{ promptTokenCount: input, cachedContentTokenCount: cached },
        ...{ candidatesTokenCount: written, thoughtsTokenCount: output - written },
      };
      const said = (text, finishReason) => ({
        candidates: [{ content: { parts: [{ text }] }, finishReason }],
      });
      const early = { ...said("word "), usageMetadata: { promptTokenCount: input } };
      return {
        whole: { ...said(TEXT, "STOP"), usageMetadata },
        events: [...pieces(early), { ...said("", "STOP"), usageMetadata }],
      };
    },
  },
};

const eventText = (event) =>
  `${event.type ? `event: ${event.type}\n` : ""}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`;

/**
 * The model writes `output` tokens, or up to the request's limit. `beforeEnd` holds a reply back, `intercept` may
 * answer in the model's place, and with `compresses` replies are compressed whatever the request accepts.
 */
export async function startProvider({
  output: wanted = 400,
  compresses,
  beforeEnd,
  intercept,
  ...options
} = {}) {
  const calls = [];
  const server = await startServer({
    ...options,
    async reply(request, response) {
      const format = Object.values(FORMATS).find(({ path }) => request.url.split("?")[0] === path);
      if (intercept?.(request, response)) return;
      if (!format || !request.body.startsWith("{")) return response.end("{}");
      const body = JSON.parse(request.body);
      const [input, limit] = [Math.ceil(request.body.length / 4), format.limit(body)];
      const used = { input, cached: Math.floor(input / 3), output: Math.min(wanted, limit ?? wanted) };
      const call = { ...used, tokens: input + used.output, limit, body, headers: request.headers };
      calls.push(call);
      const { whole, events } = format.reply(body, used);
      if (!body.stream) {
        await beforeEnd?.(call);
        response.writeHead(200, {
          "content-type": "application/json",
          ...(compresses && { "content-encoding": "br" }),
        });
        return response.end(compresses ? brotliCompressSync(JSON.stringify(whole)) : JSON.stringify(whole));
      }
      response.writeHead(200, {
        "content-type": "text/event-stream",
        ...(compresses && { "content-encoding": "gzip" }),
      });
      const stream = compresses ? createGzip() : response;
      if (compresses) stream.pipe(response);
      for (const [index, event] of events.entries()) {
        if (index === PIECES) await beforeEnd?.(call);
        stream.write(eventText(event));
        await sleep(1);
      }
      stream.end();
    },
  });
  return Object.assign(server, { calls, billed: () => calls.reduce((sum, { tokens }) => sum + tokens, 0) });
}
