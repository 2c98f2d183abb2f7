// Which uses of the `cordon` command are an agent's to make. What is not listed is a person's.
import { names } from "./programs.js";
import type { Word } from "./shell-script.js";

type Argument = Pick<Word, "text" | "expands">;

/** These have no flag or argument that loosens anything. */
const HARMLESS = names(
  "help list show validate verify audit doctor init reject revoke blackboard hook completion ps logs stop",
);
/** These are allowed without the flags below. An install then leaves a request for the person. */
const CHECKED = names("run exec bash undo scan add install update remove guard permission context swarm");
/** Of these, only the subcommands named are an agent's. Only a person answers a proposal. */
const AGENTS_SUBCOMMANDS = new Map([
  ["evolve", names("help propose list show check log")],
  ["secret", names("help list")],
]);
/** Of these, the subcommands named are a person's. */
const PERSONS_SUBCOMMANDS = new Map([
  ["context", names("remove")],
  ["guard", names("budget-set price-set")],
]);

const LOOSENING_FLAG =
  /^(-\w*y\w*|--(yes|force|allow.*|accept|read|write|sandbox-level|timeout|max-.*|min-.*|.*-seconds|confirm-high-risk|artifact))$/;
/** A quoted variable after one of these is its value, and cannot turn out to be a flag. */
const TAKES_VALUE =
  /^--(input|agent|grant|task-id|env|skill|tokens|budget|reason|description|message|justification|scope|key|result|from|to|add|set|resume|limit)$/;

/** When `cordon` is an argument of a program that the hook does not know, one of these after it shows that it is run. */
export const CORDON_SUBCOMMANDS = new Set([
  ...CHECKED,
  ...names(
    "approve allow trust secret apply redo clean home connect mcp evolve import export console worker agent meter",
  ),
]);

/** The command, its subcommand and its arguments: what is neither a flag nor a flag's value. */
function operandsOf<T extends Argument>(words: T[]): T[] {
  const operands: T[] = [];
  let isValue = false;
  for (const [index, word] of words.entries()) {
    // The top of the command takes this out, even from between a flag and its value.
    if (word.text === "--json") continue;
    if (word.text === "--" && !isValue) return [...operands, ...words.slice(index + 1)];
    if (!isValue && !/^--?[a-z]/i.test(word.text)) operands.push(word);
    isValue = !isValue && TAKES_VALUE.test(word.text);
  }
  return operands;
}

export const namesSubcommand = (words: Argument[]): boolean =>
  CORDON_SUBCOMMANDS.has(operandsOf(words)[0]?.text ?? "");

function flagProblem(words: Argument[]): string | undefined {
  for (const [index, { text, expands }] of words.entries()) {
    const [flag = "", value = words[index + 1]?.text] = text.split("=");
    if (LOOSENING_FLAG.test(flag) && !(flag === "--sandbox-level" && value === "3")) return flag;
    const takesValue = (at: number) => TAKES_VALUE.test(words[at]?.text ?? "");
    // In `--env --agent "$X"`, `--agent` is itself the value. `"$@"` is several words despite its quotes.
    const isValue =
      (TAKES_VALUE.test(flag) || (takesValue(index - 1) && !takesValue(index - 2))) &&
      !/\$(@|\{(?!\w+\}))/.test(text);
    const isPath = /^(~|\$HOME|\$\{HOME\})\/[^$`{]*$/.test(text);
    if (expands && !isPath && !(expands === "quoted" && isValue))
      return `${text}, which could stand for any flag,`;
  }
  return undefined;
}

/** Whether the command is an agent's, if its flags are. */
function isForAgents([name = "", first, second]: string[], texts: string[]): boolean {
  const subcommands = AGENTS_SUBCOMMANDS.get(name);
  if (subcommands) return first === undefined || subcommands.has(first);
  if (name === "approve") return first === undefined;
  // With a path or --all, it accepts a change that was held back.
  if (name === "apply") return second === undefined && !texts.includes("--all");
  return CHECKED.has(name) && !PERSONS_SUBCOMMANDS.get(name)?.has(first ?? "");
}

/** What makes `cordon WORDS…` a person's command, if anything does. */
export function personalPart(all: Argument[]): string | undefined {
  const isExec = operandsOf(all)[0]?.text === "exec";
  const dashes = all.findIndex(({ text }) => text === "--");
  const words = isExec && dashes >= 0 ? all.slice(0, dashes) : all;
  const texts = words.map(({ text }) => text);
  const [command, subcommand] = operandsOf(words);
  const before = (word?: Argument) => words.slice(0, word && words.indexOf(word));
  const unknown = before(command).find(({ expands }) => expands);
  if (unknown) return `cordon ${unknown.text}, which could stand for any command,`;
  if (command === undefined || HARMLESS.has(command.text)) return undefined;

  const operands = operandsOf(words).map(({ text }) => text);
  const name = command.text;
  const isHelp = texts.at(-1) === "--help" && texts.slice(0, -1).every((text) => !text.startsWith("-"));
  const hasSubcommands = AGENTS_SUBCOMMANDS.has(name) || PERSONS_SUBCOMMANDS.has(name);
  if (!isHelp && !isForAgents(operands, texts))
    return `cordon ${operands.slice(0, hasSubcommands ? 2 : 1).join(" ")}`;
  // These take a token, which is usually in a variable, and have no flag that loosens.
  const takesToken = name === "permission" && /^(validate|revoke)$/.test(subcommand?.text ?? "");
  const flag = flagProblem(takesToken ? before(subcommand) : words);
  return flag && `cordon ${name} with ${flag}`;
}
