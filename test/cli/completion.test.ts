import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { candidatesFor } from "../../src/cli/commands/completion.js";
import { everyCommand, pathOf } from "../support/command-tree.js";
import { cli, firstTimeUser, plainSkill, pythonSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { atTerminal } from "../support/terminal.js";

const named = (folder, name) => ({
  [`.agents/skills/${folder}/SKILL.md`]: `---\nname: "${name}"\n---\nUse it.`,
});
const FILES = {
  ...plainSkill("notes"),
  ...pythonSkill("stock", "def main(): pass"),
  ...named("a", "my café"),
  ...named("b", "team:pdf@2"),
  ...named("x$(touch ran)", "x`touch ran`"),
  "order.json": "{}",
};

/** What is typed, with a Tab at the end, and the last word that the shell then passes. */
const TYPED = [
  ["cordon doc", "doctor"],
  ["cordon guard budget-i", "budget-init"],
  ["cordon run --dry", "--dry-run"],
  ["cordon scan . --fail-on=me", "--fail-on=medium"],
  ["cordon run --timeout 5 no", "notes"],
  ["cordon run stock m", "main"],
  ["cordon show my", "my café"],
  ["cordon show my\\ c", "my café"],
  ["cordon show 'my c", "my café"],
  ["cordon show team:p", "team:pdf@2"],
  ["cordon show team:pdf@", "team:pdf@2"],
  ["cordon show x", "x"],
  ["cordon connect cl", "claude"],
  ["cordon agent cod", "codex"],
  ["cordon allow agent:cl", "agent:claude"],
  ["cordon allow notes netw\texample.com", "network=example.com"],
  ["cordon allow notes read=ord", "read=order.json"],
  ["cordon exec notes -- cat ord", "order.json"],
];

/** Each start-up file loads the script as the manual says. */
const SHELLS = {
  bash: [".bashrc", "PS1='ready> '\neval \"$(cordon completion bash)\"", ["bash", "--noprofile", "-i"]],
  zsh: [
    ".zshrc",
    "PS1='ready> '\nbindkey -e\nautoload compinit; compinit -uD\nsource <(cordon completion zsh)",
    ["zsh", "--no-globalrcs", "-i"],
  ],
  fish: [
    ".config/fish/config.fish",
    "function fish_prompt; echo 'ready> '; end\nset fish_autosuggestion_enabled 0\ncordon completion fish | source",
    ["fish", "-i"],
  ],
};

test.each(Object.entries(SHELLS))("%s completes at a terminal", async (_, [file, startUp, command]) => {
  const user = scratchUser(FILES);
  const { id } = (await cli(user, ["exec", "--yes", "--json", "--", "touch", "made"])).json;
  const cases = [...TYPED, ["cordon undo ", id]];
  // Without that folder, fish starts reading every manual page in the background.
  writeTree(user.home, { [file]: `${startUp}\n`, ".local/share/fish/generated_completions/.keep": "" });
  // Ctrl-A goes to the start of the line, where `printf` turns the completed words into its arguments.
  const lines = [
    ...cases.map(([typed]) => `${typed}${typed.includes("\t") ? "" : "\t"}\u0001printf '<%s>' \u0005 END\r`),
    "exit\r",
  ];
  let sent = 0;
  const { text } = await atTerminal(user, command, (screen) => {
    const results = screen.split("<END>");
    return results.length > sent && results.at(-1).includes("ready> ") ? lines[sent++] : "";
  });
  const passed = Array.from(text.matchAll(/<([^<>]*)><END>/g), ([, word]) => word);
  expect(passed).toEqual(cases.map(([, word]) => word));
  expect(existsSync(join(user.project, "ran"))).toBe(false);
});

test("every command and flag in the tree is offered", async () => {
  const [program, ...commands] = everyCommand();
  const offered = async (words) => (await candidatesFor(program, words)).map(({ word }) => word);
  for (const command of commands) {
    expect(await offered([...pathOf(command.parent), ""])).toContain(command.name());
    const flags = command.options.filter(({ hidden }) => !hidden).map(({ long }) => long);
    expect(await offered([...pathOf(command), "--"])).toEqual([...flags, "--help"]);
  }
});

test("completing offers only names that load, and creates no state", async () => {
  const user = firstTimeUser(FILES);
  const { stdout } = await cli(user, ["completion", "bash", "--", "remove", "notes", ""]);
  expect(stdout).toBe("my café\nnotes\nstock\nteam:pdf@2\n");
  expect((await cli(user, ["completion", "bash", "--", "undo", ""])).stdout).toBe("");
  expect(existsSync(user.env.CORDON_HOME)).toBe(false);
});

test("the ids of runs and requests are offered to the commands that can use them", async () => {
  const user = scratchUser();
  const { id } = (await cli(user, ["exec", "--yes", "--json", "--dry-run", "--", "touch", "made"])).json;
  const { requestId } = (await cli(user, ["exec", "--json", "--", "true"])).json.error.details;
  const offered = async (...words) =>
    (await cli(user, ["completion", "--json", "bash", "--", ...words, ""])).json.candidates.map(
      ({ word }) => word,
    );
  expect(await offered("apply")).toEqual([id]);
  expect(await offered("undo")).toEqual([]);
  expect(await offered("audit", "--run")).toEqual([id]);
  expect(await offered("approve")).toEqual([requestId]);
});
