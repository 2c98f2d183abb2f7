// Google's Gemini API. It takes each field's name in two spellings.
import { isRecord } from "../../skill/is-record.js";
import { countOf, type Format, fieldsOf, itemsOf, type Json } from "./format.js";

const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const field = (json: Json, name: string): unknown => json[name] ?? json[snakeCase(name)];
const configOf = (body: Json) => fieldsOf(field(body, "generationConfig"));

const tokensOfKind = (details: unknown, kind: string) =>
  countOf(itemsOf(details).find(({ modality }) => modality === kind)?.tokenCount);

export const GENERATE_CONTENT: Format = {
  path: /\/models\/[^/]+:(generateContent|streamGenerateContent)$/,
  promptField: "contents",
  modelOf: (path) => /([^/]+):\w+$/.exec(path)?.[1],
  outputOf: (body) => ({
    limit: countOf(field(configOf(body), "maxOutputTokens")) || undefined,
    replies: Math.max(1, countOf(field(configOf(body), "candidateCount"))),
  }),
  withLimit(body, maxOutputTokens) {
    const { generation_config: _config, ...rest } = body;
    const { max_output_tokens: _limit, ...config } = configOf(body);
    return { ...rest, generationConfig: { ...config, maxOutputTokens } };
  },
  usesStoredInput: (body) => Boolean(field(body, "cachedContent")),
  usesProviderTools: (body) =>
    itemsOf(body.tools).some((tool) => Object.keys(tool).some((key) => !key.startsWith("function"))),
  uncountable(body, model) {
    // A model that draws does so unless it is told not to.
    const kinds = field(configOf(body), "responseModalities") ?? (/-image\b/.test(model) && ["IMAGE"]);
    const isOther = Array.isArray(kinds) && kinds.some((kind) => String(kind).toUpperCase() !== "TEXT");
    return isOther ? "output other than text" : undefined;
  },
  read(event, reading) {
    reading.model ??= event.modelVersion;
    if (!isRecord(event.usageMetadata)) return;
    const candidates = itemsOf(event.candidates);
    const searches = candidates.flatMap(
      ({ groundingMetadata }) => fieldsOf(groundingMetadata).webSearchQueries ?? [],
    );
    reading.usage = {
      ...event.usageMetadata,
      searches: Math.max(searches.length, countOf(reading.usage.searches)),
    };
    reading.isFinal = candidates.length > 0 && candidates.every(({ finishReason }) => finishReason);
  },
  writtenIn: (event) => itemsOf(event.candidates).map(({ content }) => content),
  usagesOf(usage) {
    const input_tokens = countOf(usage.promptTokenCount) + countOf(usage.toolUsePromptTokenCount);
    const written = countOf(usage.candidatesTokenCount) + countOf(usage.thoughtsTokenCount);
    const output_tokens = Math.max(written, countOf(usage.totalTokenCount) - input_tokens);
    const details = {
      cache_read_tokens: countOf(usage.cachedContentTokenCount),
      input_audio_tokens: tokensOfKind(usage.promptTokensDetails, "AUDIO"),
      output_image_tokens: tokensOfKind(usage.candidatesTokensDetails, "IMAGE"),
      web_searches: countOf(usage.searches),
    };
    return [{ usage: { input_tokens, output_tokens, ...details } }];
  },
};
