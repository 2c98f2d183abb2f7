import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { cli, pythonSkill, scratchUser, startCli } from "../support/cordon.js";

const ECHO = pythonSkill("echo", "def main(**given): return given");

function userWithPipe() {
  const user = scratchUser(ECHO);
  execFileSync("mkfifo", [join(user.project, "pipe")]);
  return user;
}

test.each([
  ["run echo --input @/dev/zero", "limit of 16 MB"],
  ["run echo --input @pipe", "limit of 2 s"],
  ["sign echo --key /dev/zero", "limit of 1 MB"],
  ["swarm run /dev/zero", "not a regular file"],
  ["swarm run pipe", "not a regular file"],
])("cordon %s is refused", async (command, cause) => {
  const { code, stderr } = await cli(userWithPipe(), command.split(" "));
  expect(stderr).toContain(cause);
  expect(code).not.toBe(0);
});

test.each([
  ["run echo --input -", "y\n", "limit of 16 MB"],
  ["hook claude", "y\n", "limit of 32 MB"],
  ["secret set KEY --host example.invalid", "y\n", "limit of 16384 bytes"],
  ["mcp", "y\n", "Over 1000 lines"],
  ["mcp", "\0", "limit of 20 MB"],
])("cordon %s refuses an endless stream of %j", async (command, unit, cause) => {
  const child = startCli(scratchUser(ECHO), command.split(" "));
  const endless = new Readable({ read: () => endless.push(unit.repeat(65_536)) });
  endless.pipe(child.stdin.on("error", () => {}));
  const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, "close")]);
  expect(stderr).toContain(cause);
  expect(code).not.toBe(0);
});

test("input is read from a pipe that has a writer", async () => {
  const user = userWithPipe();
  const [{ json }] = await Promise.all([
    cli(user, ["run", "echo", "--json", "--input", "@pipe"]),
    writeFile(join(user.project, "pipe"), JSON.stringify({ text: "x".repeat(200_000) })),
  ]);
  expect(json.output.text).toHaveLength(200_000);
});
