// The meter's refusals, as errors that a provider could have sent.
import type { CordonError } from "../../errors.js";
import type { Reply } from "../exchange.js";
import { streamOf } from "./bodies.js";

/** Codex tries again after a 402, 403 or 429, and no client does after a 400. */
const FINAL = { status: 400, statusText: "Bad Request" };
const PASSING = { status: 503, statusText: "Service Unavailable" };
/** On this status, Codex goes straight to plain requests. */
const NO_WEBSOCKET = { status: 426, statusText: "Upgrade Required" };

/** The body has the fields that Anthropic's, OpenAI's and Google's clients each look for. */
export function refusalReply(error: CordonError, opensWebSocket = false): Reply {
  const mayPass = !opensWebSocket && ["SOURCE_UNAVAILABLE", "STORE_UNUSABLE"].includes(error.code);
  const body = JSON.stringify({
    type: "error",
    error: {
      type: mayPass ? "api_error" : "invalid_request_error",
      code: error.code.toLowerCase(),
      param: null,
      message: `Cordon refused this model call. ${error.message} ${error.fix}`,
    },
  });
  const headers = {
    "content-type": "application/json",
    "content-length": String(Buffer.byteLength(body)),
    "x-should-retry": String(mayPass),
  };
  return { ...(opensWebSocket ? NO_WEBSOCKET : mayPass ? PASSING : FINAL), headers, body: streamOf(body) };
}
