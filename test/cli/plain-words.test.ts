import { join } from "node:path";
import { expect, test } from "vitest";
import { duration } from "../../src/cli/terminal.js";
import { cli, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { answering, atTerminal } from "../support/terminal.js";

const NOTES = "---\nname: notes\ndescription: Takes notes\n---\n```sh\ngit log\n```\n";

test("a newcomer adds a skill, follows the advice after a denial, and reads what happened", async () => {
  const user = scratchUser({ "drafts/notes/SKILL.md": NOTES });
  writeTree(user.home, { "todo.txt": "milk\n" });
  const todo = join(user.home, "todo.txt");

  const added = await atTerminal(user, ["cordon", "add", "./drafts/notes"], answering("y"));
  expect(added.text).toMatch(/start most programs\n +also start git/);
  expect(added.text).toContain("use up to 2 GB of memory, 2 minutes, 512 processes");
  expect(added.text).toContain("To finish `cordon add`, approve installing notes.\n");

  const read = ["exec", "notes", "--", "cat", todo];
  const { text } = await atTerminal(user, ["cordon", ...read]);
  expect(text).toContain(`cordon allow notes read=${todo}\n`);
  expect(text).toMatch(/Run \S+ failed after [\d.]+ s and used \d+ MB of memory/);
  // What is not read at this terminal may be followed from any folder.
  expect((await cli(user, read)).stderr).toContain(`cordon allow ${user.project}/.agents/skills/notes read=`);
  // Here the name would mean the installed skill.
  const draft = await atTerminal(user, ["cordon", "exec", "./drafts/notes", "--yes", "--", "cat", todo]);
  expect(draft.text).toContain(`cordon allow ${user.project}/drafts/notes read=`);

  await cli(user, ["allow", "notes", `read=${todo}`]);
  expect((await cli(user, read)).stdout).toBe("milk\n");
  const log = (await cli(user, ["audit", "--skill", "notes"])).stdout;
  expect(log).toContain(`failed; denied read ${todo}`);
  expect(log).toContain(`command: cat ${todo}`);
});

test.each([
  [3, "0.1 s"],
  [3402, "3.4 s"],
  [125_000, "2 min 5 s"],
  [7_500_000, "2 h 5 min"],
])("%i ms is %s", (ms, text) => expect(duration(ms)).toBe(text));
