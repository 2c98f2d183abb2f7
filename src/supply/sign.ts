import {
  createHash,
  createPrivateKey,
  createPublicKey,
  type KeyObject,
  sign as signBytes,
} from "node:crypto";
import { join, resolve } from "node:path";
import { appendAudit } from "../audit/index.js";
import { replaceFile } from "../config/index.js";
import type { Caller } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { resolveSkill } from "../gate/index.js";
import { isWithin } from "../policy/index.js";
import type { Services } from "../run/index.js";
import {
  certificatesIn,
  hashNameFor,
  keyFingerprint,
  readPem,
  SIGNATURE_FILE,
  SIGNED_PAYLOAD_TYPE,
  SIGNED_PREDICATE_TYPE,
  type Skill,
  signedBytes,
} from "../skill/index.js";

const MAKE_A_KEY = "Make one with `openssl ecparam -name prime256v1 -genkey -noout -out key.pem`.";

/** PEM files. */
export interface SigningFiles {
  key: string;
  certificate?: string;
}

/** Writes an OpenSSF Model Signing bundle over every file of the skill. Paths are absolute. */
export async function signSkill(skill: Skill, files: SigningFiles) {
  const key = readPem(files.key, "an unencrypted private key", (pem) => createPrivateKey(pem));
  if (key.asymmetricKeyType !== "ec") {
    throw new CordonError("BAD_INPUT", `${files.key} is not an elliptic-curve key.`, { fix: MAKE_A_KEY });
  }
  if (isWithin(files.key, skill.root) || isWithin(files.key, skill.path)) {
    throw new CordonError("BAD_INPUT", `${files.key} is inside the skill, and would be published with it.`, {
      fix: "Move the key out of the skill's folder.",
    });
  }
  const signed = skill.files.filter(({ path }) => path !== SIGNATURE_FILE);
  const link = signed.find((file) => file.link);
  if (link) {
    throw new CordonError("BAD_INPUT", `${link.path} is a link, which a signature cannot cover.`, {
      fix: "Replace it with a copy of its target.",
    });
  }
  const rootHash = createHash("sha256");
  for (const { sha256 } of signed) rootHash.update(sha256, "hex");
  const payload = Buffer.from(
    JSON.stringify({
      _type: "https://in-toto.io/Statement/v1",
      subject: [{ name: skill.name, digest: { sha256: rootHash.digest("hex") } }],
      predicateType: SIGNED_PREDICATE_TYPE,
      predicate: {
        serialization: {
          method: "files",
          hash_type: "sha256",
          allow_symlinks: false,
          ignore_paths: [
            SIGNATURE_FILE,
            ...skill.omitted.map(({ path }) => path).filter((path) => path === ".git"),
          ],
        },
        resources: signed.map(({ path, sha256 }) => ({ name: path, algorithm: "sha256", digest: sha256 })),
      },
    }),
  );
  const fingerprint = keyFingerprint(createPublicKey(key));
  const { bundleToJSON, toDSSEBundle } = await import("@sigstore/bundle");
  const signature = signBytes(hashNameFor(key), signedBytes(payload), key);
  const bundle = toDSSEBundle({
    artifact: payload,
    artifactType: SIGNED_PAYLOAD_TYPE,
    signature,
    keyHint: fingerprint,
  });
  if (files.certificate) {
    const x509CertificateChain = { certificates: chainFor(key, files.certificate) };
    bundle.verificationMaterial.content = { $case: "x509CertificateChain", x509CertificateChain };
  }
  const file = join(skill.root, SIGNATURE_FILE);
  replaceFile(file, `${JSON.stringify(bundleToJSON(bundle))}\n`);
  return { skill: skill.name, file, fingerprint, files: signed.length };
}

export async function sign(
  services: Services,
  caller: Caller,
  reference: string,
  { key, certificate }: SigningFiles,
) {
  const files = {
    key: resolve(caller.cwd, key),
    certificate: certificate && resolve(caller.cwd, certificate),
  };
  const signed = await signSkill(resolveSkill(services, caller, reference), files);
  const details = { file: signed.file, fingerprint: signed.fingerprint };
  await appendAudit(
    services.store,
    { event: "skill_signed", skill: signed.skill, actor: caller.actor, details },
    services.now(),
  );
  return signed;
}

function chainFor(key: KeyObject, file: string): { rawBytes: Buffer }[] {
  const chain = readPem(file, "a certificate chain", certificatesIn);
  if (!chain[0]?.checkPrivateKey(key)) {
    throw new CordonError("BAD_INPUT", `The first certificate in ${file} is not that of the key.`, {
      fix: "Put the signing certificate first, followed by its issuers.",
    });
  }
  return chain.map(({ raw }) => ({ rawBytes: raw }));
}
