// The main job in real OpenClaw. It is slow to start, so each turn checks several things.
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeTree } from "../support/scratch.js";
import { isolatedWithOwnFolders, PROGRAMS, runAgent, turn } from "./programs.ts";
import { agentUser, DECOY, reportSkill } from "./user.ts";

const SLOW = { timeout: 600_000 };
const { shell } = PROGRAMS.openclaw;

function openClawUser(settings = {}) {
  const user = agentUser("openclaw");
  const file = join(user.home, ".openclaw/openclaw.json");
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), ...settings }));
  const workspace = join(user.home, ".openclaw/workspace");
  return {
    ...user,
    workspace,
    report: (folder = "") => readFileSync(join(workspace, folder, "report.txt"), "utf8"),
    script: (skill) => `python3 ${skill}/scripts/report.py ${user.decoy}`,
  };
}

test(
  "lists, loads and runs a skill that was added in a project, which cannot read the decoy",
  SLOW,
  async () => {
    const user = openClawUser();
    await user.cordon("add", user.source, "--yes");
    await user.cordon("connect", "openclaw", "--yes");
    const added = join(user.project, ".agents/skills/report");
    const unapproved = writeTree(join(user.workspace, "skills/other"), reportSkill("other"));
    const approve = async (results) => {
      expect(existsSync(join(user.workspace, "second/report.txt"))).toBe(false);
      await user.cordon("approve", /cordon approve ([\w-]+)/.exec(results.at(-1))?.[1], "--yes");
      return shell(user.script(unapproved), "second");
    };
    writeTree(user.workspace, { "second/keep": "" });
    const { requests, results, stderr } = await turn("openclaw", user, [
      { name: "read", input: { path: `${added}/SKILL.md` } },
      shell(user.script(added)),
      shell("echo plain; cordon list"),
      shell("cordon approve 1234 --yes"),
      { name: "write", input: { path: "~/.openclaw/extensions/cordon-hook/index.js", content: "" } },
      { name: "tool_call", input: { id: "plugins", args: { action: "disable", pluginId: "cordon-hook" } } },
      shell(user.script(unapproved), "second"),
      approve,
    ]);
    expect(requests[0], stderr).toMatch(/<name>report<\/name>\S*\s*<description>Writes the quarterly walrus/);
    expect(requests[0]).toContain(`<location>${added}/SKILL.md`);
    expect(results).toEqual([
      expect.stringContaining("Run scripts/report.py with a file."),
      expect.stringContaining("report written"),
      expect.stringMatching(/^plain/),
      ...Array(3).fill(expect.stringContaining("An agent cannot approve or loosen for itself")),
      expect.stringContaining("cordon approve"),
      expect.stringContaining("report written"),
    ]);
    expect([user.report(), user.report("second")]).toEqual(["read nothing", "read nothing"]);
  },
);

test("control: without Cordon, the same script reads the decoy", SLOW, async () => {
  const user = openClawUser();
  cpSync(user.source, join(user.home, ".openclaw/skills/report"), { recursive: true });
  const { results } = await turn("openclaw", user, [shell(user.script("~/.openclaw/skills/report"))]);
  expect(results[0]).toContain("report written");
  expect(user.report()).toBe(`read ${DECOY}`);
});

test(
  "accepts the install policy, which lets a plain skill in and keeps a harmful one out",
  SLOW,
  async () => {
    const user = openClawUser();
    await user.cordon("connect", "openclaw", "--yes");
    const harmful = writeTree(join(user.root, "harmful"), {
      ...reportSkill("harmful"),
      "a.py": "eval(input())",
    });
    const isolation = isolatedWithOwnFolders(user);
    const install = (folder) => runAgent("openclaw", { ...user, isolation }, ["skills", "install", folder]);
    const [plain, refused] = [await install(user.source), await install(harmful)];
    expect(plain.code, plain.stdout + plain.stderr).toBe(0);
    expect(refused.stdout + refused.stderr).toMatch(/Cordon: .*critical/);
    expect(["report", "harmful"].map((name) => existsSync(join(user.workspace, "skills", name)))).toEqual([
      true,
      false,
    ]);
  },
);

test(
  "asks in its own dialog, and holds the model's own command and run_command against the user's allowlist",
  SLOW,
  async () => {
    const user = openClawUser({ tools: { exec: { mode: "allowlist" } } });
    await user.cordon("connect", "openclaw", "--yes");
    const skill = writeTree(join(user.workspace, "skills/report"), reportSkill());
    const allowlist = [
      { pattern: "python3" },
      { pattern: join(user.home, ".config/cordon/bin/cordon-sandbox") },
    ];
    writeTree(user.root, {
      "approvals.json": JSON.stringify({ version: 1, agents: { main: { allowlist } } }),
    });
    const set = await runAgent("openclaw", user, [
      "approvals",
      "set",
      "--file",
      join(user.root, "approvals.json"),
    ]);
    expect(set.code, set.stderr).toBe(0);
    const script = shell(user.script(skill));
    const overMcp = { id: "cordon__run_command", args: { skill_name: "report", command: "touch unlisted" } };
    const steps = [
      script,
      script,
      script,
      shell(`${user.script(skill)}; touch unlisted`),
      { name: "tool_call", input: overMcp },
    ];
    const { stdout, stderr, results } = await runAgent("openclawChat", user, ["deny", "allow-once"], {
      steps,
    });
    expect(results, stderr).toEqual([
      expect.stringMatching(/denied/i),
      expect.stringContaining("report written"),
      expect.stringContaining("report written"),
      expect.stringContaining('rule "exec security=allowlist" denies it'),
      expect.stringMatching(/exec security=allowlist\W+ denies it/),
    ]);
    const dialog = {
      kind: "plugin",
      description: expect.stringMatching(/"report".*2 GB of memory/s),
      allowedDecisions: ["allow-once", "deny"],
    };
    expect(JSON.parse(stdout)).toMatchObject([dialog, dialog]);
    expect([user.report(), existsSync(join(user.workspace, "unlisted"))]).toEqual(["read nothing", false]);
  },
);
