import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { readBoundedFile } from "../config/index.js";
import { CordonError, messageOf } from "../errors.js";

/** The variables by which common clients are told of certificate authorities. */
export const BUNDLE_VARIABLES = [
  "SSL_CERT_FILE",
  "REQUESTS_CA_BUNDLE",
  "CURL_CA_BUNDLE",
  "GIT_SSL_CAINFO",
  "NIX_SSL_CERT_FILE",
];

const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

export interface TrustedRoots {
  /** Node's authorities, the system's and the user's, as PEM. */
  all: string[];
  /** Those that Node does not already know. */
  extra: string[];
  context(): SecureContext;
}

/** Certificates only, each in one spelling: a user's file may also hold a private key, which must stay out. */
function certificatesIn(text: string): string[] {
  return [...text.matchAll(/-----BEGIN CERTIFICATE-----([^-]+)-----END CERTIFICATE-----/g)].map(
    ([, body = ""]) => {
      const lines = body.replace(/\s/g, "").match(/.{1,64}/g) ?? [];
      return `-----BEGIN CERTIFICATE-----\n${lines.join("\n")}\n-----END CERTIFICATE-----\n`;
    },
  );
}

/** Of a folder, OpenSSL trusts only the files that are named by their hash. */
function hashedFilesIn(folder: string): string[] {
  const names = readdirSync(folder).filter((name) => /^[0-9a-f]{8}\.\d+$/.test(name));
  return names.map((name) => join(folder, name)).filter((file) => existsSync(file));
}

/**
 * @limit A bundle of certificate authorities
 * @variable SSL_CERT_FILE More certificate authorities for Cordon and its sandboxes. So are `SSL_CERT_DIR`,
 * `NIX_SSL_CERT_FILE`, `NODE_EXTRA_CA_CERTS`, `REQUESTS_CA_BUNDLE`, `CURL_CA_BUNDLE` and `GIT_SSL_CAINFO`.
 */
const MAX_BUNDLE_BYTES = 16 * 2 ** 20;

function readBundle(path: string): string[] {
  try {
    const files = statSync(path).isDirectory() ? hashedFilesIn(path) : [path];
    return files.flatMap((file) => certificatesIn(readBoundedFile(file, MAX_BUNDLE_BYTES).toString()));
  } catch (error) {
    throw new CordonError("INVALID_SETTINGS", `Cannot read certificate authorities: ${messageOf(error)}`, {
      fix: `Correct or unset the variable that names ${path}.`,
    });
  }
}

let latest: { files: string; roots: TrustedRoots } | undefined;

/** Read once for as long as the variables name the same files: loading them takes tens of milliseconds. */
export function trustedRoots(env: Record<string, string | undefined>): TrustedRoots {
  const named = ["NODE_EXTRA_CA_CERTS", ...BUNDLE_VARIABLES].flatMap((name) => env[name] || []);
  const system = SYSTEM_BUNDLES.filter((path) => existsSync(path)).slice(0, 1);
  const folders = env.SSL_CERT_DIR?.split(":").filter((path) => existsSync(path)) ?? [];
  const files = [...new Set([...system, ...named, ...folders])];
  if (latest?.files === files.join("\0")) return latest.roots;

  const builtIn = new Set(certificatesIn(rootCertificates.join("\n")));
  const extra = [...new Set(files.flatMap(readBundle))].filter((pem) => !builtIn.has(pem));
  const all = [...builtIn, ...extra];
  let context: SecureContext | undefined;
  const roots = { all, extra, context: () => (context ??= createSecureContext({ ca: all })) };
  latest = { files: files.join("\0"), roots };
  return roots;
}
