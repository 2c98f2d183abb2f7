import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { MCP_LIMITS } from "./limits.js";
import { escapedLines, restoredWrites } from "./long-numbers.js";
import type { Service } from "./service.js";

interface Listener {
  /** Resolves when the client has gone for good. */
  ended: Promise<void>;
  close(): Promise<void>;
}

export function listenOnStdio(service: Service, agent: string, warn: (message: string) => void): Listener {
  const maxBufferSize = MCP_LIMITS.messageMb * 2 ** 20;
  const transport = new StdioServerTransport(
    escapedLines(process.stdin, maxBufferSize),
    restoredWrites(process.stdout),
    { maxBufferSize },
  );
  const handle = serveStdio(() => service.lastingServerFor(agent), {
    transport,
    onerror: ({ message }) => warn(message),
  });
  const ended = new Promise<void>((resolve) => {
    const { onclose } = transport;
    transport.onclose = () => {
      onclose?.();
      resolve();
    };
  });
  return { ended, close: () => handle.close() };
}
