// An orchestrator signs each step of a plan that was approved on its machine. A worker that was given that machine's
// public key takes the signature as the approval. Being able to write to the queue is not enough to make one.

import { createPrivateKey, createPublicKey, type KeyObject, sign, verify } from "node:crypto";
import { hmac, machineKey } from "../../coordination/index.js";
import { CordonError } from "../../errors.js";
import { stringifyJson } from "../../json.js";
import { isRecord } from "../../skill/index.js";
import type { Stores } from "../../store/index.js";

/** The PKCS #8 encoding of an Ed25519 key is these bytes and then its seed. */
const ED25519_PREFIX = "302e020100300506032b657004220420";

export function signingKeyOf(stores: Stores): KeyObject {
  const seed = hmac(machineKey(stores), "signs approved plans");
  return createPrivateKey({ key: Buffer.from(ED25519_PREFIX + seed, "hex"), format: "der", type: "pkcs8" });
}

/** In hex, so that it never starts with a dash. */
export const approverKeyOf = (stores: Stores): string =>
  Buffer.from(createPublicKey(signingKeyOf(stores)).export({ format: "jwk" }).x ?? "", "base64url").toString(
    "hex",
  );

export function readApproverKey(text: string): KeyObject {
  const x = Buffer.from(text, "hex").toString("base64url");
  if (/^[0-9a-f]{64}$/.test(text))
    return createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" });
  throw new CordonError("BAD_INPUT", "An approver's key has 64 hex digits.", {
    fix: "Run `cordon swarm key` on the machine where plans are approved.",
  });
}

const bytesOf = (content: object) => Buffer.from(stringifyJson(content));

export const signed = (content: object, key: KeyObject): object => ({
  ...content,
  signature: sign(null, bytesOf(content), key).toString("hex"),
});

/** `given` is a delivery as it came from the queue. The signature covers all of it. */
export function isSignedBy(given: unknown, keys: KeyObject[]): boolean {
  if (!isRecord(given)) return false;
  const { signature, ...content } = given;
  if (typeof signature !== "string") return false;
  return keys.some((key) => verify(null, bytesOf(content), key, Buffer.from(signature, "hex")));
}
