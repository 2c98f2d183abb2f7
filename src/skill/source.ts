import { isUtf8 } from "node:buffer";
import { posix, win32 } from "node:path";
import { readSkillFile } from "./content.js";
import { resolveInside } from "./links.js";
import type { Remark } from "./problems.js";
import type { SkillContent, SkillFile } from "./skill.js";

/** @limit A manifest, or Markdown that is read for linked skills */
export const MAX_TEXT_BYTES = 1024 * 1024;

/** A skill's content while it is being parsed, and what has been found wrong so far. */
export interface SkillSource {
  content: SkillContent;
  /** The names that its folder goes by: the one it was found under, then the real one. */
  folderNames: [string, string];
  remarks: Remark[];
}

/** The regular file that a manifest means by `path`, or why there is none. */
export function locateFile({ root, files, omitted }: SkillContent, path: string): SkillFile | string {
  const written = path.replaceAll("\\", "/");
  if (win32.isAbsolute(written) || posix.normalize(written).split("/")[0] === "..") {
    return "is outside the skill";
  }
  if (written.includes("\0")) return "is not a file name";
  const resolution = resolveInside(root, written);
  if ("refused" in resolution) return `goes through a ${resolution.refused}`;
  const left = omitted.find((entry) => `${resolution.path}/`.startsWith(`${entry.path}/`));
  if (left) return `is left out of the skill (${left.reason})`;
  return files.find((file) => file.path === resolution.path && !file.link) ?? "is not a file in the skill";
}

export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
}

/** A manifest's text. When it cannot be had, the cause is recorded as an error. */
export function readSkillText({ content, remarks }: SkillSource, path: string): string | undefined {
  const fail = (message: string, line = 1) =>
    void remarks.push({ level: "error", file: path, line, message });
  const file = locateFile(content, path);
  if (typeof file === "string") return fail(`${path} ${file}`);
  if (file.size > MAX_TEXT_BYTES) return fail(`the file is over the limit of ${MAX_TEXT_BYTES} bytes`);
  const bytes = readSkillFile(content, file);
  const text = decodeText(bytes);
  if (isUtf8(bytes) && !text.includes("\0")) return text;
  const line = text.split("\n").findIndex((row) => row.includes("\uFFFD") || row.includes("\0")) + 1;
  return fail("the file is not UTF-8 text; save it as UTF-8", line);
}
