import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { CordonError, messageOf } from "../errors.js";

/**
 * @variable CORDON_SKILL_DENYLIST Skills to refuse, separated by commas or semicolons.
 * `SKILLLITE_SKILL_DENYLIST` adds to it.
 */
const VARIABLES = ["CORDON_SKILL_DENYLIST", "SKILLLITE_SKILL_DENYLIST"];
export const DENYLIST_FILES = [".cordon/skill-denylist.txt", ".skilllite/skill-denylist.txt"];
/** @limit A denylist */
const MAX_FILE_BYTES = 1_048_576;

export interface DenylistPlaces {
  env: NodeJS.ProcessEnv;
  /** The user's home, Cordon's home and the project. */
  folders: string[];
}

const fold = (name: string) => name.normalize("NFKC").trim().toLowerCase();

function namesIn(file: string): string[] {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return [];
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) throw new Error("it is not a file of at most 1 MB");
    const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
    return text.split(/[\r\n]+/).map((line) => line.replace(/#.*/, ""));
  } catch (error) {
    throw new CordonError("INVALID_SETTINGS", `The denylist ${file} cannot be read: ${messageOf(error)}.`, {
      fix: "Save it as UTF-8 text with one skill name a line, or remove it.",
    });
  }
}

/**
 * A skill is refused if a denylist has its name or its folder's name, in any case. `CORDON_SKILL_DENYLIST`
 * and `.cordon/skill-denylist.txt` under your home, Cordon's folder and the project all count. A file has one
 * name a line, and `#` starts a comment.
 */
export function refuseDenylisted(names: string[], { env, folders }: DenylistPlaces): void {
  const files = folders.flatMap((folder) => DENYLIST_FILES.map((file) => join(folder, file)));
  const lists = [
    ...VARIABLES.map((variable) => [variable, env[variable]?.split(/[,;]/) ?? []] as const),
    ...files.map((file) => [file, namesIn(file)] as const),
  ];
  for (const [origin, entries] of lists) {
    const name = names.find((candidate) => entries.some((entry) => fold(entry) === fold(candidate)));
    if (name) {
      throw new CordonError("DENYLISTED", `The skill ${name} is on the denylist in ${origin}.`, {
        fix: `If that is a mistake, take the name out of ${origin}.`,
      });
    }
  }
}
