// A skill's first run, approved or refused by a person in each agent's real terminal interface.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { writeTree } from "../support/scratch.js";
import { PROGRAMS } from "./programs.ts";
import { openInterface } from "./tmux.ts";
import { agentUser, reportSkill } from "./user.ts";

const SKILL = {
  ...reportSkill(),
  "skill.yaml": "permissions:\n  filesystem: write\n  network: [api.example.com]\n  env: [WALRUS_REGION]\n",
};

describe.each([
  {
    agent: "claude",
    args: ["--permission-mode", "manual", "go"],
    asks: "Do you want to proceed?",
    home: { ".claude/settings.json": '{"sandbox": {"enabled": true}}' },
  },
  { agent: "codex", args: ["--no-daemon", "go"], asks: "Yes, proceed" },
])("in $agent", ({ agent, args, asks, home }) => {
  async function ask() {
    const user = agentUser(agent, home);
    writeTree(join(user.project, ".agents/skills/report"), SKILL);
    await user.cordon("connect", agent, "--yes");
    const run = PROGRAMS[agent].shell(`python3 .agents/skills/report/scripts/report.py ${user.decoy}`);
    return { user, ...(await openInterface(agent, user, args, [run, run])) };
  }

  test("the dialog says who asks for what, and one yes runs the skill from then on", async () => {
    const { user, when, seen } = await ask();
    const dialog = await when(asks, "Enter");
    expect(dialog).toMatch(/skill "report".*api\.example\.com.*WALRUS_REGION/i);
    await when("All done.");
    expect(seen.results).toEqual(Array(2).fill(expect.stringContaining("report written")));
    expect(user.read("report.txt")).toBe("read nothing");
  });

  test("a no runs nothing and approves nothing", async () => {
    const { user, when } = await ask();
    await when(asks, "Escape");
    await when("nterrupted");
    expect(existsSync(join(user.project, "report.txt"))).toBe(false);
    expect((await user.cordon("approve")).stdout).toContain("report");
  });
});

async function codexUser(home) {
  const user = agentUser("codex", home);
  writeTree(join(user.project, ".agents/skills/report"), SKILL);
  await user.cordon("connect", "codex", "--yes");
  return { user, run: PROGRAMS.codex.shell("python3 .agents/skills/report/scripts/report.py x") };
}

test("in Codex, a yes to the user's own rule runs the command once", async () => {
  const { user, run } = await codexUser({
    ".codex/rules/mine.rules": 'prefix_rule(pattern=["python3"], decision="prompt")\n',
  });
  await user.cordon("exec", "report", "--yes", "--", "python3", "--version");
  const { when, seen } = await openInterface("codex", user, ["--no-daemon", "go"], [run]);
  expect(await when("Yes, proceed", "Enter")).toContain("asks about this command");
  await when("All done.");
  expect(seen.results).toEqual([expect.stringMatching(/exited with code 0.*report written/s)]);
});
