// The main job in real OpenClaw. It is slow to start, so each turn checks several things.
import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeTree } from "../support/scratch.js";
import { PROGRAMS, runAgent, turn } from "./programs.ts";
import { agentUser, DECOY, reportSkill } from "./user.ts";

const SLOW = { timeout: 600_000 };
const { shell } = PROGRAMS.openclaw;

function openClawUser() {
  const user = agentUser("openclaw");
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
    const added = "~/.openclaw/skills/report";
    const unapproved = writeTree(join(user.workspace, "skills/other"), reportSkill("other"));
    const approve = async (results) => {
      expect(existsSync(join(unapproved, "../../second/report.txt"))).toBe(false);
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
    console.log(stderr, results, /<name>report[\s\S]{0,300}/.exec(requests[0])?.[0]);
    expect(requests[0], stderr).toMatch(/<name>report<\/name>\S*\s*<description>Writes the quarterly walrus/);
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
    const install = (folder) => runAgent("openclaw", user, ["skills", "install", folder]);
    const [plain, refused] = [await install(user.source), await install(harmful)];
    expect(plain.code, plain.stdout + plain.stderr).toBe(0);
    expect(refused.stdout + refused.stderr).toMatch(/Cordon: .*critical/);
    expect(["report", "harmful"].map((name) => existsSync(join(user.workspace, "skills", name)))).toEqual([
      true,
      false,
    ]);
  },
);
