// What the hook knows about a command's program.
import { basename } from "node:path";
import type { SimpleCommand } from "./shell-script.js";

export const names = (text: string): Set<string> => new Set(text.trim().split(/\s+/));

const READERS =
  names(`cat head tail less more ls tree wc file stat du diff cmp grep egrep fgrep rg jq nl cut tr
  echo printf pwd cd test [ which realpath readlink dirname basename sha256sum md5sum true false sed find git`);
const FILE_MANAGERS = names("cp mv rm mkdir rmdir touch chmod ln tee sed");
const TERMINAL_MAKERS = names("script expect unbuffer tmux screen socat faketty ssh");
const WRAPPERS =
  names(`env sudo doas command builtin exec nohup nice timeout stdbuf setsid script unbuffer watch
  xargs find parallel npx bunx pnpx node`);

/** Arguments with which a reader starts a program or writes a file. */
const ACTIVE: Record<string, RegExp> = {
  find: /^-(exec|ok|delete|fprint|fls)/,
  rg: /^--pre/,
  sed: /^-[a-zA-Z]*[if]|^--(in-place|file)|(^|[;\d$/])\s*[ew](\s|$)/,
};
const PASSIVE_GIT = /^(status|diff|log|show|add|commit|blame|ls-files)$/;

export const isShell = (name: string): boolean => /^(ba|da|z)?sh$/.test(name);

export const programOf = ({ words }: SimpleCommand): string => basename(words[0]?.text ?? "");

/** A path in place of the bare name may be a skill's own script of that name. */
const isSystemProgram = ({ words }: SimpleCommand, among: Set<string>): boolean =>
  among.has(words[0]?.text.replace(/^(\/usr)?\/bin\//, "") ?? "");

function isReader(command: SimpleCommand): boolean {
  const program = programOf(command);
  const rest = command.words.slice(1).map(({ text }) => text);
  if (!isSystemProgram(command, READERS) || command.assignments.length > 0) return false;
  return program === "git"
    ? PASSIVE_GIT.test(rest[0] ?? "")
    : !rest.some((word) => ACTIVE[program]?.test(word));
}

function pipeline(first: SimpleCommand): SimpleCommand[] {
  const commands = [first];
  for (let next = first.pipesTo; next; next = next.pipesTo) commands.push(next);
  return commands;
}

/** Its words are only looked at or printed: neither it nor what it pipes to runs or saves them. */
export const onlyLooks = (command: SimpleCommand): boolean =>
  pipeline(command).every((one) => isReader(one) && one.writes.every(({ text }) => text === "/dev/null"));

const isFileManager = (command: SimpleCommand): boolean =>
  isSystemProgram(command, FILE_MANAGERS) &&
  command.assignments.length === 0 &&
  !(programOf(command) === "sed" && command.words.some(({ text }) => /^(-[a-zA-Z]*f|--file)/.test(text)));

/** It may change the files that it names, but runs none of them. */
export const runsNothing = (command: SimpleCommand): boolean =>
  pipeline(command).every((one) => isReader(one) || isFileManager(one));

/** It starts the program that its arguments name. */
export const isWrapper = (command: SimpleCommand): boolean => WRAPPERS.has(programOf(command));

/** It can give the program that it starts a terminal, and type into that. */
export const makesTerminal = (command: SimpleCommand): boolean => TERMINAL_MAKERS.has(programOf(command));
