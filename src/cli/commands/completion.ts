// `cordon completion`. Each shell's script asks the command at every Tab, so it never goes stale, and none evaluates
// the answer. The command reads what may come next from the tree of commands.
import { Argument, type Command, type Option } from "commander";
import { type Completion, valuesOf } from "../completion-values.js";
import { define, report } from "../define.js";
import { inline, print } from "../terminal.js";

const BASH = `_cordon() {
  local line=\${COMP_LINE:0:COMP_POINT} words=() word='' quote='' char i
  # Bash breaks COMP_WORDS at : = and @, which names may hold, so the line is split here.
  for ((i = 0; i < \${#line}; i++)); do
    char=\${line:i:1}
    if [[ $char == "$quote" ]]; then quote=''
    elif [[ $char == "\\\\" && $quote != "'" ]]; then word+=\${line:(++i):1}
    elif [[ -z $quote && $char == [\\'\\"] ]]; then quote=$char
    elif [[ -z $quote && $char == [[:space:]] ]]; then [[ -z $word ]] || words+=("$word"); word=''
    else word+=$char
    fi
  done
  # Only the part of the word that is in $2 gets replaced.
  local replaced=\${2//[\\\\\\'\\"]/} found
  local kept=\${word%"$replaced"}
  COMPREPLY=()
  while IFS=$'\\t' read -r found _; do
    found=\${found#"$kept"}
    [[ -n $quote ]] || found=\${found// /\\\\ }
    COMPREPLY+=("$found")
  done < <(cordon completion bash -- "\${words[@]:1}" "$word" 2>/dev/null)
  # A value follows its key with no space. The bash of macOS has no compopt.
  if [[ \${COMPREPLY[0]} == *= ]]; then compopt -o nospace 2>/dev/null; fi
}
complete -o default -F _cordon cordon`;

const ZSH = `#compdef cordon
_cordon() {
  local line
  local -a found
  for line in \${(f)"$(cordon completion zsh -- "\${(@Q)words[2,CURRENT-1]}" "\${(Q)PREFIX}" 2>/dev/null)"}; do
    found+=("\${\${line//:/\\\\:}/$'\\t'/:}")
  done
  if [[ $found[1] == *= ]]; then _describe cordon found -S ''
  elif (( $#found )); then _describe cordon found
  else compset -P 1 '*='; _files
  fi
}
if [[ $funcstack[1] == _cordon ]]; then _cordon "$@"; else compdef _cordon cordon; fi`;

const FISH = `function __cordon_complete
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l partial (commandline --current-token --cut-at-cursor)
    set -l plain (string unescape -- $partial)
    set -l found (cordon completion fish -- $words[2..] "$plain" 2>/dev/null)
    if set -q found[1]
        printf '%s\\n' $found
    else
        set -l key (string match --regex -- '^[^=]*=' $partial)
        for path in (__fish_complete_path (string replace --regex -- '^[^=]*=' '' $partial))
            printf '%s%s\\n' "$key" $path
        end
    end
end
complete --command cordon --no-files --arguments '(__cordon_complete)'`;

const COMPLETION_SCRIPTS = { bash: BASH, zsh: ZSH, fish: FISH };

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

async function everyCompletion(position: Position, partial: string): Promise<Completion[]> {
  const { command, operands, awaited } = position;
  if (awaited) return valuesOf(awaited, position, partial);
  // All that follows an agent's name is the agent's own.
  if (command.name() === "agent" && operands.length > 0) return [];
  if (partial.startsWith("-")) {
    const [flag = "", value] = partial.split("=");
    if (value !== undefined) {
      const values = await valuesOf(optionNamed(command, flag), position, value);
      return values.map(({ word }) => ({ word: `${flag}=${word}` }));
    }
    const options = command.createHelp().visibleOptions(command);
    return options.flatMap(({ long, description }) => (long ? [{ word: long, description }] : []));
  }
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[operands.length] ?? (last?.variadic ? last : undefined);
  const subcommands = operands.length === 0 ? subcommandsOf(command) : [];
  return [
    ...subcommands.map((child) => ({ word: child.name(), description: child.summary() })),
    ...(await valuesOf(argument, position, partial)),
  ];
}

/** The ways to finish the last of `words`. With none, the shell offers files. */
export async function candidatesFor(program: Command, words: string[]): Promise<Completion[]> {
  const [before, partial = ""] = [words.slice(0, -1), words.at(-1)];
  if (before.includes("--")) return [];
  const candidates = await everyCompletion(positionAfter(program, before), partial);
  return candidates.filter(({ word }) => word.startsWith(partial));
}

export function addCompletionCommand(program: Command): void {
  define(program, "completion", "print the script for Tab completion in bash, zsh or fish", [
    'eval "$(cordon completion bash)"   # in ~/.bashrc',
    "source <(cordon completion zsh)    # in ~/.zshrc, after compinit",
    "cordon completion fish > ~/.config/fish/completions/cordon.fish",
  ])
    .addArgument(new Argument("<shell>", "your shell").choices(Object.keys(COMPLETION_SCRIPTS)))
    .argument("[words...]", "for the script: print the ways to finish the last of these")
    .action(async (shell: keyof typeof COMPLETION_SCRIPTS, words: string[]) => {
      const script = COMPLETION_SCRIPTS[shell];
      if (words.length === 0) return report({ script }, () => print(script));
      const candidates = await candidatesFor(program, words);
      const lines = candidates.map(({ word, description }) =>
        (description ? [word, description] : [word]).map(inline).join("\t"),
      );
      report({ candidates }, () => print(...lines));
    });
}
