// Keeps work alive in the guard's eyes, and stops it.

const LONGEST_GAP_SECONDS = 5;

/**
 * A controller that also aborts with any of `sources`. Declare it with `using`: unlike `AbortSignal.any`, it then
 * leaves nothing on a source that lasts as long as the process.
 */
export function abortedBy(
  ...sources: (AbortSignal | undefined)[]
): Pick<AbortController, "signal" | "abort"> & Disposable {
  const controller = new AbortController();
  const abort = () => controller.abort();
  for (const source of sources) source?.addEventListener("abort", abort);
  if (sources.some((source) => source?.aborted)) abort();
  const release = () => {
    for (const source of sources) source?.removeEventListener("abort", abort);
  };
  return { signal: controller.signal, abort, [Symbol.dispose]: release };
}

/** Beats often enough for the guard's limit. The returned function stops it, and waits for a beat under way. */
export function keepBeating(limitSeconds: number, beat: () => Promise<unknown>): () => Promise<unknown> {
  let latest: Promise<unknown> | undefined;
  const timer = setInterval(
    () => {
      // A beat that is lost shows as silence, which is what the guard looks for.
      latest ??= beat()
        .catch(() => {})
        .finally(() => (latest = undefined));
    },
    1000 * Math.min(limitSeconds / 3, LONGEST_GAP_SECONDS),
  );
  return async () => {
    clearInterval(timer);
    return latest;
  };
}
