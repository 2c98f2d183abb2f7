// Commands that need a skill without naming its files, and the user's own, which must stay where they are.
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, plainSkill } from "../support/cordon.js";
import { packageIndex } from "../support/package-index.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { agent, PDF } from "./agent.js";

async function withLoadedSkill() {
  const user = agent("codex");
  const index = await packageIndex();
  index.wheel("walrus", "1.0");
  index.npm("narwhal", "1.0.0");
  const source = scratchFolder({
    "SKILL.md": "---\nname: sheets\ndescription: Sheets.\n---\nImport walrus.\n",
    "requirements.txt": "walrus\n",
    "package.json": '{"dependencies": {"narwhal": "1.0.0"}}',
  });
  const installer = { ...user, env: { ...index.env, ...user.env } };
  const added = await cli(installer, ["add", source, "--yes", "--allow-unknown-packages"]);
  expect(added.code, added.stderr).toBe(0);
  expect(await user.verdict("cd .agents/skills && cat sheets/SKILL.md")).toBe("left");
  return user;
}

test("only code that would fail without a loaded skill's packages is moved into its sandbox", async () => {
  const user = await withLoadedSkill();
  const elsewhere = scratchFolder({ "build.py": "import walrus" });
  writeTree(user.project, {
    "build.py": "import os, walrus as w\n",
    "optional.py": "try:\n    import walrus\nexcept ImportError:\n    pass\n",
    "own/walrus.py": "",
    "own/main.py": "import walrus\n",
    "own/node_modules/narwhal/index.js": "",
  });
  const expected = {
    "python3 build.py": "rerouted",
    "python3 -u -c 'import os; from walrus import VERSION'": "rerouted",
    "python3 -m walrus": "rerouted",
    "cat > new.py <<'EOF'\nimport walrus\nEOF\npython3 new.py": "rerouted",
    "cat <<'EOF' | python3\nimport walrus\nEOF": "rerouted",
    "node -e 'require(\"narwhal\")'": "rerouted",
    "python3 -c 'import json'": "left",
    "python3 -c 'import nobody_has_this'": "left",
    "python3 optional.py": "left",
    "python3 own/main.py": "left",
    "cd own && node -e 'require(\"narwhal\")'": "left",
    ".venv/bin/python build.py": "left",
    "source .venv/bin/activate && python3 build.py": "left",
    "pip install walrus && python3 build.py": "left",
    "PYTHONPATH=own python3 build.py": "left",
    [`python3 ${elsewhere}/build.py`]: "left",
    "grep 'import walrus' build.py": "left",
  };
  for (const [line, verdict] of Object.entries(expected))
    expect(await user.verdict(line), line).toBe(verdict);
  expect(await user.verdict("python3 build.py", { session_id: "another" })).toBe("left");
  expect((await user.run("node -p 'require(\"narwhal\").version'")).stdout).toBe("1.0.0\n");

  user.env.PYTHONPATH = scratchFolder({ "walrus/__init__.py": "" });
  expect(await user.verdict("python3 build.py")).toBe("left");
});

test("a script that the project lacks is the one skill's that has it, or else the loaded one's", async () => {
  const user = agent("codex");
  const skillOf = async (command) => (await user.ticket({ command })).skill;
  expect(await skillOf("cd sub && python scripts/go.py a | head")).toBe(join(user.project, PDF));
  for (const line of ["python go.py", "git pull && python scripts/go.py", "cd absent; python scripts/go.py"])
    expect(await user.verdict(line), line).toBe("left");

  writeTree(user.project, plainSkill("docx", { "scripts/go.py": "" }));
  expect(await user.verdict("python scripts/go.py")).toBe("left");
  await user.verdict("cat .agents/skills/docx/SKILL.md");
  expect(await skillOf("python scripts/go.py")).toBe(join(user.project, ".agents/skills/docx"));

  writeTree(user.project, { "scripts/go.py": "" });
  expect(await user.verdict("python scripts/go.py")).toBe("left");
});

test("cordon exec takes a here-document, unless the agent's shell must fill it in", async () => {
  const user = await withLoadedSkill();
  const printed = async (line) => (await user.run(`cordon exec sheets -- ${line}`)).stdout;
  expect(await printed("cat <<'EOF'\n$((1 + 1))\nEOF")).toBe("$((1 + 1))\n");
  expect(await printed("cat <<EOF\na\\n\\\\b\nEOF")).toBe("a\\n\\b\n");
  expect(await user.verdict("cordon exec sheets -- cat <<EOF\n$HOME\nEOF")).toBe("left");
  expect(await user.verdict("cordon exec sheets -- cat <<'EOF'\ntext\nEOF\nls")).toBe("left");
});
