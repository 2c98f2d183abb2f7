import { storedSecretNames } from "../../egress/index.js";
import { CordonError, shellWord } from "../../errors.js";
import { findProgram, pathFolders } from "../../sandbox/index.js";
import type { Skill } from "../../skill/index.js";
import type { Context } from "../context.js";

export interface Unmet {
  problem: string;
  fix: string;
}

/** What a skill's `requires` names and this machine lacks. */
export function unmetRequirements(skill: Skill, { env, cordonHome }: Context): Unmet[] {
  const { requires } = skill;
  const { os, bins, anyBins } = requires;
  const installed = (name: string): boolean => findProgram(name, pathFolders(env)) !== undefined;
  const unmet: Unmet[] = [];
  if (os.length > 0 && !os.includes(process.platform)) {
    unmet.push({
      problem: `it runs on ${os.join(" or ")}, not ${process.platform}`,
      fix: `use ${os.join(" or ")}`,
    });
  }
  for (const name of bins.filter((bin) => !installed(bin))) {
    unmet.push({ problem: `the program ${name} is not installed`, fix: `install ${name}` });
  }
  if (anyBins.length > 0 && !anyBins.some(installed)) {
    unmet.push({
      problem: `none of ${anyBins.join(", ")} is installed`,
      fix: `install one of ${anyBins.join(", ")}`,
    });
  }
  for (const name of requires.env.filter((variable) => !env[variable])) {
    const isSecret = name === skill.primaryEnv || Object.hasOwn(skill.permissions?.secrets ?? {}, name);
    if (isSecret && storedSecretNames(cordonHome).includes(name)) continue;
    const fix = isSecret
      ? `run \`cordon secret set ${name} --skill ${shellWord(skill.path)}\``
      : `set ${name}`;
    unmet.push({ problem: `the variable ${name} is not set`, fix });
  }
  return unmet;
}

export function checkRequirements(skill: Skill, context: Context): void {
  const unmet = unmetRequirements(skill, context);
  if (unmet.length === 0) return;
  const message = `${skill.name} cannot run here: ${unmet.map(({ problem }) => problem).join("; ")}.`;
  throw new CordonError("REQUIREMENT_MISSING", message, {
    fix: `First ${unmet.map(({ fix }) => fix).join(", and ")}.`,
  });
}
