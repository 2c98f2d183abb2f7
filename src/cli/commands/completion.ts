import { Argument, type Command } from "commander";
import { candidatesFor } from "../candidates.js";
import { COMPLETION_SCRIPTS } from "../completion-scripts.js";
import { define, report } from "../define.js";
import { inline, print } from "../terminal.js";

export function addCompletionCommand(program: Command): void {
  define(program, "completion", "print a script that completes commands, flags and skills' names", [
    'eval "$(cordon completion bash)"   # in ~/.bashrc',
    "source <(cordon completion zsh)    # in ~/.zshrc, after compinit",
    "cordon completion fish > ~/.config/fish/completions/cordon.fish",
  ])
    .addArgument(new Argument("<shell>", "your shell").choices(Object.keys(COMPLETION_SCRIPTS)))
    .argument("[words...]", "for the script: print the ways to finish the last of these")
    .action((shell: keyof typeof COMPLETION_SCRIPTS, words: string[], _: unknown, command: Command) => {
      const script = COMPLETION_SCRIPTS[shell];
      if (words.length === 0) return report(command, { script }, () => print(script));
      const candidates = candidatesFor(program, words);
      const lines = candidates.map(({ word, description }) =>
        (description ? [word, description] : [word]).map(inline).join("\t"),
      );
      report(command, { candidates }, () => print(...lines));
    });
}
