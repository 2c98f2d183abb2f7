import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { CordonError } from "../errors.js";
import { MCP_LIMITS } from "./limits.js";
import { escapedLines, restoredWrites } from "./long-numbers.js";
import type { Service } from "./service.js";

interface Listener {
  /** Resolves when the client has gone for good, and rejects if its input cannot be read. */
  ended: Promise<void>;
  close(): Promise<void>;
}

export function listenOnStdio(service: Service, agent: string, warn: (message: string) => void): Listener {
  const maxBufferSize = MCP_LIMITS.messageMb * 2 ** 20;
  const input = escapedLines(process.stdin, maxBufferSize);
  const transport = new StdioServerTransport(input, restoredWrites(process.stdout), { maxBufferSize });
  const handle = serveStdio(() => service.lastingServerFor(agent), {
    transport,
    onerror: ({ message }) => void (input.errored || warn(message)),
  });
  const ended = new Promise<void>((resolve, reject) => {
    const fix = "Start `cordon mcp` from an MCP client, and put large data in a file.";
    input.on("error", ({ message }) => reject(new CordonError("BAD_INPUT", message, { fix })));
    const { onclose } = transport;
    transport.onclose = () => {
      onclose?.();
      resolve();
    };
  });
  return { ended, close: () => handle.close() };
}
