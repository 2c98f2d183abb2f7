// An agent program's settings file as text. A file that cannot be used gives an error that names it.
import { readFileSync, statSync } from "node:fs";
import { CordonError, messageOf } from "../../errors.js";

/** @limit A settings file that `cordon connect` edits */
const MAX_FILE_MB = 64;
const BOM = "\ufeff";

export function unreadable(path: string, cause: unknown): CordonError {
  const [why] = messageOf(cause).split("\n");
  // The TOML parser keeps its line apart from its message.
  const line = cause instanceof Error && "line" in cause ? `:${cause.line}` : "";
  return new CordonError("INVALID_SETTINGS", `${path}${line} cannot be used: ${why}.`, {
    fix: "Correct that file, and run this again.",
    cause,
  });
}

export function readTextOrNull(path: string): string | null {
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
export const readSettingsText = (path: string): string => readTextOrNull(path)?.replace(/^\ufeff/, "") ?? "";
