// Which uses of the `cordon` command are an agent's to make. What is not listed is a person's.
import type { Word } from "./shell-script.js";

const names = (text: string): string[] => text.trim().split(/\s+/);

/** These have no flag or argument that loosens anything. */
const HARMLESS = names(
  "help list show validate verify audit doctor init revoke undo blackboard hook completion",
);
/** These are allowed without the flags below. An install then leaves a request for the person. */
const CHECKED = names("run exec bash scan add install update remove guard permission context swarm");
/** `evolve approve` and `evolve rollback` are a person's. */
const AGENTS_EVOLVE = names("propose list show reject check log");

const LOOSENING_FLAG =
  /^(-\w*y\w*|--(yes|force|allow.*|accept|read|write|sandbox-level|timeout|max-.*|min-.*|.*-seconds|confirm-high-risk|artifact))$/;
/** A quoted variable after one of these is its value, and cannot turn out to be a flag. */
const TAKES_VALUE =
  /^--(input|agent|grant|task-id|env|skill|tokens|budget|reason|description|message|justification|scope|key|result|from|to|add|set)$/;

/** The subcommands that give Cordon away behind a program that the hook does not know. */
export const TELLING = [
  ...CHECKED,
  ...names("approve allow trust secret apply connect mcp evolve import export console worker"),
];

function flagProblem(words: Word[]): string | undefined {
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

/** What makes `cordon WORDS…` a person's command, if anything does. */
export function personalPart(all: Word[]): string | undefined {
  const isExec = all.find(({ text }) => !text.startsWith("-"))?.text === "exec";
  const dashes = all.findIndex(({ text }) => text === "--");
  const words = isExec && dashes >= 0 ? all.slice(0, dashes) : all;
  const texts = words.map(({ text }) => text);
  const [name, first, second] = texts.filter((text) => !text.startsWith("-"));
  const leading = words.slice(0, name === undefined ? undefined : texts.indexOf(name));
  const unknown = leading.find(({ expands }) => expands);
  if (unknown) return `cordon ${unknown.text}, which could stand for any command,`;
  if (name === undefined || HARMLESS.includes(name)) return undefined;
  if (name === "permission" && (first === "validate" || first === "revoke")) return undefined;
  const isAllowed =
    (CHECKED.includes(name) && !(name === "context" && first === "remove")) ||
    (texts.length === 2 && texts[1] === "--help") ||
    (name === "approve" && (first === undefined || (texts.at(-1) === "--reject" && !texts.includes("--")))) ||
    (name === "evolve" && AGENTS_EVOLVE.includes(first ?? "")) ||
    (name === "secret" && first === "list") ||
    // With a path, it accepts a change that was held back.
    (name === "apply" && second === undefined && !texts.includes("--"));
  if (!isAllowed) return `cordon ${name}`;
  const flag = flagProblem(words);
  return flag && `cordon ${name} with ${flag}`;
}
