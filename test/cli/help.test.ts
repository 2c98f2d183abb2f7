import { expect, test } from "vitest";
import { commandDetails } from "../../src/cli/command-details.js";
import { cordonCalls, everyCommand, helpOf, pathOf, usageError } from "../support/command-tree.js";
import { cli, scratchUser } from "../support/cordon.js";
import { atTerminal } from "../support/terminal.js";

const COMMANDS = everyCommand().map((command) => [["cordon", ...pathOf(command)].join(" "), command]);
const COLOUR = /\p{Cc}\[\d+m/u;

test.each(COMMANDS)("%s --help has examples of it that parse, and describes every flag", (_, command) => {
  const calls = cordonCalls(helpOf(command).split("\nExamples:\n")[1]?.split("\n\n")[0] ?? "");
  const path = pathOf(command);
  expect(calls.filter((words) => path.every((name, index) => words[index] === name))).not.toEqual([]);
  expect(calls.flatMap((words) => usageError(words)?.message ?? [])).toEqual([]);
  expect(command.options.filter(({ description }) => !description).map(({ flags }) => flags)).toEqual([]);
});

test("the help leads with five commands, and lists every other under a heading, one line each", async () => {
  const { stdout } = await cli(scratchUser(), ["--help"]);
  const groups = stdout.split("\n\n").slice(3, -2);
  const names = groups.map((group) =>
    group
      .split("\n")
      .slice(1)
      .map((line) => line.split(" ")[2]),
  );
  expect(names[0]).toEqual(["add", "agent", "audit", "allow", "undo"]);
  expect(names.flat().sort()).toEqual(
    everyCommand()[0]
      .commands.map((command) => command.name())
      .sort(),
  );
  expect((await cli(scratchUser(), ["exec", "--help"])).stdout).toContain("Changes arrive together");
});

test("each command's details are for a command that exists, and name only its own flags", () => {
  const commands = Object.fromEntries(COMMANDS);
  for (const [path, text] of Object.entries(commandDetails())) {
    const flags = commands[`cordon ${path}`].options.map(({ long }) => long);
    const named = text.replace(/`[^`]*`/g, "").match(/--[a-z-]+/g) ?? [];
    expect(flags, path).toEqual(expect.arrayContaining(named));
    for (const [, name] of text.matchAll(/`(cordon [a-z]+)/g)) expect(commands, path).toHaveProperty([name]);
  }
});

test("the check of examples reaches subcommands, and refuses what the command would", () => {
  expect(COMMANDS.map(([name]) => name)).toContain("cordon guard budget-init");
  for (const line of ["lsit", "guard budget-int", "run", "run a --inptu 1", "scan . --fail-on dire"])
    expect(usageError(line.split(" ")), line).toBeDefined();
});

test("a usage error points at the help of the subcommand", async () => {
  const { json } = await cli(scratchUser(), ["secret", "list", "--colour", "--json"]);
  expect(json.error.fix).toBe("cordon secret list --help");
});

test.each([
  ["cordon run nothing", true],
  ["NO_COLOR=1 cordon run nothing", false],
  ["TERM=dumb cordon run nothing", false],
  ["cordon run nothing 2>&1 | cat", false],
  ["FORCE_COLOR=1 cordon run nothing --json | cat", false],
])("at a terminal, `%s` has colour: %s", async (line, coloured) => {
  const { screen } = await atTerminal(scratchUser(), ["sh", "-c", line]);
  expect(screen).toContain("No installed skill");
  expect(COLOUR.test(screen)).toBe(coloured);
});

test("under NO_COLOR a question has no colour either", async () => {
  const line = "NO_COLOR=1 cordon exec -- true";
  const { screen } = await atTerminal(scratchUser(), ["sh", "-c", line], (seen) =>
    /Yes/.test(seen) ? "n" : "",
  );
  expect(screen).toContain("Approve?");
  expect(screen).not.toMatch(COLOUR);
});

test.each(["--help", "completion bash", "audit export"])(
  "`%s` into a closed pipe is no error",
  async (words) => {
    const closed = `import os, subprocess, sys
read, write = os.pipe()
os.close(read)
sys.exit(subprocess.run(sys.argv[1:], stdout=write).returncode)`;
    const user = scratchUser();
    await cli(user, ["exec", "--", "true"]);
    expect(await atTerminal(user, ["python3", "-c", closed, "cordon", ...words.split(" ")])).toMatchObject({
      code: 0,
      text: "",
    });
  },
);
