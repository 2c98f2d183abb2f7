import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { describe, expect, test } from "vitest";
import { answerGemini } from "../../src/hosts/gemini/hook.js";
import { ownPolicy } from "../../src/hosts/gemini/policy.js";
import { placesFor } from "../../src/hosts/places.js";
import { cli, plainSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { treeState } from "../support/tree-state.js";

const RUN = "python3 .agents/skills/pdf/go.py";
const SETTINGS = ".gemini/settings.json";

const policy = (...rules) =>
  stringify({ rule: rules.map((rule) => ({ toolName: "run_shell_command", priority: 100, ...rule })) });

function userWith(homeFiles = {}) {
  const user = scratchUser(plainSkill("pdf", { "go.py": "" }));
  writeTree(user.home, homeFiles);
  const tool = (tool_name, tool_input) =>
    answerGemini(
      { hook_event_name: "BeforeTool", tool_name, tool_input },
      { env: user.env, cwd: user.project },
    );
  async function outcome(command, more = {}) {
    writeTree(user.home, { ".gemini/policies/cordon.toml": ownPolicy(placesFor(user.env, user.project)) });
    const answer = await tool("run_shell_command", { command, ...more });
    return answer?.decision ?? answer?.hookSpecificOutput.tool_input.command.split(" ")[1];
  }
  return { ...user, tool, outcome, connect: (...more) => cli(user, ["connect", "gemini", "--yes", ...more]) };
}

describe("connecting", () => {
  test("keeps the user's settings, and gives the folder back as it was", async () => {
    const user = userWith({
      [SETTINGS]:
        '{\r\n  // mine\r\n  "hooks": { "BeforeTool": [{ "hooks": [{ "type": "command", "command": "lint" }] }] }\r\n}',
      ".gemini/policies/mine.toml": policy({ commandPrefix: "rm", decision: "deny" }),
    });
    const before = treeState(join(user.home, ".gemini"));
    expect((await user.connect()).code).toBe(0);
    expect(readFileSync(join(user.home, SETTINGS), "utf8")).toMatch(/\/\/ mine.*"lint".*hook gemini/s);
    expect((await user.connect("--json")).json.changes).toEqual([]);
    await user.connect("--remove");
    expect(treeState(join(user.home, ".gemini"))).toEqual(before);
  });

  test("leaves nothing behind where there was nothing", async () => {
    const user = userWith();
    await user.connect();
    await user.connect("--remove");
    expect(existsSync(join(user.home, ".gemini"))).toBe(false);
  });

  test.each([
    [{ hooksConfig: { enabled: false } }, "hook never runs"],
    [{ skills: { disabled: ["pdf"] } }, "leaves out an installed skill"],
    [{ mcp: { allowed: ["other"] } }, "server does not start"],
    [{ tools: { allowed: ["run_shell_command(git)"] } }, "tools.allowed denies every rerouted command"],
    [{ policyPaths: ["~/elsewhere"] }, "does not read"],
  ])("reports %j", async (settings, message) => {
    const user = userWith({ [SETTINGS]: JSON.stringify(settings) });
    writeTree(user.home, { ".gemini/trustedFolders.json": JSON.stringify({ [user.root]: "TRUST_FOLDER" }) });
    const { problems } = (await user.connect("--json")).json;
    expect(problems.map(({ problem }) => problem)).toEqual([expect.stringContaining(message)]);
  });

  test("doctor reports a project that is not trusted, and a hook that is turned off", async () => {
    const user = userWith();
    await user.connect();
    const problems = async () =>
      (await cli(user, ["doctor", "--json"])).json.agents[0].problems.map(({ problem }) => problem);
    expect(await problems()).toEqual([expect.stringContaining("does not trust")]);
    const { command } = JSON.parse(readFileSync(join(user.home, SETTINGS), "utf8")).hooks.BeforeTool[0]
      .hooks[0];
    writeTree(user.home, {
      ".gemini/trustedFolders.json": JSON.stringify({ [user.project]: "TRUST_PARENT" }),
    });
    writeTree(user.project, { [SETTINGS]: JSON.stringify({ hooksConfig: { disabled: [command] } }) });
    expect(await problems()).toEqual([expect.stringContaining("hooksConfig.disabled")]);
  });
});

describe("the user's rules", () => {
  const rm = (decision, more) => ({ commandPrefix: "rm", decision, ...more });
  const allowAll = { decision: "allow", priority: 1 };

  test.each([
    [RUN, [rm("deny")], "run"],
    [`${RUN}; rmdir x`, [rm("deny")], "run"],
    [`${RUN}; rm x`, [rm("deny")], "deny"],
    [`${RUN} $(rm x)`, [rm("deny")], "deny"],
    [`${RUN}; sh -c 'env rm x'`, [rm("deny")], "deny"],
    [`${RUN}; rm x`, [rm("ask_user")], "ask"],
    [`${RUN}; rm x`, [rm("ask_user"), allowAll], "ask"],
    [`${RUN}; rm x`, [rm("deny"), { commandPrefix: "rm x", decision: "allow", priority: 200 }], "run"],
    [`${RUN}; git push`, [{ commandRegex: "git (commit|push)", decision: "deny" }], "deny"],
    [RUN, [{ toolName: "*", argsPattern: '\\x00"command":"python', decision: "deny" }], "deny"],
    [`${RUN}; rm x`, [rm("deny", { modes: ["yolo"] })], "deny"],
    [`${RUN}; rm x`, [rm("deny", { subagent: "helper" })], "deny"],
    // Gemini CLI itself stops the new line in plan mode, and when nobody can be asked.
    [`${RUN}; rm x`, [rm("deny", { modes: ["plan"] })], "run"],
    [`${RUN}; rm x`, [rm("deny", { modes: ["plan"] }), allowAll], "ask"],
    [`${RUN}; rm x`, [rm("deny", { interactive: false })], "ask"],
    // A rule for every command applies to the new line as well.
    [RUN, [{ decision: "ask_user" }], "run"],
    [`${RUN}; rm x`, [rm("ask_user", { priority: 200 }), { decision: "deny", modes: ["yolo"] }], "deny"],
    ["rm x", [rm("deny")], undefined],
  ])("%j under %j: %s", async (command, rules, expected) => {
    const user = userWith({ ".gemini/policies/mine.toml": `\ufeff${policy(...rules)}` });
    expect(await user.outcome(command)).toBe(expected);
  });

  test.each([
    { [SETTINGS]: '{"tools": {"exclude": ["run_shell_command(rm)"]}}' },
    { [SETTINGS]: '{"policyPaths": ["~/rules"]}', "rules/a.toml": policy(rm("deny")) },
    { [SETTINGS]: '{"adminPolicyPaths": ["~/a.toml"]}', "a.toml": policy(rm("deny")) },
    { ".gemini/extensions/safe/policies/a.toml": policy(rm("deny")) },
  ])("are found in %j", async (files) => {
    const user = userWith(files);
    expect([await user.outcome(RUN), await user.outcome(`${RUN}; rm x`)]).toEqual(["run", "deny"]);
  });

  test("a list of allowed commands still holds once the rerouted line is on it, as doctor advises", async () => {
    const user = userWith();
    const prefixes = ["python3", `${user.home}/.config/cordon/bin/cordon-sandbox run`];
    const allowed = prefixes.map((prefix) => `run_shell_command(${prefix})`);
    writeTree(user.home, { [SETTINGS]: JSON.stringify({ tools: { allowed } }) });
    expect([await user.outcome(RUN), await user.outcome(`${RUN}; rm x`)]).toEqual(["run", "deny"]);
  });

  test.each(["[[rule]", policy({ decision: "never" }), policy({ commandRegex: "(", decision: "deny" })])(
    "that cannot be read block a skill's command, and no other: %j",
    async (text) => {
      const user = userWith({ ".gemini/policies/mine.toml": text });
      await expect(user.outcome(RUN)).rejects.toThrow(/mine.toml(:\d+)? cannot be used/);
      expect(await user.outcome("ls")).toBeUndefined();
    },
  );
});

test("reroutes a script that is named from its own folder, and keeps the call's other arguments", async () => {
  const more = { dir_path: ".agents/skills/pdf", is_background: true };
  const answer = await userWith().tool("run_shell_command", { command: "python3 go.py", ...more });
  expect(answer.hookSpecificOutput.tool_input).toEqual({
    command: expect.stringContaining("cordon-sandbox run"),
    ...more,
  });
});

test.each([
  `~/${SETTINGS}`,
  SETTINGS,
  "~/.gemini/policies/new.toml",
  "~/.gemini/extensions/cordon/hooks/hooks.json",
])("an agent may not change %s", async (file_path) => {
  const user = userWith();
  expect((await user.tool("write_file", { file_path })).reason).toContain("can turn this hook off");
  expect(await user.outcome(`rm ${file_path}`)).toBe("deny");
  expect(await user.tool("replace", { file_path: "notes.txt" })).toBeUndefined();
});
