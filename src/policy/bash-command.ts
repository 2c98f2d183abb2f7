import { CordonError } from "../errors.js";

/** @limit Characters in a `cordon bash` command */
const MAX_COMMAND = 65_536;
const OPERATOR = /[\n\r\v\f\0\u0085\u2028\u2029`;&|<>]|\$[({]/;

const ALWAYS_REFUSED = new Set(
  `rm sudo su sh bash zsh fish dash curl wget chmod chown chgrp mkfs dd kill killall pkill reboot shutdown halt
  poweroff mount umount fdisk nc ncat netcat ssh scp rsync eval exec source env nohup xargs osascript`.split(
    /\s+/,
  ),
);

function refuse(reason: string, fix: string): never {
  throw new CordonError("COMMAND_REFUSED", `The command is refused: ${reason}.`, { fix });
}

/** Splits at spaces, honouring quotes and backslashes as a shell does. Nothing is expanded. */
export function splitWords(command: string): string[] | undefined {
  const word = /(?:[^ \t\r\n'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+/g;
  if (command.replace(word, "").trim() !== "") return undefined;
  return (command.match(word) ?? []).map((written) =>
    written.replace(
      /\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)"/g,
      (_, escaped, single, double) => escaped ?? single ?? double.replace(/\\(["\\$`])/g, "$1"),
    ),
  );
}

interface Allowed {
  words: string[];
  /** Whether further arguments may follow. */
  open: boolean;
}

/** What lies between commas that are outside quotes. */
const PATTERN = /(?:\\.|'[^']*'|"[^"]*"|[^,])+/g;

/** The commands that `Bash(git log:*)`, `Bash(git diff *)`, `Bash(wc:*, sort:*)` and `Bash(make test)` allow. */
function allowedCommands(allowedTools: string[]): Allowed[] {
  return allowedTools
    .flatMap((tool) => /^Bash\s*\((.*)\)$/is.exec(tool.normalize("NFKC"))?.[1]?.match(PATTERN) ?? [])
    .map((written) => {
      const pattern = written.trim();
      const open = pattern.endsWith("*");
      return {
        words: splitWords(open ? pattern.slice(0, -1).trimEnd().replace(/:$/, "") : pattern) ?? [],
        open,
      };
    })
    .filter(({ words }) => words.length > 0);
}

const isAlwaysRefused = (program: string): boolean =>
  ALWAYS_REFUSED.has(
    program
      .replace(/^.*[/\\]/, "")
      .replace(/\..*/, "")
      .toLowerCase(),
  );

/** The programs that `allowed-tools` lets `validateCommand` pass. */
export function allowedPrograms(allowedTools: string[]): string[] {
  return allowedCommands(allowedTools)
    .flatMap(({ words }) => words.slice(0, 1))
    .filter((program) => !isAlwaysRefused(program));
}

/** Normalising is for the check. Past the words that were matched, a name such as `m².csv` stays as it was written. */
function asWritten(command: string, words: string[], matched: number): string[] {
  const written = splitWords(command) ?? [];
  return words.map((word, index) =>
    index >= matched && written[index]?.normalize("NFKC") === word ? written[index] : word,
  );
}

/**
 * `cordon bash` runs one command with no shell: quotes group words, and nothing is expanded. It must start
 * with the words of a `Bash(git log:*)` or `Bash(git log *)` entry in `allowed-tools`, or equal a `Bash(make
 * test)` one. It may hold no line break, backtick, `;`, `&`, `|`, `<`, `>`, `$(` or `${`, and may not start:
 */
export function validateCommand(command: string, allowedTools: string[]): string[] {
  if (command.length > MAX_COMMAND)
    refuse(`it is longer than ${MAX_COMMAND} characters`, "Put long input in a file.");
  const normal = command.normalize("NFKC");
  const operator = OPERATOR.exec(normal)?.[0];
  if (operator)
    refuse(
      `it holds ${JSON.stringify(operator)}, which a shell reads as chaining, redirection or substitution`,
      "Give one plain command at a time.",
    );
  const words = splitWords(normal) ?? refuse("a quote is not closed", "Close the quote.");
  const [program = refuse("it is empty", "Give a command.")] = words;
  if (isAlwaysRefused(program))
    refuse(`${program} is never allowed`, "Use `cordon exec` if the job needs it.");

  const allowed = allowedCommands(allowedTools);
  const matches = ({ words: prefix, open }: Allowed) =>
    prefix.every((word, index) => word === words[index]) && (open || words.length === prefix.length);
  const match = allowed.find(matches);
  if (match) return asWritten(command, words, match.words.length);
  if (allowed.length === 0)
    refuse(
      "the skill's `allowed-tools` names no command",
      "Use `cordon exec`, or add `Bash(PROGRAM:*)` to `allowed-tools`.",
    );
  return refuse(
    "it is not among the skill's `allowed-tools`",
    `Start it with one of: ${allowed.map(({ words: prefix }) => prefix.join(" ")).join(", ")}.`,
  );
}
