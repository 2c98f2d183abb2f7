// The signers that the user trusts, and what a skill's signature is worth in their light.

import { createPublicKey, type KeyObject } from "node:crypto";
import { LRUCache } from "lru-cache";
import { CordonError } from "../errors.js";
import { hashJson } from "../hash.js";
import {
  certificatesIn,
  checkSignature,
  keyFingerprint,
  readPem,
  SIGNATURE_FILE,
  type SignatureCheck,
  type SkillContent,
} from "../skill/index.js";
import { inTransaction, type Stores } from "../store/index.js";
import type { Caller } from "./caller.js";
import { logDecision } from "./decisions.js";

const MAX_REMEMBERED_CHECKS = 512;

/** Checking a certificate chain takes several milliseconds. */
const checks = new LRUCache<string, SignatureCheck>({ max: MAX_REMEMBERED_CHECKS });

export async function signatureOf(stores: Stores, content: SkillContent): Promise<SignatureCheck> {
  if (!content.files.some(({ path }) => path === SIGNATURE_FILE)) return { state: "unsigned" };
  const rows = await stores.store.selectFrom("trusted_signers").select("pem").execute();
  const signers = rows.map(({ pem }) => pem);
  // The minute is in the key because certificates expire.
  const key = hashJson([content.digest, signers, stores.now().toISOString().slice(0, 16)]);
  const check = checks.get(key) ?? (await checkSignature(content, signers, stores.now()));
  checks.set(key, check);
  return check;
}

export function refuseInvalidSignature(name: string, { state, reason }: SignatureCheck): void {
  if (state !== "invalid") return;
  throw new CordonError("INTEGRITY_FAILED", `The signature of ${name} is invalid: ${reason}.`, {
    fix: "Get a fresh copy from its publisher. If the skill is yours, run `cordon sign` again.",
  });
}

export interface TrustedSigner {
  kind: "signer";
  path: string;
  fingerprints: string[];
}

/** By name, not content: trusting a project's settings must never trust a key that is tucked into them. */
export const namesSigner = (path: string): boolean => /\.(pem|crt|cer|pub)$/i.test(path);

function publicKeysIn(pem: string): KeyObject[] {
  const certificates = certificatesIn(pem);
  return certificates.length > 0 ? certificates.map(({ publicKey }) => publicKey) : [createPublicKey(pem)];
}

/** Trusts, or stops trusting, the key in a PEM file or that of each certificate in it. */
export async function trustSigner(
  stores: Stores,
  caller: Caller,
  path: string,
  trusted: boolean,
): Promise<TrustedSigner> {
  const rows = readPem(path, "a public key or certificate", publicKeysIn).map((key) => ({
    fingerprint: keyFingerprint(key),
    pem: key.export({ type: "spki", format: "pem" }).toString(),
  }));
  const fingerprints = rows.map(({ fingerprint }) => fingerprint);
  await inTransaction(stores.store, async (store) => {
    const known = await store
      .deleteFrom("trusted_signers")
      .where("fingerprint", "in", fingerprints)
      .returning("pem")
      .execute();
    if (!trusted && known.length === 0) {
      throw new CordonError("NOT_FOUND", `You have not trusted the signer in ${path}.`, {
        fix: "Give the file that you trusted.",
      });
    }
    if (trusted) {
      await store
        .insertInto("trusted_signers")
        .values(rows)
        .onConflict((same) => same.doNothing())
        .execute();
    }
    const event = trusted ? "signer_trusted" : "signer_distrusted";
    await logDecision({ ...stores, store }, caller, { event, details: { path, fingerprints } });
  });
  return { kind: "signer", path, fingerprints };
}
