// A skill's instructions also lead to commands that name none of its files: a script by its path inside the skill,
// and the model's own code that imports the skill's packages. Only a command that would fail as it stands is moved.
import { existsSync } from "node:fs";
import { basename, isAbsolute, join } from "node:path";
import { shellWord } from "../../errors.js";
import { isInside, type Places, realPath } from "../places.js";
import { type InterpreterCall, importFolder, importsOf, interpreterCalls } from "./interpreter-calls.js";
import { loadedSkills } from "./loaded-skills.js";
import { programOf } from "./programs.js";
import type { Script } from "./shell-script.js";
import { skillsOnDisk } from "./skill-paths.js";

export interface Implied {
  skill: string;
  /** The line, with the skill's scripts named in full. */
  line: string;
  /** Why it runs in that skill's sandbox, for the model and the user. */
  notice: string;
}

/** With these, the line chooses where its packages come from, or installs them. */
const OWN_PACKAGES = /^(source|\.|conda|pip3?|uv|poetry|npm|pnpm|yarn|(PYTHON|NODE_)?PATH=.*)$/;

const choosesPackages = ({ commands }: Script): boolean =>
  commands.some(({ assignments, words }) => {
    const [program, ...rest] = words.map(({ text }) => text);
    const module = rest[0] === "-m" ? rest.slice(1, 2) : [];
    const texts = [
      program,
      ...module,
      ...assignments.map(({ text }) => text),
      ...(program === "export" ? rest : []),
    ];
    return texts.some((text) => OWN_PACKAGES.test(text ?? ""));
  });

/** The one skill that has the script which a call names, if the call's own folder lacks it. */
function skillWithScript({ script, cwd, earlier }: InterpreterCall, places: Places): string | undefined {
  if (script === undefined || script.isWrittenEarlier || existsSync(script.path) || !existsSync(cwd))
    return undefined;
  const { text, expands } = script.word;
  const mayBeMade = earlier.some((command) =>
    /^(cp|mv|ln|git|tar|unzip|curl|wget|make)$/.test(programOf(command)),
  );
  if (expands || mayBeMade || isAbsolute(text) || text.split("/").includes("..")) return undefined;
  const holds = (skill: string) => existsSync(join(skill, text));
  const loaded = loadedSkills(places).find(holds);
  // A bare name is more likely a slip of the user's, and an earlier command may make the file.
  if (loaded || !/\w\//.test(text) || earlier.some((command) => programOf(command) !== "cd")) return loaded;
  const [only, other] = new Set(skillsOnDisk(places).filter(holds).map(realPath));
  return other ? undefined : only;
}

function byScript(line: string, calls: InterpreterCall[], places: Places): Implied | undefined {
  const found = calls.flatMap((call) => {
    const skill = skillWithScript(call, places);
    return skill && call.script ? { skill, word: call.script.word } : [];
  });
  const [first] = found;
  if (first === undefined) return undefined;
  const inFull = found.reduceRight(
    (text, { skill, word }) =>
      text.slice(0, word.start) + shellWord(join(skill, word.text)) + text.slice(word.end),
    line,
  );
  const notice = `${first.word.text} is a script of the skill ${basename(first.skill)}, so this runs in that skill's sandbox.`;
  return { skill: first.skill, line: inFull, notice };
}

async function byImports(
  line: string,
  calls: InterpreterCall[],
  places: Places,
): Promise<Implied | undefined> {
  const skills = loadedSkills(places);
  if (skills.length === 0) return undefined;
  const isInProject = (path: string) => isInside(realPath(path), realPath(places.project));
  const needs = calls.flatMap((call) => {
    const { language: kind, script, cwd } = call;
    // The sandbox would not see a script that lies elsewhere.
    const isVisible = isInProject(cwd) && (!script || script.isWrittenEarlier || isInProject(script.path));
    if (kind === "shell" || !isVisible) return [];
    return importsOf(call).map((name) => ({ kind, name, from: importFolder(call) }));
  });
  if (needs.length === 0) return undefined;
  const found = await (await import("./skill-packages.js")).skillProviding(needs, skills, places);
  if (found === undefined) return undefined;
  const notice = `Only the skill ${basename(found.skill)} has ${found.names.join(" and ")}, so this runs in that skill's sandbox.`;
  return { skill: found.skill, line, notice };
}

export async function impliedSkill(
  line: string,
  script: Script,
  places: Places,
): Promise<Implied | undefined> {
  const calls = interpreterCalls(script, places);
  if (calls.length === 0) return undefined;
  return (
    byScript(line, calls, places) ?? (choosesPackages(script) ? undefined : byImports(line, calls, places))
  );
}
