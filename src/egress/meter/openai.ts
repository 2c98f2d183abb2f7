// OpenAI's Chat Completions, Responses and Embeddings APIs, which many other servers also speak.
import { isRecord } from "../../skill/is-record.js";
import {
  countOf,
  type Format,
  fieldsOf,
  itemsOf,
  type Json,
  toolTypesOf,
  toolWithFee,
  type Usage,
} from "./format.js";
import { METER_LIMITS } from "./limits.js";

const LIMIT_FIELDS = ["max_completion_tokens", "max_tokens"];

/** OpenAI's newer models refuse `max_tokens`, and many other servers know no other name for it. */
export const limitFieldAt = (host: string) =>
  /((^|\.)api\.openai\.com|\.openai\.azure\.com)$/.test(host) ? "max_completion_tokens" : "max_tokens";

function usageOf(usage: Json, input: string, output: string): Usage {
  const [given, made] = [fieldsOf(usage[`${input}_details`]), fieldsOf(usage[`${output}_details`])];
  const input_tokens = countOf(usage[input]);
  return {
    input_tokens,
    // xAI and Gemini count thinking in the total only.
    output_tokens: Math.max(countOf(usage[output]), countOf(usage.total_tokens) - input_tokens),
    cache_read_tokens: countOf(given.cached_tokens),
    cache_write_tokens: countOf(given.cache_write_tokens),
    input_audio_tokens: countOf(given.audio_tokens),
    output_audio_tokens: countOf(made.audio_tokens),
    web_searches: countOf(usage.web_searches),
  };
}

export const CHAT_COMPLETIONS: Format = {
  path: /\/chat\/completions$/,
  promptField: "messages",
  outputOf: (body) => ({
    limit: Math.max(...LIMIT_FIELDS.map((field) => countOf(body[field]))) || undefined,
    replies: Math.max(1, countOf(body.n), countOf(body.best_of)),
  }),
  withLimit(body, limit, host) {
    const given = LIMIT_FIELDS.filter((field) => body[field] !== undefined && body[field] !== null);
    const fields = given.length > 0 ? given : [limitFieldAt(host)];
    const lowered = fields.map((field) => [field, Math.min(limit, countOf(body[field]) || limit)]);
    return { ...body, ...Object.fromEntries(lowered) };
  },
  askingForUsage(body) {
    const options = fieldsOf(body.stream_options);
    if (!body.stream || options.include_usage === true) return undefined;
    return { ...body, stream_options: { ...options, include_usage: true } };
  },
  isOnlyUsage: (event) => isRecord(event.usage) && itemsOf(event.choices).length === 0,
  usesProviderTools: (body) => isRecord(body.web_search_options),
  uncountable: ({ modalities }) =>
    Array.isArray(modalities) && modalities.some((kind) => kind !== "text")
      ? "output other than text"
      : undefined,
  read(event, reading) {
    reading.model ||= event.model;
    reading.serviceTier = event.service_tier ?? reading.serviceTier;
    if (!isRecord(event.usage)) return;
    reading.usage = event.usage;
    // Some servers put a running count in every event.
    reading.isFinal = itemsOf(event.choices).every((choice) => choice.finish_reason || choice.message);
  },
  writtenIn: (event) => itemsOf(event.choices).map((choice) => choice.delta ?? choice.message),
  usagesOf: (usage) => [{ usage: usageOf(usage, "prompt_tokens", "completion_tokens") }],
};

/** An item that is only an id, or thinking that is sent back without its content, stands for what the provider kept. */
const isStoredItem = ({ id, type, role, encrypted_content }: Json): boolean =>
  Boolean(id) && (type === "reasoning" ? !encrypted_content : !type && !role);

export const RESPONSES: Format = {
  path: /\/responses$/,
  promptField: "input",
  outputOf: (body) => ({ limit: countOf(body.max_output_tokens) || undefined }),
  withLimit: (body, max_output_tokens) => ({ ...body, max_output_tokens }),
  usesStoredInput: (body) =>
    Boolean(body.previous_response_id || body.conversation || body.prompt) ||
    itemsOf(body.input).some(isStoredItem),
  usesProviderTools: (body) =>
    toolTypesOf(body).some((type) => /^(web_search|x_search|mcp|programmatic)/.test(type)) ||
    itemsOf(body.context_management).length > 0,
  uncountable(body) {
    if (body.background) return "a background response";
    const shells = itemsOf(body.tools).map(({ environment }) => String(fieldsOf(environment).type));
    return toolWithFee(
      [...toolTypesOf(body), ...shells],
      /^(code_interpreter|file_search|image_generation|container)/,
    );
  },
  read(event, reading) {
    const response = isRecord(event.response) ? event.response : event;
    reading.model = response.model ?? reading.model;
    reading.serviceTier = response.service_tier ?? reading.serviceTier;
    if (!isRecord(response.usage)) return;
    const web_searches = itemsOf(response.output).filter(({ type }) => type === "web_search_call").length;
    reading.usage = { ...response.usage, web_searches };
    reading.isFinal = !/^response\.(created|queued|in_progress)$/.test(String(event.type));
  },
  writtenIn: (event) => event.delta ?? event.output,
  usagesOf: (usage) => [{ usage: usageOf(usage, "input_tokens", "output_tokens") }],
};

/** It shortens a long conversation, and takes no output limit. */
export const COMPACTION: Format = {
  ...RESPONSES,
  path: /\/responses\/compact$/,
  outputOf: () => ({ limit: METER_LIMITS.ampleOutput }),
  withLimit: undefined,
};

export const EMBEDDINGS: Format = {
  path: /\/embeddings$/,
  promptField: "input",
  outputOf: () => ({ limit: 0 }),
  read: CHAT_COMPLETIONS.read,
  writtenIn: () => undefined,
  usagesOf: (usage) => [
    { usage: { input_tokens: countOf(usage.prompt_tokens ?? usage.total_tokens), output_tokens: 0 } },
  ],
};
