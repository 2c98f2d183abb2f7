import { spawnSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { programFor } from "../../src/bin/program.js";
import { builtFile } from "../../src/config/index.js";
import { ROWS } from "../../src/config/settings-table.js";
import { kebab, OPERATIONS } from "../../src/coordination/index.js";
import { shellWord } from "../../src/errors.js";
import { writeTree } from "../support/scratch.js";

import { agent, PDF } from "./agent.js";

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
    for (const [path, { options }] of leaves(programFor(Object.keys(OPERATIONS)).program)) {
      if ((await user.verdict(`cordon ${path} a b`)) === "deny") refused.push(path);
      if (options.some(({ long }) => long === "--yes"))
        expect(await user.verdict(`cordon ${path} a --yes`), path).toBe("deny");
    }
    expect(refused.toSorted().join(", ")).toBe(
      "agent, allow, apply, approve, clean, connect, console, context remove, evolve approve, evolve reject, evolve rollback, " +
        "export, guard budget-set, guard price-set, home, import, mcp, meter, redo, secret remove, secret set, sign, trust, worker",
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
    "cordon exec pdf --json -- apt-get --yes install x",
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
    const patched = await agent("codex").answer({ command }, { tool_name: "apply_patch" });
    expect(patched.permissionDecision).toBe("deny");
  });
});
