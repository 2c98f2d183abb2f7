import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { plainSkill, scratchUser } from "../support/cordon.js";
import { answering, atTerminal } from "../support/terminal.js";

const DRAWN = "\x1b[?7l";

/** Serves an archive of a skill, but only once `released` resolves. */
async function slowSource(user, released: () => Promise<unknown>): Promise<string> {
  const archive = join(user.root, "notes.tgz");
  execFileSync("tar", [
    "-czf",
    archive,
    "-C",
    join(scratchUser(plainSkill("notes")).project, ".agents/skills"),
    "notes",
  ]);
  const server = createServer(
    (_, response) => void released().then(() => response.end(readFileSync(archive))),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}/notes.tgz`;
}

test("a slow install says what it is doing, and erases that before it asks", async () => {
  const user = scratchUser();
  let onSeen = () => {};
  const seen = new Promise<void>((resolve) => (onSeen = resolve));
  const yes = answering("y");
  const { code, screen } = await atTerminal(
    user,
    ["cordon", "add", await slowSource(user, () => seen)],
    (shown) => {
      if (shown.includes("Fetching the source")) onSeen();
      return yes(shown);
    },
  );
  expect(code).toBe(0);
  expect(screen).toContain("Scanning notes");
  const beforeQuestion = screen.slice(0, screen.indexOf("Approve?"));
  expect(beforeQuestion.split("\x1b8").at(-1)?.startsWith("\x1b[K")).toBe(true);
});

test.each(["--json", "| cat", "2>&1 | cat"])("with %s, it shows no progress", async (ending) => {
  const user = scratchUser();
  const line = `cordon add ${await slowSource(user, () => sleep(800))} --yes ${ending}`;
  const { screen } = await atTerminal(user, ["sh", "-c", line]);
  expect(screen).toContain(".agents/skills/notes");
  expect(screen).not.toContain(DRAWN);
});

test("applying many files shows progress, and keeps the command's unfinished line", async () => {
  const script = "mkdir many; cd many; seq 300 | xargs touch; sleep 0.6; printf unfinished";
  const { screen } = await atTerminal(scratchUser(), ["cordon", "exec", "--yes", "--", "sh", "-c", script]);
  expect(screen).toContain(`unfinished\x1b7${DRAWN}`);
  expect(screen).toContain("Applying the changes");
});
