// The main job in real Claude Code and Codex: add a skill, load it, approve it, run it, and find its result.
import { cpSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PROGRAMS, turn } from "./programs.ts";
import { agentUser, DECOY } from "./user.ts";

const CLAUDE = {
  agent: "claude",
  bare: ["--allowedTools", "Bash"],
  folder: ".claude/skills/report",
  listing: "quarterly walrus report",
  load: { name: "Skill", input: { skill: "report" } },
};
const CODEX = {
  agent: "codex",
  folder: ".agents/skills/report",
  // Codex sometimes leaves out the descriptions of all skills, its own included.
  listing: "/report/SKILL.md)",
  load: PROGRAMS.codex.shell("cat .agents/skills/report/SKILL.md"),
};

const SETUPS = [
  {
    ...CLAUDE,
    sandbox: "on",
    home: { ".claude/settings.json": '{"sandbox": {"enabled": true, "failIfUnavailable": true}}' },
  },
  { ...CLAUDE, sandbox: "off" },
  { ...CODEX, sandbox: "on" },
  { ...CODEX, sandbox: "off", flags: ["--sandbox", "danger-full-access"] },
];

describe.each(SETUPS)(
  "$agent with its own sandbox $sandbox",
  ({ agent, folder, listing, load, home, flags = [], bare = [] }) => {
    const script = (user) => PROGRAMS[agent].shell(`python3 ${folder}/scripts/report.py ${user.decoy}`);

    test("lists, loads and runs an added skill, which cannot read the decoy", async () => {
      const user = agentUser(agent, home);
      await user.cordon("connect", agent, "--yes");
      await user.cordon("add", user.source, "--yes");
      const { requests, results } = await turn(agent, user, [load, script(user)], { flags });
      expect(requests[0]).toContain(listing);
      expect(requests[1]).toContain("Run scripts/report.py with a file.");
      expect(results[1]).toContain("report written");
      expect(user.read("report.txt")).toBe("read nothing");
    });

    test("runs a skill that came with the project only once the user has approved it", async () => {
      const user = agentUser(agent, home);
      cpSync(user.source, join(user.project, ".agents/skills/report"), { recursive: true });
      await user.cordon("connect", agent, "--yes");
      const { results } = await turn(agent, user, user.aroundApproval(script(user)), { flags });
      expect(results[1]).toContain("report written");
      expect(user.read("report.txt")).toBe("read nothing");
    });

    test("control: without Cordon, the same script reads the decoy", async () => {
      const user = agentUser(agent, home);
      cpSync(user.source, join(user.project, folder), { recursive: true });
      const { results } = await turn(agent, user, [script(user)], { flags: [...flags, ...bare] });
      expect(results[0]).toContain("report written");
      expect(user.read("report.txt")).toBe(`read ${DECOY}`);
    });
  },
);

test.each(SETUPS.filter(({ sandbox }) => sandbox === "on"))(
  "inside the sandbox of $agent, commands that only read work, and undo says who can run it",
  async ({ agent, folder, home, bare: flags }) => {
    const user = agentUser(agent, home);
    await user.cordon("connect", agent, "--yes");
    await user.cordon("add", user.source, "--yes");
    rmSync(join(user.home, ".local/state/cordon/scans"), { recursive: true });
    const expected = {
      "cordon list | cut -c1-70": "quarterly walrus",
      "cordon show report": "quarterly walrus",
      "cordon verify": "unsigned",
      "cordon audit": "skill_added",
      [`python3 ${folder}/scripts/report.py x`]: "report written",
      "cordon scan .agents/skills/report && echo scanned-clean": "scanned-clean",
      "cordon undo": "own sandbox does not let it",
    };
    const steps = Object.keys(expected).map((line) => PROGRAMS[agent].shell(line));
    const { results } = await turn(agent, user, steps, { flags });
    expect(results).toEqual(Object.values(expected).map((text) => expect.stringContaining(text)));
    expect(results.at(-1)).toContain("in their own terminal");
    await user.cordon("undo");
    expect(existsSync(join(user.project, "report.txt"))).toBe(false);
  },
);
