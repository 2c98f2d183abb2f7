// Advice names a skill by its folder, which is right in any terminal. A person at this one can use the skill's name.
import { basename } from "node:path";
import { currentBases, findSkill } from "../api/index.js";
import { orUndefined, shellWord } from "../errors.js";
import { invocation } from "./invocation.js";

/** Only a folder that needs no quotes is shortened, so that this never has to parse a shell word. */
const ALLOW_BY_FOLDER = /^cordon allow (\/[\w@%+=:,./-]+) /;

/** An agent or a program passes advice on to someone who may be in another folder. */
export const isReadHere = (): boolean => !invocation().inside && invocation().stderr.isTTY === true;

/** The same command with the skill's name, if that name means the same skill here. */
export function withSkillName(fix: string): string {
  const folder = isReadHere() ? ALLOW_BY_FOLDER.exec(fix)?.[1] : undefined;
  if (folder === undefined) return fix;
  const name = basename(folder);
  const isSame = orUndefined(() => findSkill(name, currentBases()).path) === folder;
  return isSame ? fix.replace(folder, () => shellWord(name)) : fix;
}
