// The variables in a project's `.env`.
import { closeSync, constants, fstatSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";

/** @limit The project's `.env` */
const MAX_ENV_FILE_BYTES = 2 ** 20;

export const envFileOf = (project: string): string => join(project, ".env");

/** Empty unless it is a plain file. A link that came with a clone could lead to another project's keys. */
export function readEnvFile(project: string): NodeJS.ProcessEnv {
  let descriptor: number;
  try {
    descriptor = openSync(
      envFileOf(project),
      constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK,
    );
  } catch {
    return {};
  }
  try {
    const stats = fstatSync(descriptor);
    if (!stats.isFile() || stats.size > MAX_ENV_FILE_BYTES) return {};
    return { ...parseEnv(readFileSync(descriptor, "utf8").replace(/^\uFEFF/, "")) };
  } finally {
    closeSync(descriptor);
  }
}
