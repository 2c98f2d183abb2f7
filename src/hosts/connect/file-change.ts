import { readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../api/index.js";
import { CordonError, messageOf } from "../../errors.js";
import { sha256Hex } from "../../hash.js";
import { realPath } from "../places.js";

const MAX_FILE_MB = 64;
const BOM = "\ufeff";

/** `null` is a file that does not exist. */
export interface SettingsChange {
  path: string;
  before: string | null;
  after: string | null;
}

export function unreadable(path: string, cause: unknown): CordonError {
  const [why] = messageOf(cause).split("\n");
  // The TOML parser keeps its line apart from its message.
  const line = cause instanceof Error && "line" in cause ? `:${cause.line}` : "";
  return new CordonError("INVALID_SETTINGS", `${path}${line} cannot be used: ${why}.`, {
    fix: "Correct that file, and run this again.",
    cause,
  });
}

export function readText(path: string): string | null {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats === undefined) return null;
    if (!stats.isFile() || stats.size > MAX_FILE_MB * 2 ** 20)
      throw new Error(`it is not a file of at most ${MAX_FILE_MB} MB`);
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(path));
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** A file's text after an edit, which sees no byte order mark. A file that is left empty goes. */
export function editedText(path: string, text: string | null, edit: (text: string) => string): string | null {
  const mark = text?.startsWith(BOM) ? BOM : "";
  const body = text?.slice(mark.length) ?? "";
  try {
    const result = edit(body);
    return result === body ? text : result === "" ? null : mark + result;
  } catch (error) {
    throw error instanceof CordonError ? error : unreadable(path, error);
  }
}

/** A settings file's text for a parser. An absent file is empty. */
export const readSettingsText = (path: string): string => readText(path)?.replace(/^\ufeff/, "") ?? "";

/** Goes through a link, keeps the mode, and never leaves half a file. */
export function writeText(path: string, text: string | null, mode?: number): void {
  const real = realPath(path);
  if (text === null) {
    rmSync(real, { force: true });
    return;
  }
  replaceFile(real, text, mode ?? statSync(real, { throwIfNoEntry: false })?.mode ?? 0o600);
}

const recordFile = (cordonHome: string, path: string): string =>
  join(cordonHome, "connections", `${sha256Hex(path)}.json`);

/** What a file held before it was connected, unless someone has edited it since. */
export function originalOf(cordonHome: string, path: string, now: string | null): string | null | undefined {
  const record: SettingsChange | null = JSON.parse(readText(recordFile(cordonHome, path)) ?? "null");
  return record?.after === now ? record.before : undefined;
}

/** With no `before`, forgets the file. */
export function keepOriginal(
  cordonHome: string,
  change: Omit<SettingsChange, "before">,
  before?: string | null,
): void {
  writeText(
    recordFile(cordonHome, change.path),
    before === undefined ? null : JSON.stringify({ ...change, before }),
  );
}
