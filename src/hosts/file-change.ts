import { readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../config/index.js";
import { CordonError, messageOf } from "../errors.js";
import { sha256Of } from "../skill/index.js";
import { realPath } from "./places.js";

const MAX_FILE_MB = 64;

/** `null` is a file that does not exist. */
export interface FileChange {
  path: string;
  before: string | null;
  after: string | null;
}

export function unusable(path: string, cause: unknown): CordonError {
  const [why] = messageOf(cause).split("\n");
  // The TOML parser keeps its line apart from its message.
  const line = cause instanceof Error && "line" in cause ? `:${cause.line}` : "";
  return new CordonError(
    "INVALID_SETTINGS",
    `${path}${line} cannot be changed: ${why}. Nothing was written.`,
    {
      fix: "Correct that file, and run this again.",
      cause,
    },
  );
}

export function readText(path: string): string | null {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats === undefined) return null;
    if (!stats.isFile() || stats.size > MAX_FILE_MB * 2 ** 20)
      throw new Error(`it is not a file of at most ${MAX_FILE_MB} MB`);
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(path));
  } catch (error) {
    throw unusable(path, error);
  }
}

/** Goes through a link, keeps the mode, and never leaves half a file. */
export function writeText(path: string, text: string | null): void {
  const real = realPath(path);
  if (text === null) {
    rmSync(real, { force: true });
    return;
  }
  replaceFile(real, text, statSync(real, { throwIfNoEntry: false })?.mode ?? 0o600);
}

const recordFile = (cordonHome: string, path: string): string =>
  join(cordonHome, "connections", `${sha256Of(path)}.json`);

/** What a file held before it was connected, unless someone has edited it since. */
export function originalOf(cordonHome: string, path: string, now: string | null): string | null | undefined {
  const record: FileChange | null = JSON.parse(readText(recordFile(cordonHome, path)) ?? "null");
  return record?.after === now ? record.before : undefined;
}

/** With no `before`, forgets the file. */
export function keepOriginal(
  cordonHome: string,
  change: Omit<FileChange, "before">,
  before?: string | null,
): void {
  writeText(
    recordFile(cordonHome, change.path),
    before === undefined ? null : JSON.stringify({ ...change, before }),
  );
}
