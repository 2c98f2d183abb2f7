// Checks a skill's OpenSSF Model Signing bundle, and reads the keys and certificates for it.

import { createPublicKey, hash, type KeyObject, verify, X509Certificate } from "node:crypto";
import type { Bundle, Envelope } from "@sigstore/bundle";
import type { Bundle as Parsed } from "@sigstore/protobuf-specs";
import * as z from "zod";
import { readBoundedFile } from "../config/index.js";
import { CordonError, messageOf } from "../errors.js";
import { readSkillFile } from "./content.js";
import { isDesktopFile } from "./links.js";
import type { SkillContent } from "./skill.js";

export const SIGNATURE_FILE = "skill.oms.sig";
export const SIGNED_PAYLOAD_TYPE = "application/vnd.in-toto+json";
export const SIGNED_PREDICATE_TYPE = "https://model_signing/signature/v1.0";
/** @limit A signature */
const MAX_SIGNATURE_BYTES = 8 * 1024 * 1024;
/** @limit Certificates in its chain */
const MAX_CHAIN_LENGTH = 8;
const CODE_SIGNING = "1.3.6.1.5.5.7.3.3";
/** @limit A key or certificate file */
const MAX_PEM_BYTES = 2 ** 20;

export interface SignatureCheck {
  /** `untrusted`: nothing is wrong with it, but it does not show that a signer the user trusts wrote every file. */
  state: "unsigned" | "trusted" | "untrusted" | "invalid";
  /** What the certificate calls the signer, or the key's fingerprint. Only a claim unless `trusted`. */
  signer?: string;
  /** Why it is not `trusted`. */
  reason?: string;
}

const statementSchema = z.lazy(() =>
  z.object({
    predicateType: z.literal(SIGNED_PREDICATE_TYPE),
    predicate: z.object({
      serialization: z.object({ method: z.literal("files"), ignore_paths: z.array(z.string()).default([]) }),
      resources: z.array(z.object({ name: z.string(), algorithm: z.literal("sha256"), digest: z.string() })),
    }),
  }),
);

/**
 * `bundleFromJSON` is stricter than Model Signing: it refuses a certificate chain in a version 0.3 bundle, which is
 * what signers write. `assertBundle` makes its other checks.
 */
async function parseBundle(text: string): Promise<{ bundle: Bundle; envelope: Envelope }> {
  const specs = await import("@sigstore/protobuf-specs");
  const assertBundle: (bundle: Parsed) => asserts bundle is Bundle = (await import("@sigstore/bundle"))
    .assertBundle;
  const bundle = specs.Bundle.fromJSON(JSON.parse(text));
  assertBundle(bundle);
  if (
    bundle.content.$case !== "dsseEnvelope" ||
    bundle.content.dsseEnvelope.payloadType !== SIGNED_PAYLOAD_TYPE
  )
    throw new Error("it holds no in-toto statement");
  return { bundle, envelope: bundle.content.dsseEnvelope };
}

/** The bytes that a DSSE signature covers. */
export function signedBytes(payload: Buffer): Buffer {
  const header = `DSSEv1 ${SIGNED_PAYLOAD_TYPE.length} ${SIGNED_PAYLOAD_TYPE} ${payload.length} `;
  return Buffer.concat([Buffer.from(header), payload]);
}

export function hashNameFor(key: KeyObject): string | null {
  if (key.asymmetricKeyType === "ed25519") return null;
  const curve = key.asymmetricKeyDetails?.namedCurve;
  return curve === "secp384r1" ? "sha384" : curve === "secp521r1" ? "sha512" : "sha256";
}

/** The name by which a bundle refers to a public key. */
export function keyFingerprint(key: KeyObject): string {
  return hash("sha256", key.export({ type: "spki", format: "pem" }));
}

/** Checks a skill's OpenSSF Model Signing bundle against the user's keys and root certificates (PEM). */
export async function checkSignature(
  content: SkillContent,
  signers: string[],
  now = new Date(),
): Promise<SignatureCheck> {
  const file = content.files.find(({ path }) => path === SIGNATURE_FILE);
  if (!file) return { state: "unsigned" };
  try {
    if (file.size > MAX_SIGNATURE_BYTES) throw new Error("it is too large");
    const { bundle, envelope } = await parseBundle(new TextDecoder().decode(readSkillFile(content, file)));
    const signedBy = (key: KeyObject) =>
      envelope.signatures.some(({ sig }) =>
        verify(hashNameFor(key), signedBytes(envelope.payload), key, sig),
      );
    const trusted = signers.map((pem) => createPublicKey(pem));
    const identity = identifySigner(bundle, signedBy, trusted, now);
    if (identity.state === "invalid") return identity;

    const { predicate } = statementSchema.parse(JSON.parse(envelope.payload.toString()));
    const { differing, exempt } = compareWithSigned(content, predicate);
    if (differing.length > 0) {
      return {
        ...identity,
        state: "invalid",
        reason: `these differ from what was signed: ${differing.join(", ")}`,
      };
    }
    if (exempt.length > 0 && identity.state === "trusted") {
      return { ...identity, state: "untrusted", reason: `the signature leaves out ${exempt.join(", ")}` };
    }
    return identity;
  } catch (error) {
    const cause =
      error instanceof z.ZodError ? `unexpected ${error.issues[0]?.path.join(".")}` : messageOf(error);
    return { state: "invalid", reason: `${SIGNATURE_FILE} is not a Model Signing bundle: ${cause}` };
  }
}

function identifySigner(
  { verificationMaterial: { content: material } }: Bundle,
  signedBy: (key: KeyObject) => boolean,
  trusted: KeyObject[],
  now: Date,
): SignatureCheck {
  const forged = { state: "invalid", reason: "the signature was not made by the key that it names" } as const;

  const listed =
    material.$case === "x509CertificateChain"
      ? material.x509CertificateChain.certificates
      : material.$case === "certificate"
        ? [material.certificate]
        : [];
  if (listed.length > MAX_CHAIN_LENGTH) throw new Error(`it has over ${MAX_CHAIN_LENGTH} certificates`);
  const chain = listed.map(({ rawBytes }) => new X509Certificate(rawBytes));
  const [leaf] = chain;
  if (leaf) {
    const signer = /^CN=(.*)$/m.exec(leaf.subject ?? "")?.[1] ?? leaf.subjectAltName ?? leaf.fingerprint256;
    if (!signedBy(leaf.publicKey)) return { ...forged, signer };
    const reason = whyUntrusted(leaf, chain, trusted, now);
    return reason ? { state: "untrusted", signer, reason } : { state: "trusted", signer };
  }

  if (material.$case !== "publicKey") throw new Error("it names no key or certificate");
  const key = trusted.find(signedBy);
  if (key) return { state: "trusted", signer: keyFingerprint(key) };
  const signer = material.publicKey.hint || undefined;
  if (trusted.some((known) => keyFingerprint(known) === signer)) return { ...forged, signer };
  return { state: "untrusted", signer, reason: "you have not trusted its key" };
}

function whyUntrusted(leaf: X509Certificate, chain: X509Certificate[], trusted: KeyObject[], now: Date) {
  if (trusted.some((key) => key.equals(leaf.publicKey))) return undefined;
  // Node's `keyUsage` is the extended usage. A web server's certificate under a trusted root signs no code.
  if (leaf.keyUsage && !leaf.keyUsage.includes(CODE_SIGNING))
    return "its certificate is not for signing code";
  let current: X509Certificate | undefined = leaf;
  for (let depth = 0; current && depth < MAX_CHAIN_LENGTH; depth++) {
    const child: X509Certificate = current;
    // A bundle carries no trusted time of signing, so its certificates must hold today.
    if (now < new Date(child.validFrom) || now > new Date(child.validTo)) {
      return `its certificate holds only from ${child.validFrom} to ${child.validTo}`;
    }
    if (trusted.some((key) => child.verify(key))) return undefined;
    current = chain.find(
      (parent) => parent.ca && child.checkIssued(parent) && child.verify(parent.publicKey),
    );
  }
  return "its certificate does not lead to a root that you trust";
}

function compareWithSigned(content: SkillContent, predicate: z.infer<typeof statementSchema>["predicate"]) {
  const signed = new Map(predicate.resources.map(({ name, digest }) => [name, digest]));
  const ignored = (path: string) =>
    predicate.serialization.ignore_paths.some((prefix) => `${path}/`.startsWith(`${prefix}/`));
  const differing: string[] = [];
  const exempt: string[] = [];
  for (const { path, sha256, link } of content.files) {
    const digest = signed.get(path);
    signed.delete(path);
    if (path === SIGNATURE_FILE || (digest === sha256 && link === undefined)) continue;
    if (digest !== undefined || !ignored(path)) differing.push(path);
    else if (!/^\.git(ignore|attributes)$/.test(path)) exempt.push(path);
  }
  return {
    differing: [...differing, ...[...signed.keys()].filter((path) => !isDesktopFile(path))].sort(),
    exempt,
  };
}

export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((block) => new X509Certificate(block));
}

export function readPem<T>(file: string, what: string, parse: (pem: string) => T): T {
  try {
    return parse(new TextDecoder().decode(readBoundedFile(file, MAX_PEM_BYTES, { pipes: true })));
  } catch (error) {
    throw new CordonError("BAD_INPUT", `${file} is not ${what} in PEM form: ${messageOf(error)}`, {
      fix: `Give the path of ${what}.`,
      cause: error,
    });
  }
}
