// What the meter must know about one provider's format, and how it reads values that it cannot trust.
import { isNumeric } from "../../json.js";
import { isRecord } from "../../skill/is-record.js";

export type Json = Record<string, unknown>;

/** The names are those of the price package. Each kind of token is also counted in the input or the output. */
export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cache_read_tokens?: number;
  cache_write_tokens?: number;
  cache_write_1h_tokens?: number;
  input_audio_tokens?: number;
  output_audio_tokens?: number;
  output_image_tokens?: number;
  web_searches?: number;
}

/** What a reply has said so far. */
export interface Reading {
  model?: unknown;
  serviceTier?: unknown;
  usage: Json;
  /** The usage is that of the whole call, even if the stream now breaks. */
  isFinal: boolean;
}

export interface Output {
  /** The request's own limit. */
  limit?: number;
  /** The lowest limit that the provider takes for this request, if that is above the meter's own. */
  least?: number;
  /** How many replies it asks for, each up to the limit. */
  replies?: number;
}

export interface Format {
  path: RegExp;
  /** The field that holds the prompt. */
  promptField: string;
  modelOf?(path: string): string | undefined;
  outputOf(body: Json): Output;
  /** The request with another output limit. Absent if the format has no way to set one. */
  withLimit?(body: Json, limit: number, host: string): Json;
  /** The request changed so that its stream ends with usage, if it would not. */
  askingForUsage?(body: Json): Json | undefined;
  /** Whether an event only answers `askingForUsage`. */
  isOnlyUsage?(event: Json): boolean;
  /** Whether the provider will add input that it has stored. */
  usesStoredInput?(body: Json): boolean;
  /** Whether the provider may run tools, and with them the model, several times. */
  usesProviderTools?(body: Json): boolean;
  /** What the request asks for that is billed in a way which no reply shows. */
  uncountable?(body: Json, model: string): string | undefined;
  /** Takes in one event of a stream, or a whole reply. */
  read(event: Json, reading: Reading): void;
  /** The part of an event that the model wrote. */
  writtenIn(event: Json): unknown;
  /** More than one if the provider ran several models. */
  usagesOf(usage: Json): { model?: unknown; usage: Usage }[];
}

export const fieldsOf = (value: unknown): Json => (isRecord(value) ? value : {});

export const itemsOf = (value: unknown): Json[] => (Array.isArray(value) ? value.filter(isRecord) : []);

/** No call has more, and sums of such counts stay exact. */
const MAX_COUNT = 1_000_000_000;

/** Anything but a whole number above zero counts as none. Many servers also take one that is written as text. */
export function countOf(value: unknown): number {
  const count = typeof value === "string" || isNumeric(value) ? Number(value) : 0;
  return Number.isInteger(count) && count > 0 ? Math.min(count, MAX_COUNT) : 0;
}

export const toolTypesOf = (body: Json): string[] => itemsOf(body.tools).map(({ type }) => String(type));

export function toolWithFee(types: string[], pattern: RegExp): string | undefined {
  const found = types.map((type) => pattern.exec(type)?.[0]).find(Boolean);
  return found && `the provider's ${found} tool`;
}
