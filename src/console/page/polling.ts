// Asks the server every second whether anything has changed, and tells the views when it has.
import { useSyncExternalStore } from "react";
import { type Answer, asFailure, call } from "./api.js";

const POLL_MS = 1000;
/** Expiries and edits to a skill's code write nothing to the store. */
const REFRESH_ANYWAY_MS = 15_000;

interface ServerStatus extends Partial<Answer<"pulse">> {
  link: "connecting" | "live" | "lost" | "locked";
  /** Goes up whenever the views should load again. */
  refreshes: number;
}

let current: ServerStatus = { link: "connecting", refreshes: 0 };
let refreshedAt = 0;
const listeners = new Set<() => void>();

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useServerStatus = (): ServerStatus => useSyncExternalStore(subscribe, () => current);

export async function poll(force = false): Promise<void> {
  try {
    const answer = await call("pulse", {});
    const isDue = !document.hidden && performance.now() - refreshedAt > REFRESH_ANYWAY_MS;
    if (!force && !isDue && answer.stamp === current.stamp && current.link === "live") return;
    refreshedAt = performance.now();
    current = { ...answer, link: "live", refreshes: current.refreshes + 1 };
  } catch (error) {
    current = { ...current, link: asFailure(error).status === 401 ? "locked" : "lost" };
  }
  for (const listener of listeners) listener();
}

export async function keepPolling(): Promise<void> {
  await poll();
  setTimeout(keepPolling, POLL_MS);
}

/** Runs `work` now and at each refresh, never twice at once, until it answers false or `signal` aborts. */
export function onEveryRefresh(signal: AbortSignal, work: () => Promise<boolean>): void {
  let seen: number | undefined;
  let isBusy = false;
  async function check(): Promise<void> {
    if (isBusy || signal.aborted || seen === current.refreshes) return;
    [isBusy, seen] = [true, current.refreshes];
    isBusy = !(await work());
    void check();
  }
  signal.addEventListener("abort", subscribe(check));
  void check();
}
