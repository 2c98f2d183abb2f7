// Gives each name that a sandbox looks up an address of its own, which leads back to the name when a program connects.
// Nothing is looked up outside for this, so a query can carry no data out.
// A sandbox thus gets no MX, SRV or TXT record, a name that does not exist shows as a refused connection, and a program
// that insists on public addresses refuses these.
import { canonicalHost, isAddress } from "../policy/index.js";
import { EGRESS_LIMITS } from "./limits.js";

/** In a range that is set aside for tests, so no real host has one. */
const addressAt = (index: number): string => `198.18.${1 + Math.floor(index / 250)}.${1 + (index % 250)}`;

/** The sandbox's own address, where it finds the name server. */
export const NAME_SERVER = { address: "198.18.0.1", port: 53 };

export class Names {
  readonly #addresses = new Map<string, string>();
  readonly #names = new Map<string, string>();

  /** Nothing for what is no host name, or is one too many. */
  addressOf(written: string): string | undefined {
    const name = canonicalHost(written);
    if (name === undefined || isAddress(name)) return undefined;
    if (name === "localhost") return "127.0.0.1";
    if (!this.#addresses.has(name) && this.#addresses.size < EGRESS_LIMITS.names) {
      const address = addressAt(this.#addresses.size);
      this.#addresses.set(name, address);
      this.#names.set(address, name);
    }
    return this.#addresses.get(name);
  }

  nameAt(address: string): string | undefined {
    return this.#names.get(address);
  }
}
