// The parts of a skill that its jobs run: its scripts, and the commands in its instructions.
import { readSkillFile, type Skill } from "../../skill/index.js";
import { textKindsOf } from "../file-kinds.js";

/** @limit Files read to propose permissions */
const MAX_FILES = 200;
/** @limit One such file */
const MAX_FILE_BYTES = 256 * 1024;
/** @limit Those files together */
const MAX_TOTAL_BYTES = 2 * 2 ** 20;

export interface Source {
  file: string;
  text: string;
  /** It holds the commands of a Markdown file, one to a line, and is no script. */
  isInstructions: boolean;
}

const NOT_RUN =
  /(^|\/)(tests?|__tests__|evals?|fixtures|examples?|templates?|assets|node_modules|vendor)\/|(^|\/)(test_[^/]*|conftest\.py)$|[._](test|spec|min)\.\w+$/;
const SCRIPT_KINDS = ["python", "javascript", "typescript", "shell", "other"];
const SHELL_BLOCK = /^(bash|sh|zsh|shell|console|terminal|)$/;
/** A line that warns against a command, or that installs a program, names nothing that a job needs. */
const NOT_A_JOB = /\b(never|do not|don't|avoid)\b|\|\s*(sudo\s+)?(ba|z)?sh\b/i;

function commandsIn(markdown: string): string {
  const commands: string[] = [];
  let block: { fence: string; isShell: boolean } | undefined;
  for (const line of markdown.replace(/\\\r?\n/g, " ").split(/\r?\n/)) {
    const [, fence, language = ""] = /^[ \t>]{0,12}(`{3,}|~{3,})\s?([\w-]*)/.exec(line) ?? [];
    if (fence && !block) block = { fence, isShell: SHELL_BLOCK.test(language) };
    else if (fence && block && fence.startsWith(block.fence) && !language) block = undefined;
    else if (NOT_A_JOB.test(line)) continue;
    else if (!block)
      commands.push(...Array.from(line.matchAll(/`([^`\s]+ [^`]+)`/g), ([, code = ""]) => code));
    else if (block.isShell && !/^\s*#/.test(line)) commands.push(line.replace(/^\s*[$%] /, ""));
  }
  return commands.join("\n");
}

/** Scripts come first. A Markdown file counts if it is `SKILL.md`, or `SKILL.md` names it. */
export function sourcesOf(skill: Skill): Source[] {
  const sources: Source[] = [];
  const candidates = skill.files.filter(({ path, link, size, executable }) => {
    if (link || size > MAX_FILE_BYTES || NOT_RUN.test(path)) return false;
    if (path.endsWith(".md")) return !/readme/i.test(path) && skill.instructions.includes(path);
    return !/\.\w+$/.test(path) || SCRIPT_KINDS.includes(textKindsOf(path, "", executable)[0] ?? "");
  });
  const pages = [
    { file: "SKILL.md", text: commandsIn(skill.instructions.slice(0, MAX_FILE_BYTES)), isInstructions: true },
  ];
  let bytes = 0;
  for (const file of candidates.slice(0, MAX_FILES)) {
    bytes += file.size;
    if (bytes > MAX_TOTAL_BYTES) break;
    const text = readSkillFile(skill, file).toString();
    if (file.path.endsWith(".md"))
      pages.push({ file: file.path, text: commandsIn(text), isInstructions: true });
    else if (textKindsOf(file.path, text, file.executable).some((kind) => SCRIPT_KINDS.includes(kind)))
      sources.push({
        file: file.path,
        text: text.replace(/^[ \t]*(#(?!!)|\/\/|\* ).*/gm, ""),
        isInstructions: false,
      });
  }
  return [...sources, ...pages];
}

/** The `host[:port]` of each URL in a text. */
export const hostsIn = (text: string): string[] =>
  Array.from(
    text.matchAll(/\b(?:https?|wss?):\/\/([a-z\d][a-z\d.-]{0,251}[a-z\d](?::\d{1,5})?)(?![\w.${<-])/gi),
    ([, host = ""]) => host.toLowerCase(),
  );

/** Where `word` first stands as a whole word in `text`, or -1. */
export const indexOfWord = (text: string, word: string): number =>
  text.search(new RegExp(`(?<!\\w)${word.replace(/\W/g, "\\$&")}(?!\\w)`));
