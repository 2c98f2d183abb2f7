import { CordonError } from "../errors.js";
import type { Ecosystem } from "../policy/index.js";
import { decodeText, readSkillFile, type Skill, type SkillFile } from "../skill/index.js";

const MAX_MANIFEST_BYTES = 1024 * 1024;

/** A place where a skill names a package. `text` is as written, and not yet known to be a requirement. */
export interface Mention {
  ecosystem: Ecosystem;
  text: string;
  from: string;
}

/** These hold material for the user's own project, or for the skill's author. The skill does not run them. */
const NOT_THE_SKILLS_OWN =
  /(^|\/)(node_modules|site-packages|\.venv|assets|templates?|examples?|samples?|references?|tests?|fixtures|evals?|docs)\//;

export const isOwnFile = (path: string): boolean => !NOT_THE_SKILLS_OWN.test(path);

export function readListedFile(skill: Skill, file: SkillFile): string {
  if (!fitsManifestLimit(file)) {
    throw new CordonError("LIMIT_EXCEEDED", `${file.path} is over the 1 MB limit for a list of packages.`, {
      fix: "Keep only the packages that the skill needs in it.",
    });
  }
  return decodeText(readSkillFile(skill, file));
}

export const fitsManifestLimit = (file: SkillFile): boolean => file.size <= MAX_MANIFEST_BYTES;
