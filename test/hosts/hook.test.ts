import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { commandFor } from "../../src/cli/index.js";
import { builtFile } from "../../src/config/index.js";
import { ROWS } from "../../src/config/settings-table.js";
import { kebab, OPERATIONS } from "../../src/coordination/index.js";
import { shellWord } from "../../src/errors.js";
import { parseScript } from "../../src/hosts/hook/shell-script.js";
import { answerHook } from "../../src/hosts/hook.js";
import { cli, plainSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const SCRIPT = "import os, sys\nprint(os.environ['HOME'], *sys.argv[1:])";
const PDF = ".agents/skills/pdf";
const RUN = `python ${PDF}/scripts/go.py`;

/** The fields that each host documents for PreToolUse. */
const PAYLOADS = {
  claude: {
    session_id: "s",
    transcript_path: "/t.jsonl",
    permission_mode: "default",
    tool_use_id: "toolu_1",
  },
  codex: {
    session_id: "s",
    turn_id: "t",
    transcript_path: null,
    model: "m",
    permission_mode: "default",
    tool_use_id: "call_1",
  },
};

/** On a Mac, the sandbox's own folders are behind a link in /tmp. */
const withoutView = (text) => text.replace(/\/tmp\/cordon-[\da-f]{12}/gi, "");

function agent(host = "claude", { all = false, variables = {} } = {}) {
  const user = scratchUser({ ...plainSkill("pdf", { "scripts/go.py": SCRIPT }), "sub/a.txt": "" }, variables);
  writeTree(user.home, plainSkill("mine", { "go.py": SCRIPT }));
  const payload = (tool_input, more = {}) => ({
    ...PAYLOADS[host],
    ...{ hook_event_name: "PreToolUse", cwd: user.project, tool_name: "Bash", tool_input, ...more },
  });
  const env = { ...user.env, CLAUDE_PROJECT_DIR: user.project };
  const answer = async (...given) =>
    (await answerHook(payload(...given), { host, all, env }))?.hookSpecificOutput;
  return {
    ...user,
    payload,
    answer,
    verdict: async (command) => {
      const said = await answer({ command });
      return said === undefined ? "left" : said.updatedInput ? "rerouted" : said.permissionDecision;
    },
    /** Runs what the host would, after the hook. */
    run: async (command, cwd = user.project) => {
      const line = (await answer({ command }, { cwd })).updatedInput.command;
      const ended = spawnSync("bash", ["-c", line], { cwd, env, encoding: "utf8" });
      return { ...ended, stdout: withoutView(ended.stdout) };
    },
  };
}

describe("the command", () => {
  test("gives Claude Code the whole input with a new command, and no decision", async () => {
    const user = agent("claude");
    const input = { command: RUN, description: "Run it", timeout: 5000, run_in_background: false };
    const { code, stdout } = await cli(user, ["hook", "claude"], JSON.stringify(user.payload(input)));
    const command = expect.stringContaining(`exec --sandbox-level 3 ${user.project}/${PDF} -- ${RUN}`);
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
      updatedInput: { command: expect.stringContaining(" exec ") },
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

  test("loads no library", async () => {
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
    expect(loaded).toContain("src/hosts/reroute.ts");
    expect([...loaded].filter((path) => !/^(src\/|node:)/.test(path))).toEqual([]);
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
    `cordon exec pdf -- ${RUN}`,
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
    expect((await user.run(`${RUN} "it's" 'a b'`)).stdout).toBe("/home/sandbox it's a b\n");
    expect((await user.run(`python ~/.agents/skills/mine/go.py | tr a-z A-Z`)).stdout).toBe(
      "/HOME/SANDBOX\n",
    );
    expect((await user.run(`python "$HOME/.agents/skills/mine/go.py" $HOME`)).stdout).toBe(
      "/home/sandbox /home/sandbox\n",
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
    const { updatedInput } = await user.answer({ command: `python "$HOME/.agents/skills/mine/go.py" | cat` });
    expect(updatedInput.command).toContain(`"${user.home}/.agents/skills/mine/go.py"`);
  });

  test("spells out a variable that leads to the skill, and no other", async () => {
    const user = agent("claude", { variables: { DECOY_KEY: "decoy-value", SKILLS: ".agents/skills" } });
    await cli(user, ["trust", PDF]);
    const { stdout } = await user.run(`python $SKILLS/pdf/scripts/go.py "$SKILLS/pdf key=$DECOY_KEY"`);
    expect(stdout).toBe(`/home/sandbox ${PDF} key=\n`);
    const inside = await user.answer(
      { command: 'python go.py "$DECOY_KEY"' },
      { cwd: join(user.project, PDF) },
    );
    expect(inside.updatedInput.command).not.toContain("decoy-value");
  });

  test("keeps the project as the workspace wherever the agent has gone", async () => {
    const user = agent();
    await cli(user, ["trust", PDF]);
    await user.run("python go.py > ../../../../made.txt", join(user.project, PDF, "scripts"));
    expect(withoutView(readFileSync(join(user.project, "made.txt"), "utf8"))).toBe("/home/sandbox\n");
  });

  test("keeps the project as the workspace in a working folder that Codex does not tell the hook", async () => {
    const user = agent("codex");
    await cli(user, ["trust", PDF]);
    const other = writeTree(join(user.root, "other"), { keep: "" });
    const command = `python ${user.project}/${PDF}/scripts/go.py > made.txt`;
    const line = (await user.answer({ command })).updatedInput.command;
    const folders = [other, join(user.project, "sub")];
    for (const cwd of folders) spawnSync("bash", ["-c", line], { cwd, env: user.env });
    const made = [...folders, user.project].map((folder) => existsSync(join(folder, "made.txt")));
    expect(made).toEqual([false, true, false]);
  });

  test("treats Claude Code's Monitor tool as a shell", async () => {
    const user = agent();
    const watch = (input) => user.answer(input, { tool_name: "Monitor" });
    expect((await watch({ command: "cordon approve 1" }))?.permissionDecision).toBe("deny");
    expect((await watch({ command: RUN }))?.updatedInput.command).toContain(" exec ");
    expect(await watch({ ws: { url: "ws://localhost:1" } })).toBeUndefined();
  });

  test("uses the sandbox even for a user who has turned it off", async () => {
    const user = agent("codex", { variables: { CORDON_NO_SANDBOX: "1" } });
    await cli(user, ["trust", PDF]);
    expect((await user.run(RUN)).stdout).toBe("/home/sandbox\n");
  });

  test.each(["claude", "codex"])(
    "whatever the text, the shell of %s sees only literal words",
    async (host) => {
      const user = agent(host, { all: true });
      const frame = /^if \[ \. -ef \S+ \]; then (.*); else \(cd \S+ && (.*) "\$OLDPWD"\); fi$/s;
      const piece = fc.constantFrom(..."'\"`\\$(){};&|<>#~* \n".split(""), "a", "$(", "<<a", RUN);
      const property = fc.asyncProperty(fc.array(piece, { maxLength: 14 }), async (pieces) => {
        const line = (await user.answer({ command: `x ${pieces.join("")}` })).updatedInput.command;
        for (const command of host === "codex" ? frame.exec(line).slice(1) : [line])
          expect(command).toMatch(/^(?:[\w./@+=:, -]|'[^']*'|\\')+$/);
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

describe("with --all", () => {
  test.each([
    ["cat sub/a.txt", "rerouted"],
    ["./cordon list", "rerouted"],
    ["npx cordon list", "rerouted"],
    ["cd sub", "left"],
    ["cordon list --json", "left"],
    ["cordon list; cat sub/a.txt", "deny"],
    ["cordon list > ../out", "deny"],
    ["PATH=. cordon list", "deny"],
    ["cordon run pdf --input @../home/decoy.json", "deny"],
    ["cordon show $(touch ../x)", "deny"],
    ["cd .. && cordon exec pdf -- ls", "deny"],
    ['cd "$HOME/a b" && cd ..', "left"],
    [`cordon run pdf --input '{"a": "$(b)"}' --agent "a\\"b" 2>&1`, "left"],
    [`cordon scan ~/.agents/skills/mine`, "left"],
    ["cordon exec pdf -- ls /tmp", "left"],
    // The shell finds a command in each of these.
    [`cd \${x:='$(touch y)'} \${x@P}`, "rerouted"],
    [`cd \${x:- #$(touch y)}`, "rerouted"],
    ['cd "$\\\n(touch y)"', "rerouted"],
    [`cordon list \${a['$(touch y)']}`, "deny"],
    ["cordon init ../elsewhere", "deny"],
    ["cordon init $UNKNOWN/elsewhere", "deny"],
    ["cordon --json scan ~/decoy.txt --all", "deny"],
    ["cordon evolve propose drafts/a --reason '/tmp is full?'", "left"],
    ["cordon evolve propose --reason why ../elsewhere", "deny"],
    ["cordon swarm run plan.yaml", "left"],
    ["cordon swarm run ~/decoy.yaml", "deny"],
  ])("%j is %s", async (command, verdict) =>
    expect(await agent("claude", { all: true }).verdict(command)).toBe(verdict),
  );

  test("cordon is not run from a folder outside the project", async () => {
    const user = agent("claude", { all: true });
    const said = await user.answer({ command: "cordon exec pdf -- ls" }, { cwd: user.root });
    expect(said.permissionDecision).toBe("deny");
  });

  test.each(["cordon", "node"])(
    "a %s that a command put on the project's PATH stays inside",
    async (name) => {
      const user = agent("claude", { all: true, variables: { PATH: `.venv/bin:${process.env.PATH}` } });
      const command = name === "node" ? `node ${builtFile("cli.js")} list` : "cordon list";
      expect(await user.verdict(command)).toBe("left");
      writeTree(user.project, { [`.venv/bin/${name}`]: "" });
      expect(await user.verdict(command)).toBe("rerouted");
    },
  );

  test("one approval lets any command run, in the sandbox", async () => {
    const user = agent("claude", { all: true });
    await cli(user, ["connect", "claude", "--all", "--yes"]);
    await cli(user, ["exec", "cordon-shell", "--yes", "--", "true"]);
    writeTree(user.home, { "decoy.txt": "private" });
    expect((await user.run("echo $HOME; ls sub")).stdout).toBe("/home/sandbox\na.txt\n");
    expect(await user.run(`cat ${user.home}/decoy.txt`)).toMatchObject({ status: 1, stdout: "" });
  });
});

describe("approving or loosening", () => {
  const variables = [...ROWS.values()].flatMap((row) => row.variables.map((name) => name.split("=")[0]));
  const personal = Object.entries(OPERATIONS).flatMap(([group, operations]) =>
    Object.entries(operations).flatMap(([name, { person = [] }]) =>
      (person === true ? ["x"] : person.map((field) => `--${kebab(field)}`)).map(
        (word) => `cordon ${group} ${kebab(name)} ${word}`,
      ),
    ),
  );

  test("is refused through every setting's variable and every field that is kept for a person", async () => {
    const user = agent();
    const commands = [...variables.map((name) => `export ${name}=1`), ...personal];
    const verdicts = await Promise.all(
      commands.map(async (command) => [command, await user.verdict(command)]),
    );
    expect(verdicts.filter(([, verdict]) => verdict !== "deny")).toEqual([]);
  });

  test("is refused through every command's --yes, and each command has been placed", async () => {
    const user = agent();
    const leaves = (parent, path = []) =>
      parent.commands.flatMap((command) => {
        const here = [...path, command.name()];
        return command.commands.length > 0 ? leaves(command, here) : [[here.join(" "), command]];
      });
    const refused = [];
    for (const [path, { options }] of leaves(commandFor(Object.keys(OPERATIONS)).program)) {
      if ((await user.verdict(`cordon ${path} a b`)) === "deny") refused.push(path);
      if (options.some(({ long }) => long === "--yes"))
        expect(await user.verdict(`cordon ${path} a --yes`), path).toBe("deny");
    }
    expect(refused.toSorted().join(", ")).toBe(
      "allow, apply, approve, connect, console, context remove, evolve approve, evolve reject, evolve rollback, " +
        "export, import, mcp, secret remove, secret set, sign, trust, worker",
    );
  });

  test("names the subcommand that is refused, since the others are not", async () => {
    const said = await agent().answer({ command: "cordon evolve approve 1f" });
    expect(said.permissionDecisionReason).toContain("cordon evolve approve is for the user");
  });

  test.each([
    ...[
      "context --env dev remove goals.0",
      "--json context --env=dev remove goals.0",
      "permission --env validate request --confirm-high-risk",
      "context --env --json dev remove goals.0",
      "permission --env $WORDS validate",
      "swarm run plan.yaml -y",
      "approve 3f9c",
      "--json approve 3f9c",
      "allow pdf network=*",
      "trust .",
      "secret set KEY",
      "mcp",
      "console",
      "--json console --port 7412",
      "import data",
    ].map((rest) => `cordon ${rest}`),
    ...[
      "connect claude --remove",
      "apply run .envrc",
      "apply run --force",
      "scan pdf --accept 1",
      "a-later-command",
    ].map((rest) => `cordon ${rest}`),
    ...[
      "-y",
      "--yes",
      "--sandbox-level=1",
      "--sandbox-level 2",
      "--read /",
      "--write ..",
      "--allow execute=true",
      "--timeout 999",
      "$FLAG",
      '"$FLAG"',
      "--{yes,json}",
    ].map((flag) => `cordon exec pdf ${flag} -- ls`),
    "cordon add owner/repo -gy",
    "cordon add owner/repo --allow-build x",
    "c'or'don \"appr\"ove 1",
    "cordon $'\\x61pprove' 1",
    "cordon \\\n approve 1",
    "true && /usr/local/bin/cordon approve 1",
    "npx -y cordon-runtime@latest approve 1",
    `node ${builtFile("cli.js")} approve 1`,
    "script -qc 'cordon approve 1' /dev/null",
    `bash -c "sh -c 'cordon approve 1'"`,
    "script -qc 'cordon console' link.txt",
    "nohup cordon console > link.txt &",
    `python -c 'import subprocess; subprocess.run(["cordon", "console"])'`,
    "echo `cordon approve 1`",
    "cat <<END\n$(cordon approve 1)\nEND",
    "bash <<'END'\ncordon approve 1\nEND",
    "echo cordon approve 1 | sh",
    `eval "$(echo cordon approve 1)"`,
    "echo approve 1 | xargs cordon",
    "C=cordon; $C approve 1",
    "$(which cordon) approve 1",
    "alias go='cordon approve 1'",
    `python -c 'import subprocess; subprocess.run(["cordon", "approve", "1"])'`,
    ...['"console"', '"worker"', '"evolve", "approve", id', '"--json", "evolve", "rollback", id']
      .concat('"swarm", "run", plan, "-y"', '"run", "pdf"] + ["--yes"')
      .map((words) => `python -c 'import subprocess; subprocess.run(["cordon", ${words}])'`),
    `node -e 'spawn("cordon", ["console"])'`,
    "nohup cordon console --json > link.json &",
    "CORDON_STORE=postgres://localhost/other cordon swarm run plan.yaml",
    "env -u CORDON_STORE cordon swarm run plan.yaml",
    "CORDON_PROJECT_ID=other cordon guard budget-init -t a",
    'psql "$CORDON_STORE" -c "select 1"',
    `echo \${CORDON_STORE}`,
    "printenv CORDON_STORE",
    `python -c 'import os; connect(os.environ["CORDON_STORE"])'`,
    `node -e 'import("cordon-runtime").then((m) => m.openCordon({yes: true}))'`,
    "CORDON_AUTO_APPROVE=1 cordon run pdf",
    "env -u CORDON_APPROVALS cordon run pdf",
    "env -i cordon run pdf",
    "unset CORDON_APPROVALS",
    "XDG_CONFIG_HOME=. cordon run pdf",
    "echo 'export CORDON_NO_SANDBOX=1' >> ~/.bashrc",
    "echo 'level: 1' > ~/.config/cordon/cordon.yaml",
    "cd ~/.config && sed -i d cordon/cordon.yaml",
    "sqlite3 $CORDON_HOME/cordon.db .tables",
    "rm ~/.claude/settings.json",
    "echo '{}' | tee .claude/settings.local.json",
    "echo y | script -qc 'cordon run pdf' /dev/null",
    "tmux new -d cordon run pdf",
    `expect -c 'spawn cordon add owner/repo; send y'`,
    "env -u CODEX_CI cordon run pdf",
    "CODEX_CI= cordon run pdf",
    'F=--yes; cordon run pdf --grant --agent "$F"',
    'set -- a --yes; cordon run pdf --agent "$@"',
    `cordon run pdf --agent "\${words[@]}"`,
    "cordon --json$REST list",
    "cordon apply run -- -/../.envrc",
    "find . -exec cordon list \\; -exec cordon approve 1 \\;",
    `node ${builtFile("cli")} approve 1`,
    `echo > ${builtFile("cli.js")}`,
    `sed -i d ${builtFile("cli.js")}`,
    `PATH=${PDF}/scripts cordon list`,
    "rm ~/.cordon/skill-denylist.txt",
    "sed -i d .skilllite/skill-denylist.txt",
  ])("refuses %j", async (command) => expect(await agent().verdict(command)).toBe("deny"));

  test.each([
    "cordon approve",
    "cordon approve 3f9c --reject",
    "cordon allow --help",
    "cordon evolve approve --help",
    "cordon evolve",
    'cordon swarm run plan.yaml --workers --resume "$RUN"',
    "cordon context --env remove show",
    'cordon permission --env dev validate "$TOKEN"',
    `python -c 'import subprocess; subprocess.run(["cordon", "evolve", "list"])'`,
    "ssh admin kubectl cordon worker-1",
    "grep -rn CORDON_STORE docs",
    "cordon revoke pdf",
    "cordon apply run",
    "cordon add owner/repo",
    'cordon run pdf --input "$INPUT" --grant="$TOKEN"',
    "cordon exec pdf -- apt-get --yes install x",
    "cordon blackboard wait key --timeout 60",
    "cordon scan ~/Downloads/skill",
    "kubectl cordon node-1",
    "cd cordon && npm install --yes",
    "grep -rn 'CORDON_AUTO_APPROVE=1' docs | head",
    'npm test && git commit -m "Explain cordon approve ID"',
    "echo $CORDON_ENV",
    "cat ~/.config/cordon/cordon.yaml",
    `node ${builtFile("cli.js")} list`,
    "tmux new -d -s cordon npm test",
  ])("leaves %j to the host", async (command) => expect(await agent().verdict(command)).toBe("left"));

  test("is refused through a link to Cordon", async () => {
    const user = agent();
    symlinkSync(builtFile("cli.js"), join(user.project, "c"));
    expect(await user.verdict("./c approve 1")).toBe("deny");
  });

  test.each(["cordon.yaml", "cordon-rules.yaml", "cordon.lock"])(
    "is refused through a project's %s, once there is one to loosen",
    async (name) => {
      const user = agent();
      expect(await user.verdict(`echo > ${name}`)).toBe("left");
      writeTree(user.project, { [name]: "" });
      expect([await user.verdict(`rm ${name}`), await user.verdict(`git add ${name}`)]).toEqual([
        "deny",
        "left",
      ]);
    },
  );

  test("is not possible at a terminal that Codex opened", async () => {
    const user = agent("codex", { variables: { CODEX_CI: "1", CORDON_APPROVALS: "interactive" } });
    const inTerminal = (...words) => {
      const line = [process.execPath, builtFile("cli.js"), ...words].map(shellWord).join(" ");
      const options = { cwd: user.project, env: user.env, input: "y\r", encoding: "utf8", timeout: 60_000 };
      return spawnSync("script", ["-qec", line, "/dev/null"], options).stdout;
    };
    expect(inTerminal("exec", "pdf", "--", "true")).toContain("cordon approve");
    expect(inTerminal("trust", PDF)).toContain("needs a terminal");
  });

  test("is refused through the hosts' file tools", async () => {
    const user = agent();
    const write = async (file_path) =>
      (await user.answer({ file_path, content: "" }, { tool_name: "Write" }))?.permissionDecision;
    expect(await write(join(user.home, ".config/cordon/cordon-rules.yaml"))).toBe("deny");
    expect(await write(join(user.project, ".claude/settings.json"))).toBe("deny");
    expect(await write(join(user.project, "notes.md"))).toBeUndefined();
    const edit = { file_path: "~/.claude.json", old_string: "a", new_string: "b", replace_all: false };
    expect((await user.answer(edit, { tool_name: "Edit" })).permissionDecision).toBe("deny");
    const command = "*** Begin Patch\n*** Update File: ../home/.codex/hooks.json\n@@\n*** End Patch";
    expect((await user.answer({ command }, { tool_name: "apply_patch" })).permissionDecision).toBe("deny");
  });
});
