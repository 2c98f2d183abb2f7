// What a command's words say about the files that it takes in. This explains a run, and never grants anything.
import { basename } from "node:path";

const SHELL = /^(ba|da|z|k)?sh$/;
const TOKEN = /[;&|\n()`]|(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;&|()`'"\\])+/gs;
/** A redirection, or else quoted text, which is captured so that it can be kept. */
const REDIRECTION = /('[^']*'|"(?:[^"\\]|\\.)*")|(?:\b\d|&)?[<>]+&?[ \t]*[\w./-]*/gs;
const names = (text: string): Set<string> => new Set(text.split(/\s+/));

/** The command itself, or the commands of the script that it gives to a shell. */
function simpleCommands(command: string[]): string[][] {
  const [program = "", ...rest] = command;
  const flag = SHELL.test(basename(program)) ? rest.findIndex((word) => /^-[a-z]*c$/.test(word)) : -1;
  if (flag < 0) return [[basename(program), ...rest]];
  const commands: string[][] = [[]];
  for (const [token] of (rest[flag + 1] ?? "").replace(REDIRECTION, "$1").matchAll(TOKEN)) {
    const words = commands.at(-1) ?? [];
    if (/^[;&|\n()`]$/.test(token)) commands.push([]);
    else if (words.length > 0 || !/^\w+=/.test(token))
      words.push(token.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
  }
  return commands.filter((words) => words.length > 0).flatMap(simpleCommands);
}

const isFlag = (word: string): boolean => word.startsWith("-");

/** The paths that a command copies or archives, as it names them. */
export function copiedPaths(command: string[]): string[] {
  return simpleCommands(command).flatMap(([program = "", ...words]) => {
    const operands = words.filter((word) => !isFlag(word));
    if (/^(cp|rsync|scp|ditto)$/.test(program))
      return words.includes("-t") ? operands.slice(1) : operands.slice(0, -1);
    const packs = /^(-?[a-zA-Z]*[cru][a-zA-Z]*|--create|--append|--update)$/;
    if (/^(g|bsd)?tar$/.test(program))
      return words.some((word, at) => (at === 0 || isFlag(word)) && packs.test(word)) ? operands : [];
    return program === "zip" || (/^7z[az]?$/.test(program) && words[0] === "a") ? operands : [];
  });
}

const RUNS_NO_GIT = names(
  "echo printf cd pwd cat touch true false grep sed head tail wc mkdir cp mv rm ls test set",
);
/** These never take in or discard an edit to a file that is not staged. */
const IGNORES_EDITS =
  names(`status log diff show grep blame describe shortlog reflog rev-parse rev-list ls-files ls-tree
  cat-file branch tag notes fetch push remote config init clone gc fsck clean worktree merge cherry-pick revert`);

function gitReaches([name = "", ...all]: string[], file: string): boolean | undefined {
  const takesValue = /^-[a-zA-Z]*[mFCc]$|^--(message|file|author|date|fixup)$/;
  const words = /^(commit|stash)$/.test(name)
    ? all.filter((_, at) => !takesValue.test(all[at - 1] ?? ""))
    : all;
  const has = (flag: RegExp): boolean => words.some((word) => flag.test(word));
  const operands = words.filter((word) => !isFlag(word));
  // Only the last name in a path is compared, so the answer holds in whichever folder git ran.
  const isNamed =
    has(/^--pathspec-from-file/) ||
    operands.some(
      (word) => /[*?[$]|^:/.test(word) || [".", "..", ...file.split("/")].includes(basename(word)),
    );
  switch (name) {
    case "add":
      return isNamed || operands.length === 0;
    case "commit":
      return isNamed || has(/^-[^-mFCc]*[ap]|^--(all|patch|interactive)$/);
    case "stash":
      if (/^(list|show|pop|apply|drop|clear)$/.test(operands[0] ?? "")) return false;
      return isNamed || operands[0] === "save" || operands.every((word) => word === "push");
    case "reset":
      return has(/^--hard$/);
    case "switch":
      return has(/^(-f|--force|--discard-changes)$/);
    case "checkout":
      return has(/^(-f|--force)$/) || (isNamed && !has(/^-[bB]$/));
    case "restore":
    case "rm":
    case "mv":
      return isNamed;
    case "rebase":
      return true;
    case "pull":
      return has(/^(-r|--rebase)/);
    default:
      return IGNORES_EDITS.has(name) ? false : undefined;
  }
}

/** Whether a command has git act on the unstaged edits to the file at an absolute path. Nothing, if its words do not say. */
export function reachesEdits(command: string[], file: string): boolean | undefined {
  const answers = simpleCommands(command).map(([program = "", ...words]) => {
    if (program !== "git")
      return RUNS_NO_GIT.has(program) && !/\$\(|`/.test(words.join()) ? false : undefined;
    const start = words.findIndex((word, at) => !isFlag(word) && !/^-[cC]$/.test(words[at - 1] ?? ""));
    return gitReaches(words.slice(start), file);
  });
  return answers.includes(true) || (answers.includes(undefined) ? undefined : false);
}
