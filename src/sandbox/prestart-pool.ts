// Which sandboxes are started ahead of their runs, and how long they wait.
import { LRUCache } from "lru-cache";
import type { Prestarted } from "./linux/prestart.js";

/** @limit Sandboxes that are started ahead of a skill's next command, in one process */
const MAX_WAITING = 4;
const MAX_REMEMBERED_KEYS = 1_000;

export interface PrestartLimits {
  warmSandboxes: number;
  warmIdleSeconds: number;
}

export class PrestartPool {
  /** By key, oldest first. */
  readonly #waiting = new Map<string, Prestarted>();
  readonly #unsettled = new Set<Prestarted>();
  readonly #seen = new LRUCache<string, true>({ max: MAX_REMEMBERED_KEYS });
  #isClosed = false;

  /** A sandbox holds its skill's lasting folders while it starts, which would keep a run from rearranging them. */
  async untilMounted(): Promise<void> {
    await Promise.all([...this.#unsettled].map(({ mounted }) => mounted));
  }

  take(key: string): Prestarted | undefined {
    const sandbox = this.#waiting.get(key);
    this.#waiting.delete(key);
    return sandbox?.isWaiting() ? sandbox : undefined;
  }

  /** Call when a run is over. From the second with one key, it keeps a sandbox waiting for the next. */
  replenish(key: string, limits: PrestartLimits, start: () => Prestarted | undefined): void {
    const isRepeat = this.#seen.has(key);
    this.#seen.set(key, true);
    const most = Math.min(MAX_WAITING, limits.warmSandboxes);
    if (!isRepeat || most === 0 || this.#isClosed || this.#waiting.has(key)) return;
    for (const oldest of this.#waiting.keys()) if (this.#waiting.size >= most) this.take(oldest)?.end();
    const sandbox = start();
    if (sandbox === undefined) return;
    this.#waiting.set(key, sandbox);
    const timer = setTimeout(sandbox.end, limits.warmIdleSeconds * 1000).unref();
    this.#unsettled.add(sandbox);
    void sandbox.settled.then(() => {
      clearTimeout(timer);
      if (this.#waiting.get(key) === sandbox) this.#waiting.delete(key);
      this.#unsettled.delete(sandbox);
    });
  }

  /** Ends the sandboxes that wait, and resolves when they are gone. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const sandbox of this.#unsettled) sandbox.end();
    await Promise.all([...this.#unsettled].map(({ settled }) => settled));
  }
}
