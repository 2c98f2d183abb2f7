import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { proxySettings } from "../config/index.js";
import { CordonError, messageOf } from "../errors.js";
import { megabytes, SOURCE_LIMITS } from "./tree-writer.js";

/** @limit Redirects in a download */
const MAX_REDIRECTS = 10;

/** Saves the body of a GET, and gives its status. Follows the proxy variables and waits out a rate limit. */
export async function download(address: string, file: string, env: NodeJS.ProcessEnv): Promise<number> {
  const { EnvHttpProxyAgent, request } = await import("undici");
  const dispatcher = new EnvHttpProxyAgent(proxySettings(env));
  const signal = AbortSignal.timeout(SOURCE_LIMITS.fetchSeconds * 1000);
  let url = new URL(address);
  try {
    for (let redirects = 0, retries = 0; ; ) {
      const reply = await request(url, { dispatcher, signal, headers: { "user-agent": "cordon" } });
      const { statusCode: status, headers } = reply;
      if (status >= 300 && status < 400 && headers.location) {
        const next = new URL(String(headers.location), url);
        if (++redirects > MAX_REDIRECTS) throw new Error(`more than ${MAX_REDIRECTS} redirects`);
        if (![url.protocol, "https:"].includes(next.protocol)) throw new Error("a redirect away from HTTPS");
        url = next;
        await reply.body.dump();
      } else if (status === 429) {
        await reply.body.dump();
        await sleep(1000 * secondsToWait(url, String(headers["retry-after"] ?? 1), ++retries));
      } else {
        await pipeline(reply.body, capped, createWriteStream(file));
        return status;
      }
    }
  } catch (error) {
    if (error instanceof CordonError) throw error;
    throw new CordonError("SOURCE_UNAVAILABLE", `Could not download ${address}: ${messageOf(error)}`, {
      fix: "Check the address, your connection and HTTPS_PROXY, then try again.",
      cause: error,
    });
  } finally {
    await dispatcher.destroy();
  }
}

export async function downloadFile(address: string, file: string, env: NodeJS.ProcessEnv): Promise<void> {
  const status = await download(address, file, env);
  if (status === 200) return;
  const code = status === 404 ? "NOT_FOUND" : "SOURCE_UNAVAILABLE";
  throw new CordonError(code, `${address} answered ${status}.`, {
    fix: "Check the address, then try again.",
  });
}

function secondsToWait(url: URL, retryAfter: string, attempt: number): number {
  const asked = /^\d+$/.test(retryAfter) ? Number(retryAfter) : (Date.parse(retryAfter) - Date.now()) / 1000;
  const seconds = Number.isNaN(asked) ? 1 : Math.max(0, Math.ceil(asked));
  if (attempt <= SOURCE_LIMITS.rateLimitRetries && seconds <= SOURCE_LIMITS.rateLimitWaitSeconds)
    return seconds;
  throw new CordonError(
    "SOURCE_UNAVAILABLE",
    `${url.host} is rate-limiting requests from this address (429).`,
    {
      fix: `Try again in ${Math.max(seconds, 1)} seconds.`,
    },
  );
}

async function* capped(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > SOURCE_LIMITS.downloadBytes) {
      throw new CordonError(
        "LIMIT_EXCEEDED",
        `The download is over ${megabytes(SOURCE_LIMITS.downloadBytes)}.`,
        {
          fix: "Unpack it yourself and add the skill's folder.",
        },
      );
    }
    yield chunk;
  }
}
