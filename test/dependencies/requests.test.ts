import { expect, test } from "vitest";
import { sha256 } from "../support/package-index.js";
import { packagesOf, skillMd } from "./setup.js";

const specs = async (files, imports) =>
  (await packagesOf(files, imports)).requests.map(({ spec, suggested }) => (suggested ? `${spec}?` : spec));
const skillYaml = (dependencies) => ({
  "skill.yaml": `name: demo\ndescription: A demo.\ntools: [{name: go, description: Go, handler: "go.py:go"}]\ndependencies: ${dependencies}`,
  "go.py": "def go(): pass",
});
const skillLiteLock = (text) =>
  JSON.stringify({ compatibility_hash: sha256(text), language: "python", resolved_packages: ["rich==13.0"] });

test.each([
  ["skill.yaml", skillYaml('{python: ["PyYAML >= 6"], node: ["zod@^4"]}'), ["pyyaml>=6", "zod@^4"]],
  [
    "requirements.txt as Windows saves it",
    {
      "requirements.txt":
        '\uFEFF# café\r\nrich[jupyter] >=13, <14  # why\r\n\r\nlxml==5 \\\r\n  --hash=sha256:00\r\ntomli ; python_version < "3.11"',
    },
    ["rich[jupyter]>=13,<14", "lxml==5", 'tomli; python_version < "3.11"'],
  ],
  [
    "files that include each other",
    { "scripts/requirements.txt": "-r ../base.txt\nrich", "base.txt": "lxml\n-r scripts/requirements.txt" },
    ["lxml", "rich"],
  ],
  ["Requirements.TXT", { "Requirements.TXT": "rich" }, ["rich"]],
  ["pyproject.toml", { "pyproject.toml": '[project]\ndependencies = ["httpx (>=0.27)"]' }, ["httpx>=0.27"]],
  [
    "inline script metadata",
    { "run.py": '#!/usr/bin/env python\n# /// script\n# dependencies = [\n#   "rich",\n# ]\n# ///\n' },
    ["rich"],
  ],
  [
    "package.json",
    { "scripts/package.json": '{"dependencies": {"@a/b": ">=1 <2"}, "devDependencies": {"jest": "1"}}' },
    ["@a/b@>=1 <2"],
  ],
  ["no template's manifest", { "assets/app/package.json": '{"dependencies": {"react": "19"}}' }, []],
  [
    "a fresh .skilllite.lock first",
    {
      "SKILL.md": skillMd("compatibility: Python"),
      ".skilllite.lock": skillLiteLock("Python"),
      "requirements.txt": "rich",
    },
    ["rich==13.0"],
  ],
  [
    "no stale .skilllite.lock",
    { ".skilllite.lock": skillLiteLock("older"), "requirements.txt": "rich" },
    ["rich"],
  ],
])("reads %s", async (_, files, expected) => {
  expect(await specs(files)).toEqual(expected);
});

test("OpenClaw's node and uv entries are packages; brew and go are only reported", async () => {
  const install = [
    { kind: "node", package: "tool@2" },
    { kind: "uv", package: "ruff" },
    { kind: "brew", formula: "jq" },
    { kind: "go", module: "example.com/x@latest" },
  ];
  const { requests, notes } = await packagesOf({
    "SKILL.md": skillMd(`metadata: ${JSON.stringify({ openclaw: { install } })}`),
  });
  expect(requests.map(({ spec }) => spec)).toEqual(["tool@2", "ruff"]);
  expect(notes).toEqual([
    expect.stringContaining("jq (brew)"),
    expect.stringContaining("example.com/x@latest (go)"),
  ]);
});

test("a word in `compatibility` is a declaration only when the code imports it too", async () => {
  const files = {
    "SKILL.md": skillMd("compatibility: Needs bs4, and makes requests."),
    "main.py": "import bs4",
  };
  expect(await specs(files, { python: ["bs4"] })).toEqual(["beautifulsoup4", "requests?"]);
});

test("imports suggest packages, but not the standard library, the skill's own modules or its tests", async () => {
  const files = {
    "scripts/fill.py": "import json, urllib, fields\nfrom PIL import Image\nimport pypdf.generic",
    "scripts/fields.py": "",
    "scripts/test_fill.py": "import pytest",
    "scripts/draw.mjs":
      'import fs from "node:fs";\nimport {\n  a\n} from "@scope/pkg/deep";\nrequire("path")',
  };
  const imports = {
    python: ["json", "urllib", "fields", "PIL", "pypdf", "pytest"],
    node: ["node:fs", "@scope/pkg", "path"],
  };
  expect(await specs(files, imports)).toEqual(["pillow?", "pypdf?", "@scope/pkg?"]);
});

test("commands in the instructions suggest packages, up to where the sentence goes on", async () => {
  const body = [
    'Run `pip install -q "markitdown[pptx]" Pillow` first (or pip install lxml). Then go.',
    "npm install -g docx and open it",
    "pip install -r requirements.txt; pip install your-package; pip install --index-url http://x.test private",
  ].join("\n");
  expect(
    await specs({ "SKILL.md": skillMd("allowed-tools: Bash(agent-browser:*) Bash(git:*)", body) }),
  ).toEqual(["markitdown[pptx]?", "pillow?", "lxml?", "docx?", "agent-browser?"]);
});

test("a package that the prose names counts as used only if a script or an example uses it", async () => {
  const body = `Run \`pip install torch python-slugify google-genai opencv-python-headless markitdown yt-dlp\`.
npm install -g docx sharp
\`torch\` is optional. Convert with \`python -m markitdown a.pptx\`, or:
\`\`\`js
// sharp can resize it.
const docx = require("docx");
\`\`\``;
  const { requests } = await packagesOf({
    "SKILL.md": skillMd("", body),
    "a.py": "# Unlike torch.\nimport slugify, cv2\nfrom google import genai",
    "get.sh": 'yt-dlp "$1"',
  });
  expect(requests).toHaveLength(8);
  expect(requests.filter(({ isUnused }) => isUnused).map(({ name }) => name)).toEqual(["torch", "sharp"]);
});

test("a URL, path, repository or option is reported and never requested", async () => {
  const python = [
    "-e .",
    "./local",
    "x @ https://x.test/x.whl",
    "git+https://x.test/x",
    "x.tar.gz",
    "--no-binary :all:",
    "-r ../../outside.txt",
    "x; os_name=='a' --pre;",
  ];
  const node = [
    "file:..",
    "../x",
    "user/repo",
    "github:a/b",
    "https://x.test/x.tgz",
    "x.tgz",
    "npm:other@1",
    ".",
  ];
  const { requests, notes } = await packagesOf({
    "requirements.txt": python.join("\n"),
    "package.json": JSON.stringify({
      dependencies: Object.fromEntries(node.map((range, at) => [`p${at}`, range])),
    }),
  });
  expect(requests).toEqual([]);
  expect(notes).toHaveLength(python.length + node.length);
});

test.each([
  ["package.json", "{", /package.json cannot be read/],
  ["pyproject.toml", "[project]\ndependencies = 3", /pyproject.toml cannot be read/],
  ["requirements.txt", Buffer.from("rich", "utf16le"), /not UTF-8/],
  ["requirements.txt", Array.from({ length: 201 }, (_, at) => `p${at}`).join("\n"), /more than 200 packages/],
  ["requirements.txt", "#".repeat(2 ** 20 + 1), /1 MB limit/],
])("a broken or oversized %s is an error that names the cause (%#)", async (name, content, message) => {
  await expect(packagesOf({ [name]: content })).rejects.toThrow(message);
});
