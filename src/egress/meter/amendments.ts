// What the meter adds to a request, and how it backs off when a server does not take an addition.
import type { Format, Json } from "./format.js";

/** For a request that named no limit itself: those of older models, and then what a small context may have left. */
const LOWER_LIMITS = [16_384, 8192, 4096, 1024, 256];
/** Many servers want the prompt and the limit to fit the context together, and name only the context. */
const NAMES_A_LIMIT = /max_?(output_?|completion_?|new_)?tokens|maximum context length/i;

export interface Amendments {
  limit?: number;
  /** The server has said that it wants the limit under this name. */
  limitField?: string;
  asksForUsage: boolean;
}

/** Gives `body` itself if nothing is added. */
export function amend(
  format: Format,
  body: Json,
  host: string,
  { limit, limitField, asksForUsage }: Amendments,
): Json {
  const asking = (asksForUsage && format.askingForUsage?.(body)) || body;
  if (limit === undefined) return asking;
  return limitField
    ? { ...asking, [limitField]: limit }
    : (format.withLimit?.(asking, limit, host) ?? asking);
}

/** What to try after the server has rejected the request with `complaint`. A request's own limit is never left out. */
export function backOff(
  format: Format,
  body: Json,
  tried: Amendments,
  complaint: string,
): Amendments | undefined {
  if (tried.asksForUsage && /stream_options|include_usage/.test(complaint))
    return { ...tried, asksForUsage: false };
  const { limit } = tried;
  if (limit === undefined || format.outputOf(body).limit !== undefined || !NAMES_A_LIMIT.test(complaint))
    return undefined;
  if (!tried.limitField && /'max_completion_tokens' instead/.test(complaint))
    return { ...tried, limitField: "max_completion_tokens" };
  // The server behind a ChatGPT login takes no limit at all.
  if (/Unsupported parameter/.test(complaint)) return { ...tried, limit: undefined };
  const lower = LOWER_LIMITS.find((each) => each < limit);
  return lower === undefined ? undefined : { ...tried, limit: lower };
}
