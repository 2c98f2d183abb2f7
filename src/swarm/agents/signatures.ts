// Some OpenAI-compatible servers sign a model's tool calls, and refuse a later turn that lacks the signatures. The model
// library would drop them.

import type { ModelMessage } from "ai";
import * as z from "zod";

const extra = z.json().nullish();
/** Google's API signs in `extra_content`, LiteLLM in `provider_specific_fields` and OpenRouter in `reasoning_details`. */
const signedMessage = z.object({
  reasoning_details: extra,
  tool_calls: z.array(
    z.object({ extra_content: extra, provider_specific_fields: extra, thought_signature: extra }),
  ),
});
const signedReply = z.object({ choices: z.tuple([z.object({ message: signedMessage })], z.unknown()) });

/** The library copies these options into the request as they are. */
function echoing<Part extends { providerOptions?: object }>(part: Part, fields: object = {}): Part {
  const given = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined);
  if (given.length === 0) return part;
  return {
    ...part,
    providerOptions: { ...part.providerOptions, openaiCompatible: Object.fromEntries(given) },
  };
}

/** The message, with the signatures that the server's own reply, `body`, has for it. */
export function withSignatures(message: ModelMessage, body: unknown): ModelMessage {
  const signed = signedReply.safeParse(body).data?.choices[0].message;
  if (!signed || message.role !== "assistant" || typeof message.content === "string") return message;
  const { tool_calls: calls, ...ofMessage } = signed;
  const content = message.content.map((part) =>
    part.type === "tool-call" ? echoing(part, calls.shift()) : part,
  );
  return echoing({ ...message, content }, ofMessage);
}
