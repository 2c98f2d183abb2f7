import { LRUCache } from "lru-cache";
import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { createSecureContext, type SecureContext } from "node:tls";
import * as x509 from "@peculiar/x509";
import { bareHost, isAddress, isLocalhost } from "../policy/index.js";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 86_400_000;
const MAX_CACHED_CERTIFICATES = 256;

/** Signs for hosts that have a secret. Its key cannot be exported and ends with this process. */
export interface Authority {
  certificate: string;
  contextFor(host: string): Promise<SecureContext>;
}

const validity = () => ({
  notBefore: new Date(Date.now() - DAY_MS),
  notAfter: new Date(Date.now() + 365 * DAY_MS),
});
const newKeys = (extractable: boolean) =>
  webcrypto.subtle.generateKey(ALGORITHM, extractable, ["sign", "verify"]);

async function issue(host: string, issuer: x509.X509Certificate, signingKey: webcrypto.CryptoKey) {
  const keys = await newKeys(true);
  // A forwarded port does not say which spelling of localhost the client used.
  const names = isLocalhost(host) ? ["localhost", "127.0.0.1", "[::1]"] : [host];
  const certificate = await x509.X509CertificateGenerator.create({
    ...validity(),
    subject: "CN=Cordon proxy",
    issuer: issuer.subject,
    publicKey: keys.publicKey,
    signingKey,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.SubjectAlternativeNameExtension(
        names.map((name) => ({ type: isAddress(name) ? "ip" : "dns", value: bareHost(name) })),
      ),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      // Python 3.13 and later reject a chain without key identifiers.
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" });
  return createSecureContext({ key, cert: certificate.toString("pem") });
}

export async function createAuthority(): Promise<Authority> {
  const keys = await newKeys(false);
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    ...validity(),
    name: "CN=Cordon sandbox authority",
    keys,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  const issued = new LRUCache<string, Promise<SecureContext>>({ max: MAX_CACHED_CERTIFICATES });
  return {
    certificate: `${root.toString("pem")}\n`,
    contextFor(host) {
      const context = issued.get(host) ?? issue(host, root, keys.privateKey);
      issued.set(host, context);
      return context;
    },
  };
}

let authority: Promise<Authority> | undefined;

export function processAuthority(): Promise<Authority> {
  authority ??= createAuthority();
  return authority;
}
