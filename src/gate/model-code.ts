// Commands and code that a model sends to a server, with no person at the call.
import { CordonError } from "../errors.js";
import { hashJson } from "../hash.js";
import { BASELINE, splitWords } from "../policy/index.js";
import type { CommandWorkload } from "../run/index.js";
import { expandPlaceholders } from "../skill/index.js";

/**
 * Code travels as one argument, where the scan, the request and the log all see it. Linux allows 128 KiB.
 * @limit Code or a shell command from a model
 */
const MAX_CODE_KB = 120;

const SHELL_SYNTAX = /[\n`$;&|<>(){}*?[~#]|^\s*(\w+=|(cd|source|\.|export|type|command)\s)/;

const INTERPRETERS = {
  python: (code: string) => ["python", "-c", code],
  javascript: (code: string) => ["node", `--eval=${code}`],
  bash: (code: string) => ["bash", "-c", code],
};

export type CodeLanguage = keyof typeof INTERPRETERS;

export function codeCommand(language: CodeLanguage, code: string): string[] {
  if (Buffer.byteLength(code) <= MAX_CODE_KB * 1024 && !code.includes("\0"))
    return INTERPRETERS[language](code);
  throw new CordonError("BAD_INPUT", `The code must be at most ${MAX_CODE_KB} KB, with no NUL character.`, {
    fix: "Put long code in a file of the project, and run that file under a skill.",
  });
}

/** A plain command needs no shell, so it runs for a skill without `execute` and its script is found in the skill. */
export function shellCommand(line: string): string[] {
  const bare = expandPlaceholders(line, "", "").replace(/'[^']*'|"[^"$`\\]*"|\\./g, "");
  const words = SHELL_SYNTAX.test(bare) || line.includes("\0") ? undefined : splitWords(line);
  if (words) return words;
  const script = line.replaceAll("{baseDir}", () => "$SKILL_DIR");
  return codeCommand("bash", script);
}

/** With no skill, a model's code gets the baseline in place of the `tools` preset. */
export function asModelCommand(command: CommandWorkload, project: string): CommandWorkload {
  const workload = { ...command, fromModel: true as const };
  if (workload.skill) return workload;
  if (workload.command[0] !== "bash") return { ...workload, asks: BASELINE };
  // A shell is no use without other programs. That one permission is approved for the project.
  return {
    ...workload,
    asks: { ...BASELINE, execute: true },
    digest: `sha256:${hashJson([project, "shell code"])}`,
    title: "Any shell code with no findings, no project files and no network",
    action: `any shell code with no findings in this project, with no files or network; now: ${workload.action}`,
  };
}
