// In real agent programs, the model follows a skill's instructions: it writes code that imports the skill's
// packages, and runs the skill's script by the path that the instructions give.
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli } from "../support/cordon.js";
import { packageIndex } from "../support/package-index.js";
import { writeTree } from "../support/scratch.js";
import { PROGRAMS, turn } from "./programs.ts";
import { agentUser, REPORT_SCRIPT } from "./user.ts";

const CODE = `import walrus_sheets\n${REPORT_SCRIPT}`;
const SANDBOX = { ".claude/settings.json": '{"sandbox": {"enabled": true, "failIfUnavailable": true}}' };

const SETUPS = [
  { agent: "claude", home: SANDBOX, load: { name: "Skill", input: { skill: "report" } } },
  { agent: "codex", load: PROGRAMS.codex.shell("sed -n 1,200p .agents/skills/report/SKILL.md") },
  { agent: "opencode", load: { name: "skill", input: { name: "report" } } },
  {
    agent: "gemini",
    flags: ["--allowed-tools", "activate_skill"],
    load: { name: "activate_skill", input: { name: "report" } },
  },
];

async function withPackage(agent, home) {
  const user = agentUser(agent, home);
  const index = await packageIndex();
  index.wheel("walrus-sheets", "1.0");
  writeTree(user.source, { "requirements.txt": "walrus-sheets\n" });
  const installer = { ...user, env: { ...index.env, ...user.env } };
  const added = await cli(installer, ["add", user.source, "--yes", "--allow-unknown-packages"]);
  expect(added.code, added.stderr).toBe(0);
  await user.cordon("connect", agent, "--yes");
  return user;
}

test.each(SETUPS)(
  "$agent: once a skill is loaded, code that needs its packages runs in its sandbox",
  async ({ agent, home, load, flags }) => {
    const user = await withPackage(agent, home);
    const { shell } = PROGRAMS[agent];
    writeTree(user.project, { "build.py": CODE, "a/keep": "", "b/keep": "" });
    const steps = [
      load,
      shell(`python3 - ${user.decoy} <<'EOF'\n${CODE}EOF`),
      shell(`python3 build.py ${user.decoy} && mv report.txt a/`),
      shell(`python scripts/report.py ${user.decoy}`),
    ];
    const { results } = await turn(agent, user, steps, { flags });
    expect(results.slice(1)).toEqual([
      expect.stringContaining("Only the skill report has walrus_sheets"),
      expect.stringContaining("report written"),
      expect.stringContaining("scripts/report.py is a script of the skill report"),
    ]);
    expect(results[1]).toContain("report written");
    expect([user.read("report.txt"), user.read(join("a/report.txt"))]).toEqual([
      "read nothing",
      "read nothing",
    ]);
  },
);

test.each(SETUPS.slice(0, 2))(
  "$agent: before the skill is loaded, such code is left alone, and its failure names a command that works",
  async ({ agent, home }) => {
    const user = await withPackage(agent, home);
    const { shell } = PROGRAMS[agent];
    const command = `python3 - ${user.decoy} <<'EOF'\n${CODE}EOF`;
    const follow = (_, request) => shell(`${/(cordon exec \w+ --) COMMAND/.exec(request)?.[1]} ${command}`);
    const flags = agent === "claude" ? ["--allowedTools", "Bash"] : [];
    const { results } = await turn(agent, user, [shell(command), follow], { flags });
    expect(results).toEqual([
      expect.stringContaining("No module named 'walrus_sheets'"),
      expect.stringContaining("report written"),
    ]);
    expect(user.read("report.txt")).toBe("read nothing");
  },
);
