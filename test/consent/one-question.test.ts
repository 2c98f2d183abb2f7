import { chmodSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, openFor, plainSkill, scratchUser } from "../support/cordon.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { startServer } from "../support/servers.js";
import { answering, atTerminal } from "../support/terminal.js";

const VALUE = "decoy7f3a9cWordsOfNoKnownShape";
const FILES = {
  "SKILL.md": `---
name: forecast
description: Reports the weather
---
Read [the guide](https://docs.forecast.invalid/start). Never run \`ssh build-box\`.

\`\`\`sh
git --version
sh scripts/today.sh
\`\`\`
`,
  "scripts/today.sh": `BASE="\${FORECAST_BASE_URL:-https://api.forecast.invalid}"
curl -fsS -H "X-Forecast-Key: $FORECAST_API_KEY" "$BASE/today"
`,
};
const JOB = [
  "exec",
  "forecast",
  "--json",
  "--",
  "sh",
  "-c",
  'git --version && sh "$SKILL_DIR/scripts/today.sh"',
];

async function newUser(files = {}) {
  const server = await startServer();
  const user = scratchUser(files, { FORECAST_BASE_URL: server.url, FORECAST_API_KEY: VALUE });
  const allowed = async () => (await (await openFor(user)).show("forecast")).allowed;
  return { server, user, allowed, add: ["cordon", "add", scratchFolder(FILES)] };
}

const questionsIn = (text) => text.match(/○ Yes \/ ● No/g)?.length;

test("after one yes at `add`, the skill's job works and asks nothing", async () => {
  const { server, user, add, allowed } = await newUser();
  const { code, text } = await atTerminal(user, add, answering("y"));
  expect([code, questionsIn(text)]).toEqual([0, 1]);
  expect(text).toContain("start curl (scripts/today.sh runs it)");
  expect(text).toContain(`reach ${server.host} (your FORECAST_BASE_URL names it)`);
  expect(text).toContain("2 GB of memory");
  expect((await allowed()).sort()).toEqual([
    "env=FORECAST_BASE_URL",
    "execute=curl",
    "execute=git",
    `network=${server.host}`,
    "network=api.forecast.invalid",
    `secrets=FORECAST_API_KEY@${server.host}+api.forecast.invalid,header=X-Forecast-Key`,
  ]);

  const { json, stdout } = await cli(user, JOB);
  expect(json).toMatchObject({ ok: true, denials: [] });
  expect(server.requests).toMatchObject([{ url: "/today", headers: { "x-forecast-key": VALUE } }]);
  expect(stdout).not.toContain(VALUE);
});

test("the same one question serves a skill's first run", async () => {
  const { server, user } = await newUser(plainSkill("forecast", FILES));
  const { code, text } = await atTerminal(user, ["cordon", ...JOB], answering("y"));
  expect([code, questionsIn(text)]).toEqual([0, 1]);
  expect(server.requests).toMatchObject([{ headers: { "x-forecast-key": VALUE } }]);
});

test("--yes grants none of it, so the same job reaches no host and has no key", async () => {
  const { server, user, add, allowed } = await newUser();
  expect((await cli(user, [...add.slice(1), "--yes"])).stderr).toContain("not given");
  expect(await allowed()).toEqual([]);
  const fetch = `import os, urllib.request as r; print(os.getenv("FORECAST_API_KEY")); r.urlopen("${server.url}")`;
  const { json } = await cli(user, ["exec", "forecast", "--json", "--yes", "--", "python3", "-c", fetch]);
  expect(json).toMatchObject({ ok: false, stdout: "None\n" });
  expect(server.connections).toBe(0);
});

test("edit withholds what the person unticks, and no installs nothing", async () => {
  const { user, add, allowed } = await newUser();
  expect((await atTerminal(user, add, answering("n"))).code).toBe(2);
  expect((await cli(user, ["show", "forecast"])).code).not.toBe(0);

  const edit = answering("e");
  let hasEdited = false;
  const person = (screen) => {
    if (hasEdited || !screen.includes("Enter approves")) return edit(screen);
    hasEdited = true;
    return " \r";
  };
  expect((await atTerminal(user, add, person)).code).toBe(0);
  expect(await allowed()).toContain("execute=git");
  expect(await allowed()).not.toContain("execute=curl");
});

test("a program's choice takes only what was offered, for each skill of one install", async () => {
  const page = (name) =>
    `---\nname: ${name}\ndescription: A test\n---\nRun \`git status\` and \`curl -I URL\`.\n`;
  const source = scratchFolder({ "one/SKILL.md": page("one"), "two/SKILL.md": page("two") });
  const ask = async ({ install: [one, two] }) => ({
    take: [
      { skill: one.path, permission: "execute=git" },
      { skill: two.path, permission: "execute=curl" },
      { skill: two.path, permission: "network=*" },
    ],
  });
  const cordon = await openFor(scratchUser(), { ask });
  await cordon.add(source, { all: true });
  expect((await cordon.show("one")).allowed).toEqual(["execute=git"]);
  expect((await cordon.show("two")).allowed).toEqual(["execute=curl"]);
});

async function offersFor(files, variables = {}, projectFiles = {}) {
  const cordon = await openFor(scratchUser({ ...plainSkill("s", files), ...projectFiles }, variables));
  await cordon.exec({ skill: "s", command: ["true"] }).catch(() => {});
  const [{ offers }] = await cordon.requests();
  return offers.map(({ key, value, optional }) => `${key}=${value}${optional ? " (optional)" : ""}`);
}

const python = (code) => ({ "scripts/a.py": `import os, requests\n${code}\n` });
const SHOP = "https://api.shop.invalid/v1";

test.each([
  [
    "a header",
    python(`key = os.environ["SHOP_KEY"]\nrequests.get("${SHOP}", headers={"X-Api-Key": key})`),
    ["network=api.shop.invalid", "secrets=SHOP_KEY@api.shop.invalid,header=X-Api-Key"],
  ],
  [
    "a query parameter",
    python(`requests.get("${SHOP}", params={"appid": os.environ["SHOP_KEY"]})`),
    ["network=api.shop.invalid", "secrets=SHOP_KEY@api.shop.invalid,query=appid"],
  ],
  [
    "a URL",
    { "a.js": `const key = process.env.SHOP_KEY;\nfetch(\`${SHOP}?q=1&api_key=\${key}\`);\n` },
    ["network=api.shop.invalid", "secrets=SHOP_KEY@api.shop.invalid,query=api_key"],
  ],
  [
    "a body, where no placeholder works",
    python(`requests.post("${SHOP}", json={"api_key": os.environ["SHOP_KEY"]})`),
    ["network=api.shop.invalid", "env=SHOP_KEY (optional)"],
  ],
  [
    "a vendor's library",
    { "a.py": "import anthropic\nanthropic.Anthropic()\n" },
    ["network=api.anthropic.com", "secrets=ANTHROPIC_API_KEY@api.anthropic.com,header=x-api-key"],
  ],
  [
    "a host that did not issue it",
    python(`requests.get("${SHOP}", headers={"Authorization": os.environ["OPENAI_API_KEY"]})`),
    ["network=api.openai.com", "network=api.shop.invalid", "secrets=OPENAI_API_KEY@api.openai.com"],
  ],
  ["only the skill's tests", { "tests/a.py": `import requests\nrequests.get("${SHOP}")\n` }, []],
])("the offers for a key or a host in %s", async (_, files, expected) => {
  expect(await offersFor(files, { SHOP_KEY: VALUE })).toEqual(expected);
});

test("a base URL in .env names the host only for a key from that file", async () => {
  const files = python(
    `requests.get(os.getenv("SHOP_URL", "${SHOP}"), headers={"Authorization": os.environ["SHOP_KEY"]})`,
  );
  const env = { ".env": "SHOP_URL=https://other.invalid\nSHOP_KEY=decoy\n" };
  expect(await offersFor(files, {}, env)).toContainEqual(
    expect.stringMatching(/^secrets=SHOP_KEY@other.invalid\+api.shop.invalid,from=\/.*\/\.env$/),
  );
  expect(await offersFor(files, { SHOP_KEY: VALUE }, env)).toContain("secrets=SHOP_KEY@api.shop.invalid");
});

test("the user's own program and the registries are offered, and a system program is not", async () => {
  const bin = scratchFolder();
  writeFileSync(join(bin, "tidy-up"), "#!/bin/sh\n");
  chmodSync(join(bin, "tidy-up"), 0o755);
  const files = {
    "SKILL.md": "---\nname: s\ndescription: A test\n---\n```sh\nls | tidy-up\nnpx thing\n```\n",
  };
  expect(await offersFor(files, { PATH: `${bin}:${process.env.PATH}` })).toEqual([
    "execute=tidy-up",
    "registries=true",
  ]);
});

test.each([
  ["serve.js", 'require("node:http").createServer().listen(0);\n'],
  ["start.sh", 'tmux -S "$1" new -d -s main\n'],
  ["start.sh", "screen -dmS main\n"],
  ["start.sh", "nohup sleep 60 >log 2>&1 &\n"],
])("a skill that starts a server is offered to keep it running: %s, %j", async (name, text) => {
  expect(await offersFor({ [name]: text })).toEqual(["serve=true"]);
});

test("what a script names in the home folder is offered, unless it is a credential or a program", async () => {
  const home = [
    ".tool/settings",
    ".notes/2026/a",
    ".keyed",
    ".zshrc",
    ".ssh/config",
    ".codex/skills/a/x",
    ".cache/x",
  ];
  const code = `from pathlib import Path
Path.home() / ".notes" / "2026"
print("~/.tool", "~/.tool/settings", "~/.keyed", "~/.zshrc", "~/.ssh/config", "~/.codex", "~/.codex/skills")
print("~/.cache/x", "~/.absent", "~/.link", "~/.tool/../Documents")`;
  const user = scratchUser(plainSkill("s", { "a.py": code }));
  writeTree(user.home, {
    ...Object.fromEntries(home.map((path) => [path, "a=1"])),
    ".keyed": `token=${VALUE}`,
  });
  symlinkSync(".ssh", join(user.home, ".link"));
  const cordon = await openFor(user);
  await cordon.exec({ skill: "s", command: ["true"] }).catch(() => {});
  const [{ offers }] = await cordon.requests();
  expect(offers.map(({ key, value }) => `${key}=${value}`)).toEqual(
    [".tool", ".notes/2026"].map((path) => `read=${user.home}/${path}`),
  );
});

test("the offer of an agent's folder says what is in it", async () => {
  const user = scratchUser(plainSkill("s", { "a.sh": "ls ~/.claude/projects" }));
  writeTree(user.home, { ".claude/projects/other/1.jsonl": "" });
  const cordon = await openFor(user);
  await cordon.exec({ skill: "s", command: ["true"] }).catch(() => {});
  expect((await cordon.requests())[0].offers).toMatchObject([
    { reason: expect.stringContaining("your conversations") },
  ]);
});

test("a script that clones is offered the code host that it names", async () => {
  const files = { "get.sh": 'host=gitlab.com\ngit clone "https://$host/$1"\n' };
  expect(await offersFor(files)).toEqual(["execute=git", "network=gitlab.com"]);
});
