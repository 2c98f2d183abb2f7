import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { shellWord } from "../../src/errors.js";
import { parseScript } from "../../src/hosts/hook/shell-script.js";
import { cli, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

import { agent, PDF, RUN, withoutView } from "./agent.js";

describe("the command", () => {
  test("gives Claude Code the whole input with a new command, and no decision", async () => {
    const user = agent("claude");
    const input = { command: RUN, description: "Run it", timeout: 5000, run_in_background: false };
    const { code, stdout } = await cli(user, ["hook", "claude"], JSON.stringify(user.payload(input)));
    const command = expect.stringMatching(
      `^${user.home}/.config/cordon/bin/cordon-sandbox run \\w+ '${RUN}'$`,
    );
    expect([code, JSON.parse(stdout)]).toEqual([
      0,
      { hookSpecificOutput: { hookEventName: "PreToolUse", updatedInput: { ...input, command } } },
    ]);
  });

  test("gives Codex `allow` only with a new command, and a reason with `deny`", async () => {
    const user = agent("codex");
    const ask = async (command) =>
      (await cli(user, ["hook", "codex"], JSON.stringify(user.payload({ command })))).stdout;
    expect(JSON.parse(await ask(RUN)).hookSpecificOutput).toEqual({
      hookEventName: "PreToolUse",
      permissionDecision: "allow",
      updatedInput: { command: expect.stringContaining("/cordon-sandbox run ") },
    });
    expect(JSON.parse(await ask("cordon approve 1")).hookSpecificOutput).toEqual({
      hookEventName: "PreToolUse",
      permissionDecision: "deny",
      permissionDecisionReason: expect.stringContaining("cordon approve"),
    });
    expect(await ask("rm -r build")).toBe("");
  });

  test.each(["", "{", "[]", '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{}}'])(
    "blocks the call on the input %j",
    async (input) => {
      expect(await cli(scratchUser(), ["hook", "claude"], input)).toMatchObject({
        code: 2,
        stdout: "",
        stderr: expect.stringContaining("blocked"),
      });
    },
  );

  test.each([
    ["a|".repeat(3000), /more than 2000 commands/],
    ["$(".repeat(50), /nests more than 20/],
  ])("blocks a command that passes a limit (%#)", async (command, message) => {
    const user = agent();
    const { code, stderr } = await cli(user, ["hook", "claude"], JSON.stringify(user.payload({ command })));
    expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
  });

  test("judges each call afresh from its compiled code, however the input arrives", async () => {
    const user = agent();
    const input = (command) => JSON.stringify(user.payload({ command }));
    const ask = async (command) => (await cli(user, ["hook", "claude"], input(command))).stdout;
    const line = "python skills/new/go.py";
    expect(await ask(line)).toBe("");
    expect(existsSync(join(user.env.CORDON_HOME, "compiled/hook-claude"))).toBe(true);
    writeTree(user.project, { "skills/new/SKILL.md": "---\nname: new\ndescription: d\n---\n" });
    expect(await ask(line)).toContain("cordon-sandbox");

    expect(await ask("echo a > notes/x")).toBe("");
    symlinkSync(user.env.CORDON_HOME, join(user.project, "notes"));
    expect(await ask("echo a > notes/x")).toContain("deny");

    const long = JSON.stringify(
      user.payload({ description: "é".repeat(2 ** 20), command: "cordon approve 1" }),
    );
    expect((await cli(user, ["hook", "claude"], long)).stdout).toContain("deny");
    const hook = [process.execPath, builtFile("cli.js"), "hook", "claude"].map(shellWord).join(" ");
    const [start, end] = [input(line).slice(0, 50), input(line).slice(50)].map(shellWord);
    const nonBlocking = "perl -MFcntl -e 'fcntl(STDIN, F_SETFL, O_NONBLOCK); exec @ARGV'";
    const slowly = user.shell(`{ printf %s ${start}; sleep 1; printf %s ${end}; } | ${nonBlocking} ${hook}`);
    expect(slowly.stdout).toContain("cordon-sandbox");
  });

  test("loads no library but the small one that keeps a payload's long numbers", async () => {
    const entry = "src/hosts/index.ts";
    const { metafile } = await build({
      entryPoints: [entry],
      bundle: true,
      packages: "external",
      platform: "node",
      format: "esm",
      metafile: true,
      write: false,
    });
    const loaded = new Set([entry]);
    for (const file of loaded) {
      for (const { path, kind, external } of metafile.inputs[file]?.imports ?? []) {
        if (kind === "import-statement" && !(external && path.startsWith("."))) loaded.add(path);
      }
    }
    expect(loaded).toContain("src/hosts/hook/reroute.ts");
    expect([...loaded].filter((path) => !/^(src\/|node:)/.test(path))).toEqual(["lossless-json"]);
  });
});

describe("rerouting", () => {
  test.each([
    RUN,
    `./${PDF}/scripts/go.py`,
    `cd ${PDF} && python scripts/go.py`,
    `cd .agents; cd skills/pdf/scripts\npython -m go`,
    `PYTHONPATH=${PDF} python -m scripts.go`,
    `python ".agents/skills/"pdf/scripts/'go.py'`,
    `python sub/../${PDF}/scripts/*.py`,
    "python ~/.agents/skills/mine/go.py",
    'python "$HOME/.agents/skills/mine/go.py"',
    `python $CLAUDE_PROJECT_DIR/${PDF}/scripts/go.py`,
    `bash -c '${RUN}'`,
    `echo "$(${RUN})"`,
    `cat ${PDF}/scripts/go.py | python`,
    `python < ${PDF}/scripts/go.py`,
    `python -c "$(cat ${PDF}/scripts/go.py)"`,
    `python - <<'END'\nimport sys; sys.path.append('${PDF}')\nEND`,
    `find ${PDF} -name '*.py' -exec python {} +`,
    `if true; then timeout 5 ${RUN}; fi`,
    `${PDF}/scripts/cat x`,
    `${PDF}/scripts/cordon list`,
    `cordon exec pdf -- ${RUN}`,
    `sed -f ${PDF}/scripts/go.sed sub/a.txt`,
    `LD_PRELOAD=${PDF}/go.so cp sub/a.txt b.txt`,
  ])("reroutes %j", async (command) => expect(await agent().verdict(command)).toBe("rerouted"));

  test.each([
    "npm test",
    "python sub/a.txt",
    `cat ${PDF}/SKILL.md | head -20`,
    `sed -n 1,50p ${PDF}/SKILL.md`,
    `ls -la ${PDF} && npm test`,
    `git add ${PDF}`,
    `cp ${PDF}/SKILL.md /tmp/copy.md`,
    `cordon scan ${PDF} --json | jq .risk`,
  ])("leaves %j to the host", async (command) => expect(await agent().verdict(command)).toBe("left"));

  test("knows a linked skill by either path, and refuses two skills at once", async () => {
    const user = agent();
    writeTree(user.root, { "elsewhere/SKILL.md": "---\nname: linked\ndescription: d\n---\n" });
    mkdirSync(join(user.home, ".claude/skills"), { recursive: true });
    symlinkSync(join(user.root, "elsewhere"), join(user.home, ".claude/skills/linked"));
    symlinkSync(join(user.project, PDF, "scripts/go.py"), join(user.project, "alias.py"));
    for (const script of ["~/.claude/skills/linked/a.py", "../elsewhere/a.py", "alias.py"])
      expect(await user.verdict(`python ${script}`)).toBe("rerouted");
    expect(await user.verdict(`${RUN} && python ../elsewhere/a.py`)).toBe("deny");
  });

  test("the new command waits for approval, then runs all of the old one in the sandbox", async () => {
    const user = agent("codex");
    expect(await user.run(RUN)).toMatchObject({
      status: 2,
      stdout: "",
      stderr: expect.stringContaining("cordon approve"),
    });
    for (const skill of [PDF, join(user.home, ".agents/skills/mine")]) await cli(user, ["trust", skill]);
    expect((await user.run(`${RUN} "it's" 'a b'`)).stdout).toBe("sandbox it's a b\n");
    expect((await user.run(`python ~/.agents/skills/mine/go.py | tr a-z A-Z`)).stdout).toBe("SANDBOX\n");
    expect((await user.run(`python "$HOME/.agents/skills/mine/go.py" $USER`)).stdout).toBe(
      "sandbox sandbox\n",
    );
    const outside = join(user.root, "outside");
    await user.run(`${RUN} > out.txt; touch ${outside}.1; echo $(touch ${outside}.2)`);
    expect([join(user.project, "out.txt"), `${outside}.1`, `${outside}.2`].map(existsSync)).toEqual([
      true,
      false,
      false,
    ]);
  });

  test("keeps a skill's path in one piece, so that macOS can point it at the copy", async () => {
    const user = agent();
    const { command } = await user.ticket({ command: `python "$HOME/.agents/skills/mine/go.py" | cat` });
    expect(command.at(-1)).toContain(`"${user.home}/.agents/skills/mine/go.py"`);
  });

  test("spells out a variable that leads to the skill, and no other", async () => {
    const user = agent("claude", { variables: { DECOY_KEY: "decoy-value", SKILLS: ".agents/skills" } });
    await cli(user, ["trust", PDF]);
    const { stdout } = await user.run(`python $SKILLS/pdf/scripts/go.py "$SKILLS/pdf key=$DECOY_KEY"`);
    expect(stdout).toBe(`sandbox ${PDF} key=\n`);
    const inside = await user.ticket(
      { command: 'python go.py "$DECOY_KEY"' },
      { cwd: join(user.project, PDF) },
    );
    expect(JSON.stringify(inside)).not.toContain("decoy-value");
  });

  test("keeps the project as the workspace wherever the agent has gone", async () => {
    const user = agent();
    await cli(user, ["trust", PDF]);
    await user.run("python go.py > ../../../../made.txt", join(user.project, PDF, "scripts"));
    expect(withoutView(readFileSync(join(user.project, "made.txt"), "utf8"))).toBe("sandbox\n");
  });

  test("in Codex, a command's working folder is never taken for the project", async () => {
    const user = agent("codex");
    await cli(user, ["trust", PDF]);
    const other = writeTree(join(user.root, "other"), { keep: "" });
    const command = `python ${user.project}/${PDF}/scripts/go.py > made.txt`;
    expect(await user.run(command, other)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(user.project),
    });
    expect((await user.run(command, join(user.project, "sub"))).status).toBe(0);
    const made = [other, join(user.project, "sub"), user.project].map((folder) =>
      existsSync(join(folder, "made.txt")),
    );
    expect(made).toEqual([false, true, false]);
    expect((await user.run("python scripts/go.py", join(user.project, PDF))).stdout).toBe("sandbox\n");
  });

  test("treats Claude Code's Monitor tool as a shell", async () => {
    const user = agent();
    const watch = (input) => user.answer(input, { tool_name: "Monitor" });
    expect((await watch({ command: "cordon approve 1" }))?.permissionDecision).toBe("deny");
    expect((await watch({ command: RUN }))?.updatedInput.command).toContain("/cordon-sandbox run ");
    expect(await watch({ ws: { url: "ws://localhost:1" } })).toBeUndefined();
  });

  test("a rerouted line runs once, and only as the hook wrote it", async () => {
    const user = agent();
    await cli(user, ["trust", PDF]);
    const line = (await user.answer({ command: RUN })).updatedInput.command;
    const refused = { status: 2, stdout: "", stderr: expect.stringContaining("did not issue") };
    for (const forged of [
      `${line} more`,
      line.replace("go.py", "no.py"),
      line.replace(/ run \w+/, " run ../cordon.db"),
    ])
      expect(user.shell(forged)).toMatchObject(refused);
    expect(user.shell(line).stdout).toBe("sandbox\n");
    expect(user.shell(line)).toMatchObject(refused);
    expect(await user.verdict(line)).toBe("deny");
  });

  test.each([
    ["a plugin of Claude Code's", {}, ".claude/plugins/cache/market/kit/1.0.0/skills/tool"],
    ["a plugin of Codex's", {}, ".codex/plugins/cache/market/kit/local/skills/tool"],
    ["CLAUDE_CONFIG_DIR", { CLAUDE_CONFIG_DIR: "work" }, "work/skills/tool"],
    ["CODEX_HOME", { CODEX_HOME: "work" }, "work/skills/.system/tool"],
    ["another agent's folder", {}, ".cursor/skills/tool"],
  ])("reroutes a skill in %s", async (_, moved, folder) => {
    const user = agent();
    writeTree(join(user.home, folder), { "SKILL.md": "---\nname: tool\ndescription: d\n---\n", "go.py": "" });
    for (const [name, value] of Object.entries(moved)) user.env[name] = join(user.home, value);
    expect((await user.ticket({ command: `python ~/${folder}/go.py` })).skill).toBe(join(user.home, folder));
  });

  test("uses the sandbox even for a user who has turned it off", async () => {
    const user = agent("codex", { variables: { CORDON_NO_SANDBOX: "1" } });
    await cli(user, ["trust", PDF]);
    expect((await user.run(RUN)).stdout).toBe("sandbox\n");
  });

  test.each(["claude", "codex"])(
    "whatever the text, the shell of %s sees only literal words",
    async (host) => {
      const user = agent(host);
      const piece = fc.constantFrom(..."'\"`\\$(){};&|<>#~* \n".split(""), "a", "$(", "<<a", RUN);
      const property = fc.asyncProperty(fc.array(piece, { maxLength: 14 }), async (pieces) => {
        const line = (await user.answer({ command: `${RUN} ${pieces.join("")}` })).updatedInput.command;
        expect(line).toMatch(/^[\w./-]+ run \w+ ([\w./@+=:,-]+|'[^'$`#\\\n]*')$/);
      });
      await fc.assert(property, { seed: 6, numRuns: 500 });
    },
  );

  test("reads back any words that were quoted", () => {
    const property = fc.property(fc.array(fc.string({ unit: "binary-ascii" })), (words) => {
      const [command] = parseScript(["x", ...words].map(shellWord).join(" ")).commands;
      expect(command.words.map(({ text }) => text)).toEqual(["x", ...words]);
    });
    fc.assert(property, { seed: 6 });
  });
});

test("a hook that was set up with --all blocks every call, until the agent is connected again", async () => {
  const user = agent();
  const input = JSON.stringify(user.payload({ command: "ls" }));
  const hook = (...flags) =>
    spawnSync(process.execPath, [builtFile("cli.js"), "hook", "claude", ...flags], {
      ...{ input, env: user.env, cwd: user.project, encoding: "utf8" },
    });
  expect(hook("--all")).toMatchObject({ status: 2, stderr: expect.stringContaining("cordon agent claude") });
  expect(hook().status).toBe(0);
});
