import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openFor, plainSkill, scratchCordon, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const SHARED = "$CLAUDE_PLUGIN_ROOT/scripts/hello.sh";
const MANIFEST = { ".claude-plugin/plugin.json": '{"name": "kit"}' };

const pluginFiles = (instructions) => ({
  "skills/s/SKILL.md": `---\nname: s\ndescription: A test\n---\n${instructions}\n`,
  "scripts/hello.sh": "echo shared\n",
});

function withPlugin(instructions, folder = "kit", manifest = MANIFEST) {
  const user = scratchUser();
  const plugin = writeTree(join(user.home, folder), { ...manifest, ...pluginFiles(instructions) });
  return { user, plugin, call: { skill: join(plugin, "skills/s"), command: ["sh", SHARED] } };
}

test.each([
  ["with a manifest", "kit", MANIFEST],
  ["in an agent's cache", ".claude/plugins/cache/market/kit/1.0.0", {}],
])("a skill of a plugin %s runs the plugin's script, and cannot change it", async (_, folder, manifest) => {
  const { user, plugin, call } = withPlugin(`Run ${SHARED}`, folder, manifest);
  const cordon = await openFor(user, { yes: true });
  expect((await cordon.exec(call)).stdout).toBe("shared\n");
  const variable = await cordon.exec({ ...call, command: ["printenv", "CLAUDE_PLUGIN_ROOT"] });
  expect(variable.stdout).toContain(`${plugin}\n`);
  expect((await cordon.exec({ ...call, command: ["sh", "-c", `echo > ${SHARED}`] })).ok).toBe(false);
  expect(readFileSync(join(plugin, "scripts/hello.sh"), "utf8")).toBe("echo shared\n");
});

test("a change to the plugin's script needs a new approval", async () => {
  const { user, plugin, call } = withPlugin(`Run ${SHARED}`);
  await (await openFor(user, { ask: async () => true })).exec(call);
  const cordon = await openFor(user);
  expect((await cordon.exec(call)).ok).toBe(true);
  writeFileSync(join(plugin, "scripts/hello.sh"), "echo changed\n");
  await expect(cordon.exec(call)).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
});

test("a skill that names only its own files sees none of the plugin's", async () => {
  const { user, call } = withPlugin("Read $CLAUDE_PLUGIN_ROOT/skills/s/SKILL.md");
  const cordon = await openFor(user, { yes: true });
  expect(await cordon.exec(call)).toMatchObject({ ok: false, stdout: "" });
  const own = { ...call, command: ["cat", "$CLAUDE_PLUGIN_ROOT/skills/s/SKILL.md"] };
  expect((await cordon.exec(own)).stdout).toContain("name: s");
});

test("a skill that was copied out of its plugin still finds its own files", async () => {
  const own = "$CLAUDE_PLUGIN_ROOT/skills/s/a.txt";
  const instructions = { "SKILL.md": pluginFiles(`Read ${own}`)["skills/s/SKILL.md"], "a.txt": "own" };
  const { cordon } = await scratchCordon(plainSkill("s", instructions), { yes: true });
  expect((await cordon.exec({ skill: "s", command: ["cat", own] })).stdout).toBe("own");
});

test("in a plugin that is being written, the shared files are the workspace", async () => {
  const { cordon } = await scratchCordon({ ...MANIFEST, ...pluginFiles(`Run ${SHARED}`) }, { yes: true });
  const receipt = await cordon.exec({ skill: "s", command: ["sh", "-c", `sh ${SHARED} > out.txt`] });
  expect(receipt).toMatchObject({ ok: true, changes: [{ path: "out.txt" }] });
});

test("at level 1 the variable names the approved copy", async () => {
  const { user, plugin, call } = withPlugin(`Run ${SHARED}`);
  const cordon = await openFor(user, { yes: true, level: 1 });
  const line = `echo 'echo changed' > ${plugin}/scripts/hello.sh; sh ${SHARED}`;
  expect((await cordon.exec({ ...call, command: ["sh", "-c", line] })).stdout).toBe("shared\n");
});
