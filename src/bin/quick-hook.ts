// The hook's first look at a call. The build makes a small script of it, in which every `import()` fails.
// It can only leave a call alone. Whatever needs an answer or a library, or fails, is judged again by the whole program.
import { existsSync, readSync } from "node:fs";
import { leavesAlone } from "../hosts/index.js";
import { CLIENT } from "./inside-client.js";

const MAX_QUICK_BYTES = 2 ** 20;

/** If it is not, the input is still there to be read. `keepCode` saves the functions that have run so far. */
export async function isCallLeftAlone(host: string, keepCode: () => void): Promise<boolean> {
  if (existsSync(CLIENT)) return false;
  const input = Buffer.allocUnsafe(MAX_QUICK_BYTES);
  let size = 0;
  try {
    // Opening `process.stdin` takes longer than checking the call.
    for (let count = -1; count !== 0 && size < input.length; size += count)
      count = readSync(0, input, size, input.length - size, null);
    const payload = input.subarray(0, size);
    if (size < input.length && (await leavesAlone(host, payload))) {
      // The check of a command runs the most functions.
      if (payload.includes('"command"')) keepCode();
      return true;
    }
  } catch {
    // The whole program waits for input that is not ready, and reports a failure that happens again.
  }
  if (size > 0) process.stdin.unshift(input.subarray(0, size));
  return false;
}
