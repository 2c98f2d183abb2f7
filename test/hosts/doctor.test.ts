import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, plainSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const LAUNCHER = ".config/cordon/bin/cordon";

async function connected(host) {
  // With no Codex on PATH to ask, its trust is read from its settings.
  const user = scratchUser(plainSkill("notes"), { PATH: "/usr/bin:/bin" });
  await cli(user, ["connect", host, "--yes"]);
  const edit = (path, from, to) =>
    writeFileSync(join(user.home, path), readFileSync(join(user.home, path), "utf8").replace(from, to));
  return { ...user, edit, doctor: () => cli(user, ["doctor", "--json"]) };
}

test.each([
  [
    "a hook that was taken out",
    "claude",
    (user) => writeTree(user.home, { ".claude/settings.json": "{}" }),
    /settings\.json are missing/,
  ],
  [
    "a launcher that cannot run",
    "claude",
    (user) => chmodSync(join(user.home, LAUNCHER), 0o600),
    /hook does not run/,
  ],
  ["a Node that has moved", "codex", (user) => user.edit(LAUNCHER, /^node=/m, "node=/gone"), /another Node/],
  [
    "a skill with no link",
    "claude",
    (user) => writeTree(user.project, plainSkill("later")),
    /does not see the skill later/,
  ],
  [
    "rules that were deleted",
    "codex",
    (user) => rmSync(join(user.home, ".codex/rules"), { recursive: true }),
    /cordon\.rules/,
  ],
  [
    "a hook that has no trust",
    "codex",
    (user) => user.edit(".codex/config.toml", /\[hooks\.state.*/s, ""),
    /config\.toml are missing/,
  ],
])("reports %s in %s, and its fix works", async (_, host, harm, problem) => {
  const user = await connected(host);
  harm(user);
  const { code, json } = await user.doctor();
  expect([code, json.ok, json.error.message]).toEqual([1, false, expect.stringMatching(problem)]);
  await cli(user, [...json.error.fix.split(" ").slice(1), "--yes"]);
  expect(await user.doctor()).toMatchObject({
    code: 0,
    json: { ok: true, agents: [{ host, problems: [] }] },
  });
});

test.each([
  [
    "claude",
    (user) => writeTree(user.project, { ".claude/settings.json": '{"disableAllHooks": true}' }),
    /disableAllHooks/,
  ],
  [
    "claude",
    (user) => writeTree(user.home, { ".claude/settings.json": "{" }),
    /settings\.json cannot be used/,
  ],
  ["codex", (user) => user.edit(".codex/config.toml", /^/, "features.hooks = false\n"), /features\.hooks/],
  ["codex", (user) => user.edit(".codex/config.toml", "sha256:", "sha256:0"), /not trusted/],
  [
    "codex",
    (user) => user.edit(".codex/config.toml", "trusted_hash", "enabled = false\ntrusted_hash"),
    /turned off/,
  ],
])("reports a setting of %s's that stops the hook (%#)", async (host, harm, problem) => {
  const user = await connected(host);
  harm(user);
  expect(await user.doctor()).toMatchObject({
    code: 1,
    json: { error: { message: expect.stringMatching(problem) } },
  });
});

test("connect and doctor both say when no rule can name the launcher", async () => {
  const user = scratchUser();
  user.env.XDG_CONFIG_HOME = join(user.home, "my settings");
  expect((await cli(user, ["connect", "claude", "--yes"])).stderr).toContain("rules cannot name");
  expect((await cli(user, ["doctor"])).stdout).toContain("rules cannot name");
});
