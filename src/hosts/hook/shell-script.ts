// Splits a shell command line into its simple commands. It only informs the hook: what is rerouted is
// passed on as quoted text, so a misreading here cannot put anything outside the sandbox.

// A host carries on when a hook takes too long.
/** @limit Levels in a command line */
const MAX_DEPTH = 20;
/** @limit Commands in a command line */
const MAX_COMMANDS = 2_000;

export interface Word {
  /** Without quotes. Expansions stay as written. */
  text: string;
  /** Whether the shell will change it, and if so, whether it stays one word. */
  expands: false | "quoted" | "unquoted";
  start: number;
  end: number;
}

export interface SimpleCommand {
  /** Leading `NAME=VALUE` words. */
  assignments: Word[];
  words: Word[];
  /** The files after `<` and after `>`. */
  reads: Word[];
  writes: Word[];
  /** Here-documents and here-strings. */
  inputs: string[];
  pipesTo?: SimpleCommand;
  /** Inside `$(…)`, `<(…)` or backticks, where `start` and `end` mean nothing. */
  nested: boolean;
}

export interface ShellScript {
  commands: SimpleCommand[];
  /** One command of words alone, with no operator, keyword, assignment or redirection. */
  plain: boolean;
}

const KEYWORDS = new Set("! { } if then elif else fi while until do done esac time".split(" "));
const REDIRECTION = /\d*(<<<|<<-?|[<>]&|&>>?|>[>|]?|<>?)(?!\()/y;
const SEPARATOR = /\|\||\|&?|&&?|;+|[()\n]/y;
const BLANK = /[ \t]+|\\\n|#.*/y;
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r" };

const ansiText = (body: string): string =>
  body.replace(/\\(?:[xu]([\da-f]{1,4})|([0-7]{1,3})|(.))/gis, (_, hex, octal, other) =>
    other ? (ESCAPES[other] ?? other) : String.fromCharCode(Number.parseInt(hex ?? octal, hex ? 16 : 8)),
  );

class Reader {
  readonly commands: SimpleCommand[] = [];
  plain = true;
  at = 0;
  readonly #source: string;

  constructor(source: string) {
    this.#source = source;
  }

  /** Reads to the end, or when `depth` is above 0, to the `)` that closes a substitution. */
  list(depth: number): void {
    if (depth > MAX_DEPTH) throw new Error(`It nests more than ${MAX_DEPTH} deep.`);
    const documents: { command: SimpleCommand; delimiter: Word }[] = [];
    let command = this.#begin(depth);
    let open = 0;
    while (this.at < this.#source.length) {
      if (this.#take(BLANK)) continue;
      const redirection = this.#take(REDIRECTION)?.[1];
      const separator = redirection ? undefined : this.#take(SEPARATOR)?.[0];
      if (redirection ?? separator) this.plain = false;
      if (redirection) {
        this.#take(/[ \t]+/y);
        const word = this.#word(depth);
        if (redirection === "<<<") command.inputs.push(word.text);
        else if (redirection.startsWith("<<")) documents.push({ command, delimiter: word });
        else if (!/^(\d+|-)$/.test(word.text) || !redirection.endsWith("&"))
          (redirection === "<" ? command.reads : command.writes).push(word);
      } else if (separator) {
        if (separator === "(") open++;
        if (separator === ")" && open-- === 0 && depth > 0) return;
        if (separator === "\n") for (const one of documents.splice(0)) this.#document(one, depth);
        const next = this.#begin(depth);
        if (/^\|&?$/.test(separator)) command.pipesTo = next;
        command = next;
      } else this.#add(command, this.#word(depth));
    }
  }

  #begin(depth: number): SimpleCommand {
    const command = { assignments: [], words: [], reads: [], writes: [], inputs: [], nested: depth > 0 };
    this.commands.push(command);
    return command;
  }

  #add(command: SimpleCommand, word: Word): void {
    const written = this.#source.slice(word.start, word.end);
    const leads = command.words.length === 0;
    if (leads && /^[A-Za-z_]\w*\+?=/.test(written)) command.assignments.push(word);
    else if (!leads || !KEYWORDS.has(written)) return void command.words.push(word);
    this.plain = false;
  }

  #take(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.at;
    const match = pattern.exec(this.#source) ?? undefined;
    if (match) this.at = pattern.lastIndex;
    return match;
  }

  #document({ command, delimiter }: { command: SimpleCommand; delimiter: Word }, depth: number): void {
    const lines: string[] = [];
    while (this.at < this.#source.length) {
      const line = this.#take(/([^\n]*)\n?/y)?.[1] ?? "";
      if (line.replace(/^\t+/, "") === delimiter.text) break;
      lines.push(line);
    }
    const body = lines.join("\n");
    command.inputs.push(body);
    // Unless the delimiter is quoted, the shell runs the substitutions in the body.
    if (delimiter.end - delimiter.start !== delimiter.text.length) return;
    const inner = new Reader(body);
    while (inner.at < body.length) if (inner.#expansion(depth) === undefined) inner.#take(/\\?[\s\S]/y);
    this.commands.push(...inner.commands);
  }

  /** A variable or a substitution, as written. */
  #expansion(depth: number): string | undefined {
    const start = this.at;
    if (this.#take(/[$<>]\(/y)) this.list(depth + 1);
    else if (this.#source[start] === "`") {
      const inner = new Reader(
        this.#take(/`((?:[^`\\]|\\[\s\S])*)`?/y)?.[1]?.replace(/\\([`$\\])/g, "$1") ?? "",
      );
      inner.list(depth + 1);
      this.commands.push(...inner.commands);
    } else if (!this.#take(/\$(\w+|[{@*#?$![-])/y)) return undefined;
    return this.#source.slice(start, this.at);
  }

  #word(depth: number): Word {
    const word: Word = { text: "", expands: false, start: this.at, end: this.at };
    let quoted = false;
    for (let next = this.#source[this.at]; next !== undefined; next = this.#source[this.at]) {
      const expansion = quoted && next !== "$" && next !== "`" ? undefined : this.#expansion(depth);
      if (expansion !== undefined) {
        word.text += expansion;
        if (word.expands !== "unquoted") word.expands = quoted ? "quoted" : "unquoted";
        continue;
      }
      if (!quoted && /[ \t\n;&|<>()]/.test(next)) break;
      const piece = this.#take(
        quoted ? /\\([\n"$`\\])/y : /\\([\s\S])|'([^']*)'?|\$'((?:[^'\\]|\\[\s\S])*)'?/y,
      );
      if (piece)
        word.text += piece[2] ?? (piece[3] === undefined ? piece[1]?.replace("\n", "") : ansiText(piece[3]));
      else if (this.#take(quoted ? /"/y : /\$?"/y)) quoted = !quoted;
      else {
        if (!quoted && (/[*?[{]/.test(next) || (next === "~" && this.at === word.start)))
          word.expands = "unquoted";
        word.text += next;
        this.at++;
      }
    }
    if (quoted) this.plain = false;
    return { ...word, end: this.at };
  }
}

export function parseScript(source: string): ShellScript {
  const reader = new Reader(source);
  reader.list(0);
  const commands = reader.commands.filter(({ assignments, words, reads, writes, inputs }) =>
    [assignments, words, reads, writes, inputs].some(({ length }) => length > 0),
  );
  if (commands.length > MAX_COMMANDS) throw new Error(`It holds more than ${MAX_COMMANDS} commands.`);
  return { commands, plain: reader.plain && commands.length === 1 };
}
