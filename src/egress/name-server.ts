// The DNS server that a sandbox sees. Everything that arrives here is untrusted.
import type { Socket } from "node:net";
import { type Answer, decode, encode, RECURSION_AVAILABLE, RECURSION_DESIRED } from "dns-packet";
import { EGRESS_LIMITS } from "./limits.js";
import type { Names } from "./names.js";
import { readBytes } from "./socks.js";

const NO_SUCH_NAME = 3;
const MAX_QUERY_BYTES = 512;

/** Every name has one IPv4 address and no other record. Throws for what is no query. */
export function answerQuery(names: Names, query: Buffer): Buffer {
  const { id, questions: [question] = [] } = decode(query.subarray(0, MAX_QUERY_BYTES));
  if (question === undefined) throw new Error("the query has no question");
  const { name, type } = question;
  const data = type === "A" ? names.addressOf(name) : undefined;
  const answers: Answer[] = data ? [{ type: "A", name, data, ttl: 60 }] : [];
  const flags = RECURSION_DESIRED | RECURSION_AVAILABLE | (type === "A" && !data ? NO_SUCH_NAME : 0);
  return encode({ type: "response", id, flags, questions: [question], answers });
}

/** Answers queries over TCP until the client leaves, stalls or sends something else. */
export async function serveQueries(names: Names, client: Socket): Promise<void> {
  client.setNoDelay().setTimeout(EGRESS_LIMITS.handshakeMs, () => client.destroy());
  for (;;) {
    const answer = answerQuery(names, await readBytes(client, (await readBytes(client, 2)).readUInt16BE()));
    const length = Buffer.from([answer.length >> 8, answer.length & 0xff]);
    await new Promise((written) => client.write(Buffer.concat([length, answer]), written));
  }
}
