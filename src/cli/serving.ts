// What the commands that serve until they are stopped have in common.
import { CordonError } from "../errors.js";

export function portNumber(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new CordonError("BAD_INPUT", `--port cannot be ${JSON.stringify(text)}.`, {
    fix: "Give a number up to 65535, or 0 for any free port.",
  });
}

export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(name, () => stop.abort());
  return stop.signal;
}
