const LONGEST_GAP_SECONDS = 5;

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
