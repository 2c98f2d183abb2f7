// What may come next on a command line, read from the tree of commands.
import type { Argument, Command, Option } from "commander";
import { currentBases, findSkill, installedNames } from "../api/index.js";
import { CordonError } from "../errors.js";

export interface Candidate {
  word: string;
  description?: string;
}

interface Position {
  command: Command;
  /** The arguments that the command already has. */
  operands: string[];
  /** The option whose value comes next. */
  awaited?: Option;
}

const subcommandsOf = (command: Command): Command[] => command.createHelp().visibleCommands(command);

/** A command also takes its parents' options. */
const optionNamed = (command: Command | null, flag: string): Option | undefined =>
  command?.options.find(({ long, short }) => flag === long || flag === short) ??
  (command ? optionNamed(command.parent, flag) : undefined);

function positionAfter(program: Command, words: string[]): Position {
  let position: Position = { command: program, operands: [] };
  for (const word of words) {
    const { command, operands, awaited } = position;
    const child = operands.length === 0 && command.commands.find((one) => one.name() === word);
    const option = optionNamed(command, word);
    if (awaited) position = { command, operands };
    else if (child) position = { command: child, operands };
    else if (word.startsWith("-"))
      position = { command, operands, awaited: option?.required ? option : undefined };
    else if (word !== "help" || command.commands.length === 0) operands.push(word);
  }
  return position;
}

function toolsOf(skill: string): string[] {
  try {
    return findSkill(skill, currentBases()).tools.map(({ name }) => name);
  } catch (error) {
    if (error instanceof CordonError) return [];
    throw error;
  }
}

function valuesOf(slot: Argument | Option | undefined, { command, operands }: Position): Candidate[] {
  const name = slot?.name() ?? "";
  // `add --skill` chooses among a source's skills, which are not installed yet.
  const isSkill = /^skills?$/.test(name) && command.name() !== "add";
  const words =
    slot?.argChoices ??
    (isSkill ? installedNames(currentBases()) : name === "tool" ? toolsOf(operands[0] ?? "") : []);
  return words.map((word) => ({ word }));
}

function everyCandidate(position: Position, partial: string): Candidate[] {
  const { command, operands, awaited } = position;
  if (awaited) return valuesOf(awaited, position);
  if (partial.startsWith("-")) {
    const [flag = "", value] = partial.split("=");
    if (value !== undefined)
      return valuesOf(optionNamed(command, flag), position).map(({ word }) => ({ word: `${flag}=${word}` }));
    const options = command.createHelp().visibleOptions(command);
    return options.flatMap(({ long, description }) => (long ? [{ word: long, description }] : []));
  }
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[operands.length] ?? (last?.variadic ? last : undefined);
  const subcommands = operands.length === 0 ? subcommandsOf(command) : [];
  return [
    ...subcommands.map((child) => ({ word: child.name(), description: child.description() })),
    ...valuesOf(argument, position),
  ];
}

/** The ways to finish the last of `words`. With none, the shell offers files. */
export function candidatesFor(program: Command, words: string[]): Candidate[] {
  const [before, partial = ""] = [words.slice(0, -1), words.at(-1)];
  if (before.includes("--")) return [];
  return everyCandidate(positionAfter(program, before), partial).filter(({ word }) =>
    word.startsWith(partial),
  );
}
