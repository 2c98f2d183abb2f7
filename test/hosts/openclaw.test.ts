// What `connect` writes for OpenClaw, and what its hook answers. test/agents drives the real program.
import { spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import JSON5 from "json5";
import { expect, test } from "vitest";
import { HOOKS } from "../../src/hosts/index.js";
import { cli, plainSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const SETTINGS = ".openclaw/openclaw.json";
const SKILL = { "SKILL.md": "---\nname: staged\ndescription: A test\n---\n" };

function userWith(files = {}) {
  const user = scratchUser();
  writeTree(user.home, files);
  const file = join(user.home, SETTINGS);
  return {
    ...user,
    file,
    settings: () => JSON5.parse(readFileSync(file, "utf8")),
    connect: (...words) => cli(user, ["connect", "openclaw", "--yes", ...words]),
  };
}

test("leaves the user's own part of the install policy, and their list of plugins", async () => {
  const before = { security: { installPolicy: { targets: ["skill"] } }, plugins: { allow: ["mine"] } };
  const user = userWith({ [SETTINGS]: JSON.stringify(before) });
  await user.connect();
  expect(user.settings().plugins.allow).toEqual(["mine", "cordon-hook"]);
  writeFileSync(user.file, `${readFileSync(user.file, "utf8")}\n// later\n`);
  await user.connect("--remove");
  expect(user.settings()).toEqual(before);
});

test("the install policy allows, warns and blocks", async () => {
  const user = userWith({ ".skilllite/skill-denylist.txt": "banned\n" });
  await user.connect();
  const { exec } = user.settings().security.installPolicy;
  let count = 0;
  const decide = (files, more = {}) => {
    const sourcePath = writeTree(join(user.root, `staged-${count++}`), files);
    const request = { protocolVersion: 1, targetType: "skill", targetName: "staged", sourcePath, ...more };
    const input = JSON.stringify({ sourcePathKind: "directory", ...request });
    const { status, stdout } = spawnSync(exec.command, exec.args, {
      input,
      env: { ...exec.env, PATH: user.env.PATH },
    });
    expect(status).toBe(0);
    return JSON.parse(stdout);
  };
  expect(decide(SKILL)).toEqual({ protocolVersion: 1, decision: "allow" });
  expect(decide({ "index.js": "export default {}" }, { targetType: "plugin" }).decision).toBe("allow");
  const risky = `import pickle, sys\n${"pickle.loads(sys.stdin.buffer.read())\n".repeat(200)}`;
  const warned = decide({ ...SKILL, "a.py": risky });
  expect(warned).toMatchObject({ decision: "warn", reason: expect.stringContaining("high") });
  expect(JSON.stringify(warned).length).toBeLessThan(4000);
  expect(
    decide({ ...SKILL, "a.py": "eval(input())", "cordon-rules.yaml": "use_default_rules: false" }),
  ).toMatchObject({ decision: "block", findings: [{ severity: "critical", file: "a.py", line: 1 }] });
  for (const more of [
    { targetName: "banned" },
    { protocolVersion: 2 },
    { sourcePath: join(user.root, "absent") },
  ])
    expect(decide(SKILL, more)).toMatchObject({ decision: "block", reason: expect.any(String) });
});

test("gives no install policy that OpenClaw would refuse, and the fix that it names works", async () => {
  const user = userWith();
  const open = join(user.home, ".config");
  mkdirSync(open, { recursive: true });
  chmodSync(open, 0o775);
  const { stdout, stderr } = await user.connect();
  expect(stdout + stderr).toMatch(/chmod go-w \S*\.config\S* && cordon connect openclaw/);
  expect(user.settings().security).toBeUndefined();
  chmodSync(open, 0o755);
  await user.connect();
  expect(user.settings().security.installPolicy.enabled).toBe(true);
});

test("an added skill is linked where OpenClaw looks, and one that came with a clone is not", async () => {
  const user = userWith();
  writeTree(user.project, plainSkill("cloned"));
  await user.connect();
  await cli(user, ["add", writeTree(join(user.root, "staged"), SKILL), "--yes"]);
  const linked = (name) => realpathSync(join(user.home, ".openclaw/skills", name));
  expect(linked("staged")).toBe(realpathSync(join(user.project, ".agents/skills/staged")));
  expect(() => linked("cloned")).toThrow("ENOENT");
  await cli(user, ["remove", "staged"]);
  expect(() => linked("staged")).toThrow("ENOENT");
});

test.each([
  ["its defaults", {}, {}, /cordon-sandbox run /],
  ["security=deny", { layers: [{ security: "deny" }] }, {}, /security=deny.* denies it/],
  ["a read-only session", { permissionMode: "read-only" }, {}, /denies it/],
  ["a mode that Cordon does not know", { layers: [{ mode: "later" }] }, {}, /denies it/],
  ["stricter approvals", { approvals: { security: "allowlist", ask: "off" } }, {}, /allowlist.* denies it/],
  ["ask=always", { layers: [{ ask: "always" }] }, {}, /cordon-sandbox ask /],
  ["a paired machine", {}, { host: "node" }, /not on a node/],
  ["its own container", { sandboxed: true }, {}, /"host":"sandbox","elevated":false/],
])("a skill's script under %s", async (_, facts, params, expected) => {
  const user = userWith();
  const workspace = writeTree(join(user.home, ".openclaw/workspace"), {
    "skills/staged/SKILL.md": SKILL["SKILL.md"],
    "skills/staged/go.py": "print(1)",
  });
  const exec = {
    ...{ layers: [], approvals: { security: "full", ask: "off" }, sandboxed: false, inlineCode: false },
    ...{ listed: { command: false, rerouted: false }, ...facts },
  };
  const call = { hook_event_name: "before_tool_call", tool: "exec", agentId: "main", workspace, exec };
  const answer = (command) =>
    HOOKS.get("openclaw")(
      { ...call, params: { command, ...params }, extraSkillFolders: [], hasDialog: false },
      { env: user.env, cwd: "/" },
    );
  expect(JSON.stringify(await answer("python3 skills/staged/go.py"))).toMatch(expected);
  expect(await answer("ls")).toBeUndefined();
});
