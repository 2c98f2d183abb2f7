// A proxy that listens on the machine's own loopback serves only the run that has its password.
import { createHash, timingSafeEqual } from "node:crypto";

export const PROXY_USER = "cordon";

const digest = (bytes: string | Buffer): Buffer => createHash("sha256").update(bytes).digest();

/** `given` is `user:password`. */
export const isLogin = (given: Buffer, password: string): boolean =>
  timingSafeEqual(digest(given), digest(`${PROXY_USER}:${password}`));

export const hasLogin = (authorization: string | undefined, password: string): boolean =>
  isLogin(Buffer.from(/^Basic +(\S+)$/i.exec(authorization ?? "")?.[1] ?? "", "base64"), password);
