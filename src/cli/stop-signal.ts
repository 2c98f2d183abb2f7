/** The exit code of a command that was stopped before its work was done. */
export const INTERRUPTED = 130;

/** Aborts on Ctrl-C, `kill` or a closed terminal, so that the command can end in good order. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(name, () => stop.abort());
  return stop.signal;
}
