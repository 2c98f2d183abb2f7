// The tokens that open the console. They live only in this process, as hashes.

import { randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import { CONSOLE_LIMITS } from "./limits.js";

export class Access {
  readonly #hashes = new LRUCache<string, true>({ max: CONSOLE_LIMITS.tokens });
  readonly #hashOf: (token: string) => string;

  constructor(hashOf: (token: string) => string) {
    this.#hashOf = hashOf;
  }

  issue(): string {
    const token = randomBytes(32).toString("base64url");
    this.#hashes.set(this.#hashOf(token), true);
    return token;
  }

  admits(hash: string): boolean {
    return this.#hashes.has(hash);
  }

  /** A link stays in the browser's history and on the terminal, so the page that opens it uses it up. */
  exchange(hash: string): string {
    this.#hashes.delete(hash);
    return this.issue();
  }
}
