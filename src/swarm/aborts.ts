export interface Stop {
  signal: AbortSignal;
  abort(): void;
  release(): void;
}

/**
 * A controller that also aborts with any of `sources`. Call `release` when done: unlike `AbortSignal.any`, it
 * then leaves nothing on a source that lasts as long as the process.
 */
export function abortedBy(...sources: (AbortSignal | undefined)[]): Stop {
  const controller = new AbortController();
  const abort = () => controller.abort();
  for (const source of sources) source?.addEventListener("abort", abort);
  if (sources.some((source) => source?.aborted)) abort();
  const release = () => {
    for (const source of sources) source?.removeEventListener("abort", abort);
  };
  return { signal: controller.signal, abort, release };
}
