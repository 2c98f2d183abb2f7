// Claude Code itself runs a skill's !`…` lines and front-matter hooks, where no hook can reroute them. So such a
// skill is loaded through Cordon's sandbox, unless a person has approved running that code outside it.
import { basename, dirname, join } from "node:path";
import { agentFolders, openApi, readLoadTimeCode } from "../../api/index.js";
import { CordonError, shellWord } from "../../errors.js";
import type { LoadTimeCode } from "../../skill/index.js";
import { readTextOrNull } from "../connect/settings-file.js";
import { noteLoaded } from "../hook/loaded-skills.js";
import { refuse, type Verdict } from "../hook/verdict.js";
import { isInside, type Places } from "../places.js";
import { skillFilesNamed, subagentFiles } from "./loadable.js";
import { matchesCommand, rulesFor } from "./policy.js";
import { type ClaudeSettings, isOn, readClaudeSettings } from "./settings.js";

interface Unapproved extends LoadTimeCode {
  file: string;
  /** The skill's folder. A command file has none. */
  folder?: string;
  /** The command by which a person lets the code run outside the sandbox. */
  approve: string;
}

/** Leaves a request for this content, and gives the command that answers it. Nothing means that it is approved. */
async function requestOutside(code: Omit<Unapproved, "approve">, text: string, { env, project }: Places) {
  await using api = await openApi({ env, project }, "hook");
  try {
    await api.approveLoadTimeCode({ ...code, text, commands: [...code.commands, ...code.hooks] });
    return undefined;
  } catch (error) {
    if (error instanceof CordonError && error.code === "APPROVAL_REQUIRED") return error.fix;
    throw error;
  }
}

async function unapprovedCode(
  name: string,
  settings: ClaudeSettings,
  places: Places,
): Promise<Unapproved | undefined> {
  const ownCommands = join(agentFolders(places).claude, "commands");
  for (const file of skillFilesNamed(name, settings, places)) {
    const text = isInside(file, ownCommands) ? null : readTextOrNull(file);
    if (text === null) continue;
    const folder = /^skill\.md$/i.test(basename(file)) ? dirname(file) : undefined;
    if (folder) noteLoaded(folder, places);
    const code = { ...readLoadTimeCode(text), file, folder };
    if (isOn(settings, "disableSkillShellExecution")) code.commands = [];
    const approve =
      code.commands.length + code.hooks.length > 0 && (await requestOutside(code, text, places));
    if (approve) return { ...code, approve };
  }
  return undefined;
}

const whyStopped = ({ file }: Unapproved): string =>
  `Loading ${file} makes Claude Code run its commands outside the sandbox.`;

const howToAllow = (code: Unapproved): string =>
  `${whyStopped(code)} The user can allow that by running \`${code.approve}\` in their own terminal.`;

/** One command that prints the skill's instructions, and then the output of each of its commands. */
function containedLoad({ file, commands }: Unapproved, folder: string, args: string): string {
  const steps = commands.flatMap((command, index) => [
    `echo "Output of command ${index + 1}:"`,
    `(\n${command.replaceAll("$ARGUMENTS", () => args)}\n)`,
  ]);
  const script = [`cat "$SKILL_DIR/${basename(file)}"`, ...steps].join("\n");
  return `cordon exec ${shellWord(folder)} -- bash -c ${shellWord(script)}`;
}

/** For the `Skill` tool, which the model calls. */
export async function judgeSkillCall(name: string, args: string, places: Places): Promise<Verdict> {
  const settings = readClaudeSettings(places);
  const code = await unapprovedCode(name, settings, places);
  if (code === undefined) return undefined;
  if (code.userOnly)
    return refuse("This skill has disable-model-invocation, so only the user may invoke it.");
  const isRuled = (["deny", "ask"] as const)
    .flatMap((decision) => rulesFor(settings, decision, /^Skill$/))
    .some(({ pattern }) => matchesCommand(pattern, name));
  if (code.folder === undefined || isRuled) return refuse(howToAllow(code));
  const hooks = code.hooks.length > 0 ? " Its hooks will not run." : "";
  return refuse(
    `${howToAllow(code)} To use the skill now, load it in the sandbox with this Bash command, and follow the instructions that it prints.${hooks}\n${containedLoad(code, code.folder, args)}`,
  );
}

/** For `/name`, which the user types. */
export async function judgeTypedSkill(name: string, places: Places): Promise<Verdict> {
  const code = await unapprovedCode(name, readClaudeSettings(places), places);
  if (code === undefined) return undefined;
  const contained =
    code.folder && !code.userOnly ? " Or ask Claude to use the skill, and they run in the sandbox." : "";
  return refuse(
    `${whyStopped(code)} To see and allow them, run \`${code.approve}\` in a terminal.${contained}`,
  );
}

/** A subagent's definition can name skills, which are then loaded with no call of the `Skill` tool. */
export async function judgeSubagent(type: string | undefined, places: Places): Promise<Verdict> {
  if (type === undefined) return undefined;
  const settings = readClaudeSettings(places);
  const wanted = type.split(":").at(-1) ?? "";
  for (const file of subagentFiles(settings, places)) {
    const { name = basename(file, ".md"), skills } = readLoadTimeCode(readTextOrNull(file) ?? "");
    for (const skill of name.toLowerCase() === wanted.toLowerCase() ? skills : []) {
      const code = await unapprovedCode(skill, settings, places);
      if (code) return refuse(`This subagent loads a skill. ${howToAllow(code)}`);
    }
  }
  return undefined;
}
