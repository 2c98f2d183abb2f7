// Codex's record of a session, one JSON document a line. It lies where a command in Codex's sandbox cannot write.
import { closeSync, existsSync, fstatSync, openSync, readSync } from "node:fs";

/** How far back to look, a short way first. */
const SEARCHED_MB = [1, 256];

/**
 * The payload of the last whole entry that holds `marker`. The marker must have JSON's quotes in it. In the text of a
 * message those would be escaped, so nothing that the model writes can match.
 */
export function latestEntry(transcript: string | undefined, marker: string): unknown {
  if (transcript === undefined || !existsSync(transcript)) return undefined;
  const descriptor = openSync(transcript, "r");
  try {
    const { size } = fstatSync(descriptor);
    for (const megabytes of SEARCHED_MB) {
      const tail = Buffer.alloc(Math.min(size, megabytes * 2 ** 20));
      readSync(descriptor, tail, { position: size - tail.length });
      const at = tail.lastIndexOf(marker);
      const [start, end] = [tail.lastIndexOf("\n", at), tail.indexOf("\n", at)];
      if (at >= 0 && end >= 0 && (start >= 0 || tail.length === size))
        return JSON.parse(tail.toString("utf8", start + 1, end)).payload;
    }
    return undefined;
  } finally {
    closeSync(descriptor);
  }
}
