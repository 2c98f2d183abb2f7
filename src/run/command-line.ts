// Turns a workload into the command that starts in the sandbox.
import { closeSync, existsSync, openSync, readSync, statSync } from "node:fs";
import { basename, isAbsolute, join, resolve } from "node:path";
import { shellWord } from "../errors.js";
import { isWithin } from "../policy/index.js";
import { INSIDE, type WorkerMode } from "../sandbox/index.js";
import { expandPlaceholders, type Tool } from "../skill/index.js";

export interface Locations {
  /** The skill's folder as the command sees it, and the same files as the host sees them. */
  skill?: { inside: string; snapshot: string; pluginRoot: string };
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

/** The place of the word that names the script, or -1. The words after it are the script's, and stay as they are. */
function scriptIndex(words: string[]): number {
  const [program = ""] = words;
  if (INTERPRETER.test(basename(program)))
    return words.findIndex((word, i) => i > 0 && !word.startsWith("-"));
  // A skill may have a script of its own with a launcher's name.
  if (program.includes("/") && !isAbsolute(program)) return 0;
  if (LAUNCHER.test(basename(program))) return words.findIndex((word, i) => i > 0 && SCRIPT.test(word));
  return program.includes("/") ? 0 : -1;
}

/** An agent's command, as skills' instructions write them: with placeholders, and scripts relative to the skill. */
export function agentCommand(command: string[], at: Locations): string[] {
  const { skill, workspace, pathsToSkill = [] } = at;
  if (skill === undefined) return command;
  const words = command
    .map((word) => pathsToSkill.reduce((text, path) => withSkillPathInFull(text, path, skill.inside), word))
    .map((word) => expandPlaceholders(word, skill.inside, skill.pluginRoot));
  const index = scriptIndex(words);
  const inSkill = (path: string | undefined): string | undefined => {
    if (path === undefined) return undefined;
    if (workspace !== undefined && !isAbsolute(path) && existsSync(resolve(workspace, path)))
      return undefined;
    const candidate = resolve(skill.inside, path);
    return isWithin(candidate, skill.inside) && existsSync(onHost(candidate)) ? candidate : undefined;
  };
  const onHost = (path: string): string => join(skill.snapshot, path.slice(skill.inside.length));
  const script = inSkill(words[index]);
  if (script === undefined) return words;
  const found = words.map((word, i) =>
    i < index && words[i - 1] === "--with-requirements" ? (inSkill(word) ?? word) : word,
  );
  return [...(index === 0 ? interpreterOf(onHost(script)) : []), ...found.with(index, script)];
}
