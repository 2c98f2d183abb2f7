// After a command has failed for want of a package that an installed skill has, tells the model how to use it.
import { basename } from "node:path";
import { shellWord } from "../../errors.js";
import type { Places } from "../places.js";
import { loadedSkills } from "./loaded-skills.js";
import { type Need, skillProviding } from "./skill-packages.js";
import { skillsOnDisk } from "./skill-paths.js";

/** The launcher starts the hook only for output with these words, so it has them too. */
const FAILURES: [Need["kind"], RegExp][] = [
  ["python", /No module named \W{0,2}(\w+)/],
  ["node", /Cannot find (?:module|package) '((?:@[\w.-]+\/)?\w[\w.-]*)/],
  ["program", / (\w[\w.-]{0,99}): command not found$/m],
  ["program", /command not found: (\w[\w.-]*)/],
];

export async function hintAfter(output: string, places: Places): Promise<string | undefined> {
  const needs = FAILURES.flatMap(([kind, pattern]) => {
    const name = pattern.exec(output)?.[1];
    return name ? { kind, name, from: places.cwd } : [];
  });
  const skills = needs.length > 0 ? [...loadedSkills(places), ...skillsOnDisk(places)] : [];
  const found = skills.length > 0 ? await skillProviding(needs, skills, places) : undefined;
  if (found === undefined) return undefined;
  const name = shellWord(basename(found.skill));
  return (
    `Cordon installed ${found.names.join(" and ")} for the skill ${name}, in that skill's sandbox only. ` +
    `If this work is for that skill, install nothing, and run it as a command of its own: cordon exec ${name} -- COMMAND. ` +
    "A here-document may follow. Keep scripts and results in the project, since the sandbox has a /tmp of its own."
  );
}
