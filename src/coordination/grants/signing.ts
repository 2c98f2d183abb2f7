import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CordonError, systemCodeOf } from "../../errors.js";
import type { Space } from "../space.js";

const KEY_BYTES = 32;

/** Kept outside the store, so that being able to write the store is not enough to make a grant. */
function machineKey({ cordonHome }: Space): Buffer {
  const file = join(cordonHome, "grant.key");
  if (!existsSync(file)) {
    // A link appears whole or not at all, and never replaces the key of a process that got there first.
    const draft = `${file}.${randomBytes(6).toString("hex")}`;
    writeFileSync(draft, randomBytes(KEY_BYTES), { mode: 0o600, flush: true });
    try {
      linkSync(draft, file);
    } catch (error) {
      if (systemCodeOf(error) !== "EEXIST") throw error;
    } finally {
      rmSync(draft);
    }
  }
  const key = readFileSync(file);
  if (key.length === KEY_BYTES) return key;
  throw new CordonError("STORE_UNUSABLE", `The signing key ${file} is damaged.`, {
    fix: "Delete it. A new one is made, and live grants have to be requested again.",
  });
}

export const hmac = (key: Buffer, text: string): string =>
  createHmac("sha256", key).update(text).digest("hex");

export function isSameSignature(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}

/** Covers the whole record. Each project and environment has a key of its own. */
export const grantSignatureOf = (space: Space, record: string): string =>
  hmac(Buffer.from(hmac(machineKey(space), space.scope), "hex"), record);
