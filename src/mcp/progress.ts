import type { ServerContext } from "@modelcontextprotocol/server";
import type { ToolCall } from "../api/index.js";

const EVERY_MS = 500;
const MAX_MESSAGE_BYTES = 200;

/** If the client asked: reports the seconds that have passed and the last line printed, until `stop`. */
export function reportProgress({ mcpReq }: ServerContext): { onOutput?: ToolCall["onOutput"]; stop(): void } {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return { stop: () => {} };
  const started = performance.now();
  let message = "running";
  const timer = setInterval(() => {
    const progress = Math.round(performance.now() - started) / 1000;
    // A client that has gone needs no progress.
    mcpReq
      .notify({ method: "notifications/progress", params: { progressToken, progress, message } })
      .catch(() => {});
  }, EVERY_MS);
  return {
    onOutput(_, chunk) {
      const lines = chunk.subarray(-MAX_MESSAGE_BYTES).toString().trim();
      message = lines.split(/[\r\n]/).at(-1) || message;
    },
    stop: () => clearInterval(timer),
  };
}
