// Asks the server every second whether anything has changed, and tells the views when it has.
import { useSyncExternalStore } from "react";
import { type Answer, asFailure, call } from "./api.js";

const POLL_MS = 1000;
/** Expiries and edits to a skill's code write nothing to the store. */
const REFRESH_ANYWAY_MS = 15_000;

interface Pulse extends Partial<Answer<"pulse">> {
  link: "connecting" | "live" | "lost" | "locked";
  /** Goes up whenever the views should load again. */
  beat: number;
}

let current: Pulse = { link: "connecting", beat: 0 };
let beatAt = 0;
const listeners = new Set<() => void>();

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const usePulse = (): Pulse => useSyncExternalStore(subscribe, () => current);

export async function checkPulse(force = false): Promise<void> {
  try {
    const answer = await call("pulse", {});
    const isDue = !document.hidden && performance.now() - beatAt > REFRESH_ANYWAY_MS;
    if (!force && !isDue && answer.stamp === current.stamp && current.link === "live") return;
    beatAt = performance.now();
    current = { ...answer, link: "live", beat: current.beat + 1 };
  } catch (error) {
    current = { ...current, link: asFailure(error).status === 401 ? "locked" : "lost" };
  }
  for (const listener of listeners) listener();
}

export async function keepPulse(): Promise<void> {
  await checkPulse();
  setTimeout(keepPulse, POLL_MS);
}

/** Runs `work` now and after each beat, never twice at once, until it answers false or `signal` aborts. */
export function onEveryBeat(signal: AbortSignal, work: () => Promise<boolean>): void {
  let seen: number | undefined;
  let isBusy = false;
  async function check(): Promise<void> {
    if (isBusy || signal.aborted || seen === current.beat) return;
    [isBusy, seen] = [true, current.beat];
    isBusy = !(await work());
    void check();
  }
  signal.addEventListener("abort", subscribe(check));
  void check();
}
