import { yesOrNo } from "./declared-permissions.js";
import type { Skill } from "./skill.js";
import { readText, type Source } from "./source.js";
import { type Fields, parseFields, valueAt } from "./yaml-fields.js";

const CODEX_FILE = "agents/openai.yaml";

const says = (value: unknown, answer: boolean): boolean =>
  String(yesOrNo(value)).toLowerCase() === String(answer);

/** Whether front matter sets `disable-model-invocation`. */
export const disablesModelInvocation = (frontMatter: Fields["values"] | undefined): boolean =>
  says(frontMatter?.["disable-model-invocation"], true);

/** Reads Claude Code's `disable-model-invocation` and Codex's `policy.allow_implicit_invocation`. */
export function readModelInvocation(source: Source, frontMatter: Fields): Skill["modelInvocation"] {
  if (disablesModelInvocation(frontMatter.values)) return "after-person";
  if (!source.content.files.some(({ path }) => path === CODEX_FILE)) return "free";
  // The file is Codex's, which passes over one that it cannot read, so its faults are not the skill's.
  const text = readText({ ...source, remarks: [] }, CODEX_FILE);
  const fields = parseFields(text ?? "", CODEX_FILE, []);
  return fields && says(valueAt(fields, ["policy", "allow_implicit_invocation"]), false) ? "by-name" : "free";
}
