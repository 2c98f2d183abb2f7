// Anthropic's Messages API.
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

/** A thinking budget must be at least this, and below `max_tokens`. */
const LEAST_THINKING = 1024;

const thinkingBudgetOf = (body: Json) => countOf(fieldsOf(body.thinking).budget_tokens);

/** Anthropic counts cached input apart from `input_tokens`. */
function usageOf(usage: Json): Usage {
  const [read, written] = [
    countOf(usage.cache_read_input_tokens),
    countOf(usage.cache_creation_input_tokens),
  ];
  return {
    input_tokens: countOf(usage.input_tokens) + read + written,
    output_tokens: countOf(usage.output_tokens),
    cache_read_tokens: read,
    cache_write_tokens: written,
    cache_write_1h_tokens: countOf(fieldsOf(usage.cache_creation).ephemeral_1h_input_tokens),
  };
}

export const MESSAGES: Format = {
  path: /\/messages$/,
  promptField: "messages",
  outputOf: (body) => ({
    // A limit of zero only fills the cache.
    limit: body.max_tokens === 0 ? 0 : countOf(body.max_tokens) || undefined,
    least: thinkingBudgetOf(body) > 0 ? LEAST_THINKING + 1 : undefined,
  }),
  withLimit(body, limit) {
    if (thinkingBudgetOf(body) < limit) return { ...body, max_tokens: limit };
    const budget_tokens = Math.max(LEAST_THINKING, Math.floor(limit / 2));
    return { ...body, max_tokens: limit, thinking: { ...fieldsOf(body.thinking), budget_tokens } };
  },
  usesStoredInput: (body) => fieldsOf(body.thread).type === "continue",
  usesProviderTools: (body) =>
    toolTypesOf(body).some((type) => /^(web_|advisor|tool_search)|toolset/.test(type)) ||
    itemsOf(fieldsOf(body.context_management).edits).some(({ type }) => String(type).startsWith("compact")) ||
    itemsOf(body.mcp_servers).length > 0 ||
    Boolean(body.fallbacks),
  uncountable: (body) => toolWithFee(toolTypesOf(body), /^code_execution/),
  read(event, reading) {
    const message = event.type === "message_start" ? fieldsOf(event.message) : event;
    reading.model ??= message.model;
    // The counts in `message_delta` are totals, and a null leaves the earlier count standing.
    const counts = Object.entries(fieldsOf(message.usage)).filter(([, value]) => value !== null);
    reading.usage = { ...reading.usage, ...Object.fromEntries(counts) };
    if (counts.length > 0) reading.isFinal = event.type !== "message_start";
  },
  writtenIn: (event) => event.delta ?? event.content,
  usagesOf(usage) {
    // The top-level counts leave out compaction, advisors and attempts by a model that declined.
    const parts = itemsOf(usage.iterations).map((part) => ({ model: part.model, usage: usageOf(part) }));
    const whole = usageOf(usage);
    const inParts = parts.reduce((sum, { usage }) => sum + usage.input_tokens + usage.output_tokens, 0);
    const [first = { usage: whole }, ...others] =
      inParts > whole.input_tokens + whole.output_tokens ? parts : [];
    const web_searches = countOf(fieldsOf(usage.server_tool_use).web_search_requests);
    return [{ ...first, usage: { ...first.usage, web_searches } }, ...others];
  },
};
