// Real agents inside `cordon agent`: a skill's command, typed plainly, gets the skill's rights, and nothing else does.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { writeTree } from "../support/scratch.js";
import { insideCordon, PROGRAMS, turn } from "./programs.ts";
import { agentUser, reportSkill } from "./user.ts";

const FLAGS = { claude: ["--allowedTools", "Bash", "Skill", "mcp__cordon"], codex: [] };
const SKILL = {
  ...reportSkill("report", "Run scripts/team.sh."),
  "scripts/team.sh": 'echo "team [$TEAM]" | tee team.txt\n',
};

describe.each([
  ["claude", false],
  ["claude", true],
  ["codex", false],
  ["codex", true],
])("%s, connected: %s", (agent, isConnected) => {
  test("a skill's command runs beside the agent, with a variable that only the skill was allowed", async () => {
    const user = agentUser(agent);
    if (isConnected) await user.cordon("connect", agent, "--yes");
    await user.cordon("add", writeTree(user.source, SKILL), "--yes");
    await user.cordon("allow", "report", "env=TEAM");
    const { shell } = PROGRAMS[agent];
    // Claude Code says where the skill is when it loads it.
    const typed = (_, request) => {
      const folder = /Base directory for this skill: ([^\\\s]+)/.exec(request)?.[1];
      return shell(
        `bash ${agent === "claude" ? folder : join(user.project, ".agents/skills/report")}/scripts/team.sh`,
      );
    };
    const load = agent === "claude" ? { name: "Skill", input: { skill: "report" } } : shell("true");
    const steps = [
      load,
      typed,
      shell('echo "own [$TEAM]"; cat team.txt'),
      shell("cordon allow report env=HOME"),
    ];
    const inside = { ...insideCordon(agent, user), moreEnv: { TEAM: "walrus" } };
    const { results, stderr } = await turn(agent, inside, steps, { flags: FLAGS[agent] });
    expect(results[1], stderr).toContain("team [walrus]");
    expect(results[2]).toMatch(/own \[\].*team \[walrus\]/s);
    expect(results[3]).toContain("is waiting for the user");
    expect(stderr).toContain("The agent left a request");
  });
});
