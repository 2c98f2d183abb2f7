import * as z from "zod";
import { quoted } from "./problems.js";
import { type Fields, readField } from "./yaml-fields.js";

/** @limit A skill's name */
const MAX_NAME_BYTES = 200;
const PATH_OR_FLAG = /^[-.]|[/\\\p{Cc}]/u;

const ASCII_NAME = /^(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*$/;
export const SPEC_NAME_RULE = "1 to 64 lower-case letters, digits and single hyphens between them";

/** As the specification's reference validator has it: letters of any alphabet count, in their NFKC form. */
export function isSpecName(written: string): boolean {
  if (ASCII_NAME.test(written)) return true;
  const name = written.normalize("NFKC");
  return name === name.toLowerCase() && /^(?=.{1,64}$)[\p{L}\p{N}]+(-[\p{L}\p{N}]+)*$/u.test(name);
}

/** The name of a tool, a prompt or a prompt's argument. */
export const memberName = z
  .string()
  .regex(
    /^\w[\w.-]{0,63}$/,
    "expected up to 64 letters, digits, `_`, `.` or `-`, with neither of the last two first",
  );

/** No shell gives these characters a meaning, and no word among them can pass for a flag. */
export const isPlain = (name: string): boolean =>
  // Most names pass the first test, and the second takes milliseconds to compile.
  ASCII_NAME.test(name) ||
  (Buffer.byteLength(name) <= MAX_NAME_BYTES &&
    /^[\p{L}\p{N}_](?:[\p{L}\p{N}\p{M}_.:+@-]| (?=[\p{L}\p{N}]))*$/u.test(name));

/**
 * A skill's name has letters, digits, `_ . : + @ -` and single spaces. One that starts with `-` or `.`, or
 * holds a slash or control character, is an error. For any other, the folder's name stands in. Tools, prompts
 * and arguments take up to 64 ASCII letters, digits, `_`, `.` and `-`, and cannot start with the last two.
 * @frontmatter name The skill's name. Default: its folder's.
 */
export function readName(fields: Fields, folder: string): string {
  const written = readField(fields, ["name"], z.string().trim());
  if (written && isPlain(written)) return written;
  if (written && PATH_OR_FLAG.test(written)) {
    const rule = "must not hold a path separator or control character, or start with `-` or `.`";
    fields.remark("error", ["name"], `name ${quoted(written)} ${rule}`);
    return folder;
  }
  const fault = written ? `name ${quoted(written)} is too long or holds punctuation` : "name is missing";
  if (isPlain(folder)) fields.remark("warning", ["name"], `${fault}; the folder's name stands in`);
  else fields.remark("error", ["name"], `${fault}, and the folder's name cannot stand in`);
  return folder;
}
