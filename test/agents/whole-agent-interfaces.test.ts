// The terminal interfaces of real Claude Code and Codex inside `cordon agent`.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { insideCordon, PROGRAMS, turn } from "./programs.ts";
import { openInterface } from "./tmux.ts";
import { agentUser } from "./user.ts";

const SLOW = { timeout: 600_000 };
const inHome = (user, path) => readFileSync(join(user.home, path), "utf8");

test(
  "a conversation begun in Codex's interface inside resumes outside with Codex's own sandbox on",
  SLOW,
  async () => {
    const { shell } = PROGRAMS.codex;
    const user = agentUser("codex");
    await turn("codex", user, [], { prompt: "an-older-one" });
    const steps = [shell("echo made > made.txt"), shell("touch ~/left; echo tried")];
    const bypass = "--dangerously-bypass-approvals-and-sandbox";
    const inside = await openInterface(
      "codex",
      insideCordon("codex", user),
      [bypass, "begun-inside"],
      steps.slice(0, 1),
    );
    await inside.when("All done.", "C-d");
    await inside.ended();
    expect(user.read("made.txt")).toBe("made\n");

    const outside = await openInterface("codex", user, ["resume", "--no-daemon", "--last", "go"], steps);
    await expect.poll(() => outside.seen.results[1], { timeout: 60_000 }).toContain("tried");
    expect(outside.seen.requests[0]).toContain("begun-inside");
    expect(existsSync(join(user.home, "left"))).toBe(false);
    await outside.end();

    const more = [...steps, shell("echo works-again")];
    const again = await openInterface("codex", insideCordon("codex", user), ["resume", "--last", "go"], more);
    await expect.poll(() => again.seen.results[2], { timeout: 60_000 }).toContain("works-again");
  },
);

test(
  "Claude Code's interface follows the terminal's size, and asks its questions only once",
  SLOW,
  async () => {
    const user = insideCordon(
      "claude",
      agentUser("claude", { ".claude.json": '{"hasCompletedOnboarding": true}' }),
    );
    const args = ["--permission-mode", "manual", "--allowedTools=Bash"];
    const first = await openInterface(
      "claude",
      user,
      [...args, "first-words"],
      [PROGRAMS.claude.shell("echo hi")],
    );
    await first.when("trust this folder", "Down", "Enter");
    await first.when("use this API key", "Up", "Enter");
    await first.when("All done.");
    const width = async () =>
      Math.max(...(await first.lines()).map((line) => /─+/.exec(line)?.[0].length ?? 0));
    expect(await width()).toBe(80);
    await first.resize(120, 40);
    await expect.poll(width, { timeout: 60_000 }).toBe(120);
    await expect
      .poll(() => inHome(user, ".claude/history.jsonl"), { timeout: 60_000 })
      .toContain("first-words");
    await first.end();

    const second = await openInterface("claude", user, [...args, "--continue"], []);
    expect(await second.when("All done.")).toContain("first-words");
    expect(inHome(user, ".claude.json")).toBe('{"hasCompletedOnboarding": true}');
  },
);
