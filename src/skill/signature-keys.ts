import { X509Certificate } from "node:crypto";
import { readBoundedFile } from "../config/index.js";
import { CordonError, messageOf } from "../errors.js";

const MAX_PEM_BYTES = 2 ** 20;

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
