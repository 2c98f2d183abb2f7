import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import JSON5 from "json5";
import { describe, expect, test } from "vitest";
import { answerOpenCode } from "../../src/hosts/opencode/hook.js";
import { cli, plainSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const FOLDER = ".config/opencode";
const RUN = "python3 .agents/skills/pdf/go.py";
const SKILL = { "SKILL.md": "---\nname: other\ndescription: Another.\n---\nRun go.py.\n", "go.py": "" };

function userWith(homeFiles = {}, variables = {}) {
  const user = scratchUser(plainSkill("pdf", { "go.py": "" }), variables);
  writeTree(user.home, homeFiles);
  const call = (event, state) => {
    const session = Buffer.from(JSON.stringify({ worktree: user.project, ...state })).toString("hex");
    return answerOpenCode({ ...event, session }, { env: user.env, cwd: user.project });
  };
  const tool = (tool_name, tool_input, state = {}) =>
    call({ hook_event_name: "tool.execute.before", tool_name, tool_input }, state);
  const cordonsRule = ["bas?", `${user.home}/.config/cordon/bin/cordon-sandbox ask *`, "ask"];
  /** `rules` are the user's, and `later` come after Cordon's. */
  async function outcome(command, rules = [], { later = [], ...state } = {}) {
    const listed = [["*", "*", "allow"], ...rules, cordonsRule, ...later].map(
      ([permission, pattern, action]) => ({ permission, pattern, action }),
    );
    const answer = await tool("bash", { command }, { agent: "build", rules: listed, ...state });
    return answer?.refusal ? "deny" : answer?.command.split(" ")[1];
  }
  const text = (name) => readFileSync(join(user.home, FOLDER, name), "utf8");
  return {
    ...user,
    call,
    tool,
    outcome,
    text,
    connect: (...more) => cli(user, ["connect", "opencode", ...more]),
  };
}

describe("connecting", () => {
  test.each(["opencode.json", "opencode.jsonc"])(
    "keeps %s, also when it is edited meanwhile",
    async (name) => {
      const before =
        '\ufeff{\r\n  // mine\r\n  "mcp": { "other": { "type": "local", "command": ["x"] } },\r\n}\r\n';
      const user = userWith({ [`${FOLDER}/${name}`]: before });
      expect((await user.connect("--yes")).code).toBe(0);
      expect(Object.keys(JSON5.parse(user.text(name)).mcp)).toEqual(["other", "cordon"]);
      await user.connect("--remove", "--yes");
      expect(user.text(name)).toBe(before);

      await user.connect("--yes");
      writeTree(user.home, { [`${FOLDER}/${name}`]: user.text(name).replace("// mine", "// edited") });
      await user.connect("--remove", "--yes");
      expect(user.text(name)).toContain("// edited");
      expect(JSON5.parse(user.text(name))).toEqual(JSON5.parse(before));
      expect(existsSync(join(user.home, FOLDER, "plugins"))).toBe(false);
    },
  );

  test("does not repeat the server in a file that appears later, and leaves nothing behind", async () => {
    const user = userWith();
    await user.connect("--yes");
    writeTree(user.home, { [`${FOLDER}/opencode.jsonc`]: "{}" });
    expect((await user.connect("--yes", "--json")).json.changes).toEqual([]);
    rmSync(join(user.home, FOLDER, "opencode.jsonc"));
    await user.connect("--remove", "--yes");
    expect(existsSync(join(user.home, FOLDER))).toBe(false);
  });

  test.each([
    ['{"mcp": {"cordon": {"type": "remote"}}}', "has a server named cordon"],
    ['{"mcp": ', "opencode.json cannot be used"],
  ])("writes nothing beside %s", async (text, message) => {
    const user = userWith({ [`${FOLDER}/opencode.json`]: text });
    expect((await user.connect("--yes")).stderr).toContain(message);
    expect(existsSync(join(user.home, FOLDER, "plugins"))).toBe(false);
  });

  test("doctor names a missing plugin, and what turns the plugin, the server or the skills off", async () => {
    const user = userWith();
    await user.connect("--yes");
    const problems = async () =>
      (await cli(user, ["doctor", "--json"])).json.agents[0].problems.map(({ problem }) => problem);
    expect(await problems()).toEqual([]);
    rmSync(join(user.home, FOLDER, "plugins/cordon.js"));
    user.env.OPENCODE_PURE = "1";
    writeTree(user.project, {
      "opencode.json": '{"mcp": {"cordon": {"enabled": false}}, "permission": {"skill": "deny"}}',
    });
    expect(await problems()).toEqual(
      ["cordon.js are missing", "OPENCODE_PURE", "mcp.cordon.enabled", "permission.skill"].map((part) =>
        expect.stringContaining(part),
      ),
    );
  });
});

describe("the user's rules", () => {
  const rm = (action) => ["bash", "rm *", action];
  const onlyPython = [
    ["bash", "*", "ask"],
    ["bash", "python3 *", "allow"],
  ];

  test.each([
    [RUN, [rm("deny")], "run"],
    [`${RUN}; rm x`, [rm("deny")], "deny"],
    [`${RUN}; rm`, [rm("deny")], "deny"],
    [`${RUN} $(rm x)`, [rm("deny")], "deny"],
    [`${RUN} && env A=1 /bin/rm x`, [rm("deny")], "deny"],
    [`${RUN} && bash -c 'rm x'`, [rm("deny")], "deny"],
    [`${RUN}; rm x`, [rm("ask")], "ask"],
    [`${RUN}; rm x`, [rm("deny"), ["bash", "rm ?", "allow"]], "run"],
    [`${RUN}; echo "a b" > out`, [["bash", 'echo "a b" > *', "deny"]], "deny"],
    [`${RUN} <<E\nDROP\nE`, [["bash", "*DROP*", "deny"]], "deny"],
    [RUN, [["*", "*", "ask"]], "ask"],
    [`cd . && ${RUN} "a b"`, onlyPython, "run"],
    [`${RUN} | sort`, onlyPython, "ask"],
    [`${RUN}; cat ~/notes.txt`, [["external_directory", "*", "deny"]], "deny"],
    [`${RUN}; cat notes.txt`, [["external_directory", "*", "deny"]], "run"],
    ["rm x", [rm("deny")], undefined],
  ])("%j under %j: %s", async (command, rules, expected) => {
    expect(await userWith().outcome(command, rules)).toBe(expected);
  });

  test("a command is refused if OpenCode would not put its question", async () => {
    const later = [["bash", "*cordon*", "allow"]];
    expect(await userWith().outcome(`${RUN}; rm x`, [rm("ask")], { later })).toBe("deny");
  });

  test("without them, a skill's command is blocked and any other is left alone", async () => {
    const user = userWith();
    await expect(user.tool("bash", { command: RUN })).rejects.toThrow("its permission rules");
    expect(await user.tool("bash", { command: "ls" })).toBeUndefined();
  });
});

test.each(["shelf/deep", ".opencode/skill", `${FOLDER}/skill`, ".cache/opencode/skills", "moved/skills"])(
  "reroutes a skill in ~/%s",
  async (folder) => {
    const user = userWith();
    user.env.OPENCODE_CONFIG_DIR = join(user.home, "moved");
    writeTree(join(user.home, folder, "other"), SKILL);
    expect(await user.outcome(`python3 ~/${folder}/other/go.py`, [], { skillPaths: ["~/shelf"] })).toBe(
      "run",
    );
  },
);

test.each([
  ["---\nname: typed\ndescription: x\n---\n!`date`", ["typed"]],
  ["---\nname: typed\ndescription: x\n---\n!$1`date`", ["typed"]],
  ["---\nname: typed\ndescription: not: valid: yaml\n---\n!`date`", ["typed"]],
  ["---\nname: typed\ndescription: x\n---\nRun `date`!", []],
])("replaces the slash command of %j: %j", async (text, names) => {
  const user = userWith({ ".claude/skills/a/b/SKILL.md": text });
  expect(Object.keys((await user.call({ hook_event_name: "config" }, {})).commands)).toEqual(names);
});

test.each([
  `~/${FOLDER}/plugins/cordon.js`,
  `~/${FOLDER}/opencode.jsonc`,
  "opencode.json",
  ".opencode/plugin/a.ts",
])("an agent may not change %s", async (filePath) => {
  const user = userWith();
  const patchText = `*** Begin Patch\n*** Delete File: ${filePath}\n*** End Patch`;
  for (const answer of [await user.tool("edit", { filePath }), await user.tool("apply_patch", { patchText })])
    expect(answer.refusal).toContain("can turn this hook off");
  expect(await user.outcome(`rm ${filePath}`)).toBe("deny");
  expect(await user.tool("write", { filePath: "notes.txt" })).toBeUndefined();
});
