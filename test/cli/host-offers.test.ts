import { expect, test } from "vitest";
import { cli, pythonSkill, scratchUser } from "../support/cordon.js";
import { startServer } from "../support/servers.js";
import { atTerminal } from "../support/terminal.js";

/** Runs the built command at a terminal, presses `keys` once it has shown `prompt`, and says whether it did. */
async function answerAt(user, args, prompt, keys) {
  let asked = false;
  await atTerminal(user, ["cordon", ...args], (screen) => {
    if (asked) return "";
    asked = screen.includes(prompt);
    return asked ? keys : "";
  });
  return asked;
}

const SOURCE = "import urllib.request\ndef main(url):\n    return urllib.request.urlopen(url).status";

test.each([
  ["run", "y", 0],
  ["run", "\r", 1],
  ["exec", "y", 0],
])(
  "after `%s` at a terminal a denied host is offered; with %j the next run exits %i",
  async (how, keys, code) => {
    const server = await startServer();
    const user = scratchUser(pythonSkill("web", SOURCE));
    const run = ["run", "web", "--yes", "--input", JSON.stringify({ url: server.url })];
    const exec = ["exec", "web", "--yes", "--", "python", "-c", `import tool; tool.main("${server.url}")`];
    const prompt = `Let web reach ${server.host} from now on?`;
    expect(await answerAt(user, how === "run" ? run : exec, prompt, keys)).toBe(true);
    expect(server.connections).toBe(0);
    expect((await cli(user, run)).code).toBe(code);
  },
);

test("at a terminal, `cordon secret set` asks for the value", async () => {
  const user = scratchUser();
  expect(await answerAt(user, ["secret", "set", "KEY"], "Value", "decoy-value\r")).toBe(true);
  expect((await cli(user, ["secret", "list"])).stdout).toBe("KEY\n");
});
