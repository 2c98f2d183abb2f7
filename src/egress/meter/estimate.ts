// How many tokens a request holds at most, judged without the provider's tokenizer.
import { CordonError } from "../../errors.js";
import { isCollection } from "../../json.js";
import { fieldsOf, itemsOf, type Json } from "./format.js";
import { METER_LIMITS } from "./limits.js";

/** What providers add to a prompt: a chat template, instructions for calling tools, and their own tools' schemas. */
const TEMPLATE_TOKENS = 50;
const TOOL_USE_TOKENS = 600;
const BUILT_IN_TOOL_TOKENS = 2500;
const IMAGE_TOKENS = 5000;

/** The fields below which the API's own parts are found. Anywhere else, a `type` is only the user's data. */
const HOLDS_PARTS = new Set(["messages", "content", "contents", "parts", "output"]);
const ENCRYPTED = new Set(["signature", "encrypted_content", "thoughtSignature", "thought_signature"]);
const IMAGE = /^(image|image_url|input_image|computer_screenshot)$/;
const ATTACHMENT = /^(file|input_file|input_audio|input_video|video_url|item_reference|container_upload)$/;

/** In thirds of a token, by character code. */
const WEIGHTS = Uint8Array.from({ length: 128 }, (_, code) =>
  /[a-z ]/.test(String.fromCharCode(code)) ? 1 : 3,
);

/**
 * More tokens than common tokenizers make of a text: three small letters or spaces to a token, and a token for
 * every other byte.
 */
export function tokensAtMost(text: string): number {
  let thirds = 3 * (Buffer.byteLength(text) - text.length);
  for (let index = 0; index < text.length; index++) thirds += WEIGHTS[text.charCodeAt(index)] ?? 3;
  return Math.ceil(thirds / 3);
}

/** A provider bills these by what they show, which their bytes do not tell. */
function mediaKindOf(part: Json): "image" | "attachment" | undefined {
  const type = typeof part.type === "string" ? part.type : "";
  const inline = fieldsOf(part.inlineData ?? part.inline_data);
  const mimeType = inline.mimeType ?? inline.mime_type;
  if (IMAGE.test(type) || String(mimeType).startsWith("image/")) return "image";
  const isDocument = type === "document" && fieldsOf(part.source).type !== "text";
  return isDocument || ATTACHMENT.test(type) || mimeType || part.fileData || part.file_data
    ? "attachment"
    : undefined;
}

export interface InputEstimate {
  tokens: number;
  hasAttachments: boolean;
  cachesForAnHour: boolean;
}

export function estimateInput(body: Json): InputEstimate {
  const estimate = { tokens: TEMPLATE_TOKENS, hasAttachments: false, cachesForAnHour: false };

  function add(value: unknown, isPart: boolean, depth: number): void {
    if (depth > METER_LIMITS.depth) {
      throw new CordonError("LIMIT_EXCEEDED", `The request is over ${METER_LIMITS.depth} levels deep.`, {
        fix: "Send less deeply nested JSON.",
      });
    }
    if (!isCollection(value)) estimate.tokens += tokensAtMost(String(value));
    else if (Array.isArray(value)) for (const item of value) add(item, isPart, depth + 1);
    else addFields(value as Json, isPart, depth);
  }

  function addFields(fields: Json, isPart: boolean, depth: number): void {
    if (fieldsOf(fields.cache_control).ttl === "1h") estimate.cachesForAnHour = true;
    const media = isPart && depth > 0 && mediaKindOf(fields);
    if (media) {
      estimate.tokens += IMAGE_TOKENS;
      estimate.hasAttachments ||= media === "attachment";
      return;
    }
    for (const [key, item] of Object.entries(fields)) {
      estimate.tokens += 1 + tokensAtMost(key);
      // Encrypted thinking is billed as the text inside it.
      if (isPart && ENCRYPTED.has(key) && typeof item === "string")
        estimate.tokens += Math.ceil(item.length / 3);
      else add(item, isPart && (HOLDS_PARTS.has(key) || (depth === 0 && key === "input")), depth + 1);
    }
  }

  add(body, true, 0);
  const tools = itemsOf(body.tools);
  const builtIn = tools.filter(({ type }) => /_\d{8}$/.test(String(type)));
  if (tools.length > 0) estimate.tokens += TOOL_USE_TOKENS + BUILT_IN_TOOL_TOKENS * builtIn.length;
  return estimate;
}
