import { posix } from "node:path";
import * as z from "zod";
import { readSkillFile } from "./content.js";
import { quoted } from "./problems.js";
import type { Language, SkillContent, SkillFile, Tool } from "./skill.js";
import { locateFile, MAX_TEXT_BYTES } from "./source.js";
import { type Fields, readField, spelledAs } from "./yaml-fields.js";

/** In the order in which an entry point is chosen. */
const LANGUAGES = new Map<string, Language>([
  [".py", "python"],
  [".js", "javascript"],
  [".mjs", "javascript"],
  [".cjs", "javascript"],
  [".ts", "typescript"],
  [".sh", "shell"],
]);
const INTERPRETERS: [RegExp, Language][] = [
  [/^#!.*\bpython[\d.]*(\s|$)/, "python"],
  [/^#!.*\bnode(\s|$)/, "javascript"],
  [/^#!.*\b(ba)?sh(\s|$)/, "shell"],
];
const SHEBANG_BYTES = 128;
const NOT_A_PROGRAM = /^(\.|tests?[_.-]|__init__\.|conftest\.)|[_.-](test|spec)\.\w+$|\.d\.ts$/;

type ToolScript = Pick<Tool, "file" | "language">;

function languageOf(content: SkillContent, file: SkillFile): Language | undefined {
  const extension = posix.extname(file.path);
  if (extension || file.size > MAX_TEXT_BYTES) return LANGUAGES.get(extension);
  const start = readSkillFile(content, file).toString("utf8", 0, SHEBANG_BYTES);
  return INTERPRETERS.find(([shebang]) => shebang.test(start))?.[1];
}

/** The script that a manifest means by `path`, or why it cannot be run. */
export function locateScript(content: SkillContent, path: string): ToolScript | string {
  const file = locateFile(content, path);
  if (typeof file === "string") return file;
  const language = languageOf(content, file);
  return language ? { file: file.path, language } : `is not one of ${[...LANGUAGES.keys()].join(", ")}`;
}

function conventionalEntry({ files, omitted }: SkillContent): string | undefined {
  // An omitted link counts, so that it is refused aloud and no other script runs in its place.
  const present = new Set([...files, ...omitted].map(({ path }) => path));
  return ["main", "index"]
    .flatMap((stem) => [...LANGUAGES.keys()].map((extension) => `scripts/${stem}${extension}`))
    .find((path) => present.has(path));
}

function soleScript(content: SkillContent): ToolScript | undefined {
  let sole: ToolScript | undefined;
  for (const file of content.files) {
    if (posix.dirname(file.path) !== "scripts" || NOT_A_PROGRAM.test(posix.basename(file.path))) continue;
    const language = file.link ? undefined : languageOf(content, file);
    if (language && sole) return undefined;
    if (language) sole = { file: file.path, language };
  }
  return sole;
}

/**
 * The entry point is the one tool, `main`, of a skill with only a `SKILL.md`. It reads JSON on stdin and
 * prints JSON. It is `entry_point`; or else `scripts/main.*`, then `scripts/index.*`, each in the order `py`,
 * `js`, `mjs`, `cjs`, `ts`, `sh`; or else the only script directly in `scripts/`, not counting tests.
 * @frontmatter entry_point The script that `cordon run` starts.
 */
export function readEntryPoint(content: SkillContent, fields: Fields): ToolScript | undefined {
  const field = spelledAs(fields, [], ["entry_point", "entry-point", "entryPoint"]);
  const path = readField(fields, field, z.string().trim()) || conventionalEntry(content);
  if (!path) return soleScript(content);
  const script = locateScript(content, path);
  if (typeof script !== "string") return script;
  fields.remark("error", field, `the entry point ${quoted(path)} ${script}`);
  return undefined;
}
