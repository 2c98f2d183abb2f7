import type { Api } from "../api/index.js";

const RENEW_MS = 2000;
/**
 * A browser lets a page in a background tab call only once a minute.
 * @limit Silence before the page no longer gets a run's questions
 */
const PAGE_GONE_MS = 90_000;

/** Tells runs that they can ask here, for as long as a browser has the page open. */
export class Presence {
  readonly #sign: ReturnType<Api["consolePresence"]>;
  #seenAt = 0;
  #timer?: NodeJS.Timeout;

  constructor(api: Api) {
    this.#sign = api.consolePresence();
  }

  pageSeen(): void {
    this.#seenAt = performance.now();
    if (this.#timer) return;
    this.#timer = setInterval(() => this.#renew(), RENEW_MS).unref();
    this.#renew();
  }

  end(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#sign.end();
  }

  #renew(): void {
    try {
      if (performance.now() - this.#seenAt < PAGE_GONE_MS) this.#sign.renew();
      else this.end();
    } catch {
      // With a full or read-only disk the sign lapses, and runs are denied as if no console were open.
    }
  }
}
