// Tells whether a tunnel carries unencrypted HTTP, without holding up a protocol in which the server speaks first.
import type { Socket } from "node:net";

const REQUEST_LINE = /^[A-Z]{3,7} \/\S*( HTTP\/1\.|$)/;
const LOOKED_AT_BYTES = 8192;

/** Waits for either side's first bytes, and leaves them unread. */
export function opensWithHttp(client: Socket, server: Socket): Promise<boolean> {
  return new Promise((resolve) => {
    function look(): void {
      for (const socket of [client, server]) socket.off("readable", look).off("close", look);
      const first: Buffer | null = client.readableLength > 0 ? client.read() : null;
      if (first) client.unshift(first);
      resolve(first !== null && REQUEST_LINE.test(first.toString("latin1", 0, LOOKED_AT_BYTES)));
    }
    for (const socket of [client, server]) socket.on("readable", look).on("close", look);
  });
}
