// Turns a workload into the command that starts in the sandbox.
import { closeSync, existsSync, openSync, readSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { shellWord } from "../errors.js";
import { isWithin } from "../policy/index.js";
import { INSIDE, type WorkerMode } from "../sandbox/index.js";
import { expandPlaceholders, type Tool } from "../skill/index.js";

export interface Locations {
  /** The skill's folder as the command sees it, and the same files as the host sees them. */
  skill?: { inside: string; snapshot: string; pluginRoot: string; name: string; instructions: string };
  /** The caller's folder and the user's home, on the host. */
  caller: { cwd: string; userHome: string };
  /** For a command with no workspace, the relative paths from the caller's folder to the skill. */
  pathsToSkill?: string[];
  /** The folder of the workspace that the command starts in, if it has a workspace. */
  workspace?: string;
  guest: string;
  /** Throws when there is no Python. */
  python(): string;
  node: string;
}

const MAX_SHEBANG_BYTES = 256;
const INTERPRETER = /^(python[\d.]*|node|bash|sh|zsh|perl|ruby)$/;
/** These start a script that comes after words of their own, as in `uv run --with rich x.py` or `npx tsx x.ts`. */
const LAUNCHER = /^(uvx?|pipx|poetry|pdm|npx|pnp[mx]|yarn|bunx?|deno|tsx|ts-node|env|timeout)$/;
const SCRIPT = /^[^-].*\.(py|[cm]?[jt]sx?|sh|rb|pl)$/;
const SHELL = /^(ba|da|z)?sh$/;
/** A word of a shell's script that is a path from the home folder or the root, with no quotes inside. */
const FULL_PATH = /(?<=^|[\s;&|("'])(~|\$HOME|\$\{HOME\})?\/[\w./-]+(?=$|[\s;&|)"'])/g;
const HOME = /^(~|\$HOME|\$\{HOME\})(?=\/)/;

export function toolCommand(tool: Tool, at: Locations): string[] {
  const folder = at.skill?.inside ?? "";
  const target = (runner: string): string[] =>
    tool.function === undefined
      ? [join(folder, tool.file)]
      : [join(at.guest, runner), folder, tool.file, tool.function];
  switch (tool.language) {
    case "python":
      return [at.python(), ...target("call.py")];
    case "javascript":
      return [at.node, ...target("call.mjs")];
    case "typescript":
      return [at.node, "--import", join(at.guest, "typescript.mjs"), ...target("call.mjs")];
    case "shell":
      return ["bash", join(folder, tool.file)];
    case "openapi":
      throw new Error("an OpenAPI operation has no code to run");
  }
}

/** From a handler's command, that of a worker which serves the handler. */
export function workerCommand(command: string[], tool: Tool): { command: string[]; mode: WorkerMode } {
  const isPython = tool.language === "python";
  const mode = tool.reuse ? "reuse" : isPython ? "fork" : "once";
  const runner = join(INSIDE.guest, isPython ? "worker.py" : "worker.mjs");
  // It ends with the runner, the skill's folder, the file and the function.
  return { command: command.toSpliced(-4, 1, runner, mode), mode };
}

/** The interpreter that a script asks for through `env`, which would be one program more than it may start. */
function interpreterOf(script: string): string[] {
  if (!existsSync(script) || !statSync(script).isFile()) return [];
  const start = Buffer.alloc(MAX_SHEBANG_BYTES);
  const fd = openSync(script, "r");
  const size = readSync(fd, start);
  closeSync(fd);
  const words = /^#!\s*\S*\/env\s+(?:-S\s+)?([^\r\n]+)/.exec(start.toString("utf8", 0, size))?.[1];
  return words?.trim().split(/\s+/) ?? [];
}

/** With no workspace a command starts in the skill's folder, where a path from the caller's folder leads nowhere. */
function withSkillPathInFull(word: string, path: string, folder: string): string {
  // A bare name could be an ordinary argument. Inside a shell's script, the folder must need no quotes.
  const end = path.includes("/") ? String.raw`[/\s;"']|$` : "/";
  const start = shellWord(folder) === folder ? String.raw`^|[\s=;&|("']` : "^";
  const literal = path.replace(/\W/g, "\\$&");
  return word.replace(new RegExp(`(?<=${start})(\\./)?${literal}(?=${end})`, "g"), () => folder);
}

/** The place of the word that names the script, or -1. The words after it are the script's. */
function scriptIndex(words: string[]): number {
  const [program = ""] = words;
  if (INTERPRETER.test(basename(program)))
    return words.findIndex((word, i) => i > 0 && !word.startsWith("-"));
  // A skill may have a script of its own with a launcher's name.
  if (program.includes("/") && !isAbsolute(program)) return 0;
  if (LAUNCHER.test(basename(program))) return words.findIndex((word, i) => i > 0 && SCRIPT.test(word));
  return program.includes("/") ? 0 : -1;
}

type SkillLocation = NonNullable<Locations["skill"]>;

const onHost = (path: string, skill: SkillLocation): string =>
  join(skill.snapshot, path.slice(skill.inside.length));

/** The full path of something that the skill has. */
function foundInSkill(path: string, skill: SkillLocation): string | undefined {
  const candidate = resolve(skill.inside, path);
  return isWithin(candidate, skill.inside) && existsSync(onHost(candidate, skill)) ? candidate : undefined;
}

/**
 * Instructions name a script by the place where its author keeps the skill, as in `~/.claude/skills/NAME/run.py` or
 * `/mnt/skills/user/NAME/run.py`. That is this skill's file, unless the user does have such a folder.
 */
function fromAuthorsFolder(path: string, skill: SkillLocation, { caller }: Locations): string | undefined {
  const parts = path.replace(HOME, () => caller.userHome).split("/");
  const end = parts.findIndex((part, i) => part === skill.name && parts.slice(0, i).includes("skills")) + 1;
  if (end === 0 || end === parts.length) return undefined;
  if (existsSync(resolve(caller.cwd, parts.slice(0, end).join("/")))) return undefined;
  return foundInSkill(parts.slice(end).join("/"), skill);
}

/** In a shell's script, only a script that follows its interpreter or starts a command is looked for in the skill. */
function withAuthorsScripts(line: string, skill: SkillLocation, at: Locations): string {
  // A here-document is text, which may be on its way to a file.
  if (line.includes("<<")) return line;
  return line.replace(FULL_PATH, (path, _home, offset: number) => {
    const found = fromAuthorsFolder(path, skill, at);
    if (found === undefined || shellWord(found) !== found) return path;
    const before = line.slice(0, offset).split(/[\n;&|(]/);
    const words = (before.at(-1) ?? "").split(/[\s"']+/).filter((word) => !/^(\w+=|$)/.test(word));
    return scriptIndex([...words, path]) === words.length ? found : path;
  });
}

/** An agent's command, as skills' instructions write them: with placeholders, and scripts relative to the skill. */
export function agentCommand(command: string[], at: Locations): string[] {
  const { skill, workspace, pathsToSkill = [] } = at;
  if (skill === undefined) return command;
  const words = command
    .map((word) => pathsToSkill.reduce((text, path) => withSkillPathInFull(text, path, skill.inside), word))
    .map((word) => expandPlaceholders(word, skill.inside, skill.pluginRoot));
  const index = scriptIndex(words);
  const given = words[index];
  if (given === undefined) return words;
  if (SHELL.test(basename(words[0] ?? "")) && /^-[a-z]*c$/.test(words[index - 1] ?? ""))
    return words.with(index, withAuthorsScripts(given, skill, at));

  const isInWorkspace = (path: string): boolean =>
    workspace !== undefined && !isAbsolute(path) && existsSync(resolve(workspace, path));
  const inSkill = (path: string): string | undefined =>
    isInWorkspace(path) ? undefined : (foundInSkill(path, skill) ?? fromAuthorsFolder(path, skill, at));
  const script = inSkill(given);
  if (script === undefined) return words;
  // An argument may be an output or plain text, so it must be a file that the instructions name in just this way.
  const bundledInput = (path: string): string | undefined => {
    const file = path.includes("/") && skill.instructions.includes(path) ? inSkill(path) : undefined;
    return file && statSync(onHost(file, skill)).isFile() && !isInWorkspace(dirname(path)) ? file : undefined;
  };
  const found = words.map((word, i) => {
    if (i > index) return bundledInput(word) ?? word;
    return words[i - 1] === "--with-requirements" ? (inSkill(word) ?? word) : word;
  });
  return [...(index === 0 ? interpreterOf(onHost(script, skill)) : []), ...found.with(index, script)];
}
