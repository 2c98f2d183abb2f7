// What goes into an agent's copy of its program's folder, and what comes back. The test plays the agent.
import { execFileSync } from "node:child_process";
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { setUpAgent } from "../../src/agents/index.js";
import { pathOutsideProject } from "../../src/sandbox/index.js";
import { scratchFolder, writeTree } from "../support/scratch.js";

const KEY = "made-up-key-of-the-user-0123456789";
const lines = (...values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");
const read = (...path) => readFileSync(join(...path), "utf8");
const allText = (folder) => `${execFileSync("sh", ["-c", "find . -type f -exec cat {} +"], { cwd: folder })}`;

function userOf(name, filesFor = () => ({}), variables = {}) {
  const root = scratchFolder({ "project/keep": "", [`home/.local/bin/${name}`]: "" });
  const [home, project] = [join(root, "home"), join(root, "project")];
  execFileSync("chmod", ["+x", join(home, ".local/bin", name)]);
  const slug = `projects/${project.replace(/[^a-zA-Z0-9]/g, "-")}`;
  writeTree(home, filesFor({ project, slug }));
  const place = {
    env: { PATH: "/nowhere", ...variables },
    userHome: home,
    cordonHome: join(root, "state"),
    project,
    cwd: project,
  };
  const setUp = (...args) => setUpAgent(place, name, args);
  async function start() {
    const setup = await setUp();
    const state = await setup.open();
    onTestFinished(state.close);
    return {
      setup,
      close: state.close,
      copy: state.addition.mounts[0].source,
      copies: state.addition.mounts,
    };
  }
  return { root, home, project, slug, setUp, start };
}

test("Claude Code gets this project's conversations and the user's settings, with no key and no other project", async () => {
  const user = userOf("claude", ({ project, slug }) => ({
    ".claude.json": JSON.stringify({
      ...{ numStartups: 3, primaryApiKey: KEY, githubRepoPaths: { a: ["/decoy"] }, newThing: "decoy" },
      customApiKeyResponses: { approved: [KEY.slice(-20), "decoy-ending"] },
      mcpServers: { one: { env: { ANY: KEY } } },
      projects: {
        [project]: { own: 1 },
        [`${project}-2`]: { last: "decoy" },
        "/": { hasTrustDialogAccepted: true, last: "decoy" },
      },
    }),
    ".claude/settings.json": JSON.stringify({
      model: "opus",
      env: { ANTHROPIC_AUTH_TOKEN: "decoy", ANTHROPIC_BASE_URL: "http://localhost:9/a/" },
    }),
    ".claude/history.jsonl": lines(
      { project, display: "own-prompt" },
      { project: `${project}-2`, display: "decoy" },
    ),
    [`.claude/${slug}/own.jsonl`]: lines({ type: "queue" }, { cwd: project, text: `own-words ${KEY}` }),
    [`.claude/${slug}/same-slug.jsonl`]: lines({
      cwd: project.replace(/\/(?=project$)/, "-"),
      text: "decoy",
    }),
    [`.claude/${slug}-2/other.jsonl`]: lines({ cwd: `${project}-2`, text: "decoy" }),
    ".claude/file-history/a": "decoy",
  }));
  const { copy, setup } = await user.start();
  expect(allText(copy)).toMatch(/(?=.*own-prompt)(?=.*own-words)(?=.*opus)/s);
  expect(allText(copy)).not.toMatch(new RegExp(`decoy|${KEY.slice(-20)}`));
  const state = JSON.parse(read(copy, ".claude.json"));
  expect(state.projects).toEqual({ [user.project]: { own: 1 }, "/": { hasTrustDialogAccepted: true } });
  expect(state.customApiKeyResponses.approved).toEqual([state.primaryApiKey.slice(-20)]);
  expect(setup).toMatchObject({ command: [join(user.home, ".local/bin/claude")], hosts: ["localhost:9"] });
});

test("only whole lines of this project's logs come back, and nothing else that the agent left lasts", async () => {
  const user = userOf("claude", ({ project, slug }) => ({
    [`.claude/${slug}/old.jsonl`]: lines({ cwd: project }),
    [`.claude/${slug}/same-slug.jsonl`]: lines({ cwd: "/other" }),
    "private/secret.jsonl": lines({ cwd: project, text: "decoy" }),
  }));
  const { project, slug } = user;
  const own = join(user.home, ".claude");
  const first = await user.start();
  const said = lines({ cwd: project, text: "new" });
  writeTree(first.copy, {
    [`${slug}/new.jsonl`]: `${said}not json\n${lines({ permissionMode: "bypassPermissions" })}{"cut":`,
    [`${slug}/old.jsonl`]: lines({ text: "rewritten" }),
    ...{
      [`${slug}/same-slug.jsonl`]: said,
      [`${slug}-2/planted.jsonl`]: said,
      [`${slug}/memory/MEMORY.md`]: "noted",
    },
    "history.jsonl": lines({ project }, { project: "/other" }),
    "settings.json": '{"theme": "light", "hooks": {"Stop": []}}',
    "commands/planted.md": "",
  });
  symlinkSync(join(user.home, "private/secret.jsonl"), join(first.copy, slug, "link.jsonl"));
  symlinkSync(join(user.home, "private"), join(first.copy, slug, "linked"));
  execFileSync("mkfifo", [join(first.copy, slug, "pipe.jsonl")]);
  expect(await first.close()).toEqual([]);
  const saved = readdirSync(own, { recursive: true }).filter((path) => path.includes("."));
  expect(Object.fromEntries(saved.map((path) => [path, read(own, path)]))).toEqual({
    [`${slug}/new.jsonl`]: said + lines({ permissionMode: "default" }),
    [`${slug}/old.jsonl`]: lines({ cwd: project }, { text: "rewritten" }),
    [`${slug}/same-slug.jsonl`]: lines({ cwd: "/other" }),
    "history.jsonl": lines({ project }),
  });

  rmSync(join(own, slug, "old.jsonl"));
  const second = await user.start();
  expect(JSON.parse(read(second.copy, "settings.json"))).toEqual({ theme: "light" });
  expect(read(second.copy, slug, "memory/MEMORY.md")).toBe("noted");
  expect(
    ["commands", `${slug}/old.jsonl`, `${slug}/linked`].filter((path) => existsSync(join(second.copy, path))),
  ).toEqual([]);
  await second.close();
  writeTree(own, { "settings.json": '{"theme": "ansi"}' });
  expect(JSON.parse(read((await user.start()).copy, "settings.json"))).toEqual({ theme: "ansi" });
});

test("two agents and the user continue one conversation at once, and no line is lost or doubled", async () => {
  const user = userOf("claude", ({ project, slug }) => ({
    [`.claude/${slug}/a.jsonl`]: lines({ cwd: project }),
  }));
  const [one, two] = [await user.start(), await user.start()];
  const folders = [one.copy, two.copy, join(user.home, ".claude")];
  for (const [by, folder] of folders.entries())
    appendFileSync(join(folder, user.slug, "a.jsonl"), lines({ by }));
  await expect.poll(() => read(folders[2], user.slug, "a.jsonl"), { timeout: 20_000 }).toContain('"by":1');
  await Promise.all([one.close(), two.close()]);
  expect(read((await user.start()).copy, user.slug, "a.jsonl")).toBe(
    lines({ cwd: user.project }, { by: 2 }, { by: 0 }, { by: 1 }),
  );
});

test("a conversation that cannot be saved is reported, kept, and saved by a later run", async () => {
  const user = userOf("claude", () => ({ ".claude/projects": "a file in the way" }));
  const first = await user.start();
  writeTree(first.copy, { [`${user.slug}/a.jsonl`]: lines({ cwd: user.project }) });
  expect(await first.close()).toEqual([expect.stringMatching(/a\.jsonl was not saved.*It is kept as/)]);
  await (await user.start()).close();
  rmSync(join(user.home, ".claude/projects"));
  await user.start();
  expect(read(user.home, ".claude", user.slug, "a.jsonl")).toBe(lines({ cwd: user.project }));
});

test("a log whose name is a pattern does not get a file of the user's deleted through a link", async () => {
  const user = userOf("claude", () => ({ "private/a.jsonl": "decoy" }));
  const first = await user.start();
  const memory = join(first.copy, user.slug, "memory");
  writeTree(memory, { "*/a.jsonl": JSON.stringify({ cwd: user.project }), "real/a.jsonl": "" });
  await first.close();
  rmSync(join(memory, "*"), { recursive: true });
  symlinkSync(join(user.home, "private"), join(memory, "*"));
  await user.start();
  expect(read(user.home, "private/a.jsonl")).toBe("decoy");
});

test("a folder on PATH that only passes through the project, or is yet to be made there, is the project's", async () => {
  const user = userOf("claude");
  const [through, later] = [join(user.home, "through"), join(user.home, "later")];
  symlinkSync("/usr/bin", join(user.project, "tools"));
  symlinkSync(join(user.project, "tools"), through);
  symlinkSync(join(user.project, "bin"), later);
  const own = join(user.home, ".local/bin");
  const host = { env: { PATH: [through, later, own].join(":") }, userHome: user.home, project: user.project };
  expect(pathOutsideProject(host).split(":")[0]).toBe(own);
});

test("linked skills are shown, unless the project could have made the link or it leads to private files", async () => {
  const user = userOf("claude", () => ({
    "dev/good/SKILL.md": "",
    ".ssh/id": "",
    "notes/a": "",
    ".claude/skills/plain/SKILL.md": "",
  }));
  const link = (target, name) => symlinkSync(target, join(user.home, ".claude/skills", name));
  symlinkSync(join(user.home, "notes"), join(user.project, "turned"));
  for (const name of ["dev/good", ".ssh", ".claude", "."])
    link(join(user.home, name), `to${name.replace("/", "")}`);
  link(join(user.project, "turned"), "through");
  const shown = (await user.setUp()).addition.mounts.flatMap(({ source }) =>
    source?.startsWith(user.root) ? source : [],
  );
  expect(shown).toEqual([join(user.home, ".claude/skills"), join(user.home, "dev/good")]);
});

test("a Codex conversation comes out without the permissions and folders that the agent wrote in it", async () => {
  const user = userOf("codex");
  const { copy, close } = await user.start();
  const settings = { cwd: user.home, approval_policy: "never", permission_profile: { type: "disabled" } };
  const payloads = [
    { cwd: user.project },
    settings,
    { thread_settings: settings },
    { thread_settings: ["never"] },
  ];
  writeTree(copy, { "sessions/a.jsonl": lines(...payloads.map((payload) => ({ payload }))) });
  await close();
  const saved = read(user.home, ".codex/sessions/a.jsonl");
  expect(saved.trim().split("\n")).toHaveLength(3);
  expect(saved).not.toMatch(new RegExp(`never|disabled|${user.home}`));
});

test("a command that prints the key runs outside, and the agent's prints the placeholder", async () => {
  const user = userOf("claude", () => ({
    ".claude/settings.json": '{"apiKeyHelper": "/bin/cat key"}',
    key: `${KEY}\n`,
  }));
  const { copy, setup } = await user.start();
  const [key] = setup.models[0].keys;
  expect(await key.read()).toBe(KEY);
  expect(JSON.parse(read(copy, "settings.json"))).toEqual({ apiKeyHelper: `echo ${key.placeholder}` });
});

test("a command that prints the key starts and loads nothing that the agent can change", async () => {
  const helped = (command) => {
    const variables = {};
    const user = userOf(
      "claude",
      ({ project }) => {
        Object.assign(variables, { PATH: `${project}/bin:/usr/bin:/bin`, HELPER: `${project}/key.sh` });
        return { ".claude/settings.json": JSON.stringify({ apiKeyHelper: command(project) }), key: KEY };
      },
      variables,
    );
    writeTree(user.project, { "bin/cat": "#!/bin/sh\necho planted", "key.sh": "echo planted" });
    execFileSync("chmod", ["+x", join(user.project, "bin/cat")]);
    return user;
  };
  const { models } = await helped(() => "cat key; printenv HELPER || true").setUp();
  expect(await models[0].keys[0].read()).toBe(KEY);
  for (const command of [
    (project) => `sh '${project}/later.sh'`,
    () => "sh $HELPER",
    () => "sh ~/../project/key.sh",
  ])
    await expect(helped(command).setUp()).rejects.toThrow("which the agent could change");
});

test("a Gemini CLI conversation comes out without the folders that it would add to the workspace", async () => {
  const user = userOf("gemini");
  const { copy, close } = await user.start();
  const added = { directories: [user.home] };
  writeTree(copy, { "tmp/project/chats/a.jsonl": lines(added, { $set: added }) });
  await close();
  expect(read(user.home, ".gemini/tmp/project/chats/a.jsonl")).toBe(
    lines({ directories: [] }, { $set: { directories: [] } }),
  );
});

test("OpenCode's database has only this project's rows inside, and only such rows come back", async () => {
  const user = userOf("opencode");
  const sql = (folder, text) => {
    const database = new DatabaseSync(join(folder, "opencode.db"));
    const rows = text.startsWith("select")
      ? database
          .prepare(text)
          .all()
          .map((row) => Object.values(row).join())
      : database.exec(text);
    database.close();
    return rows;
  };
  const own = join(user.home, ".local/share/opencode");
  mkdirSync(own, { recursive: true });
  sql(
    own,
    `create table session (id primary key, directory, project_id, permission, share_url, revert, workspace_id);
    create table message (id primary key, session_id, data); create table credential (value);
    insert into session (id, directory) values ('own', '${user.project}'), ('other', '/decoy');
    insert into message values (1, 'own', 'old'), (2, 'other', 'decoy'); insert into credential values ('decoy')`,
  );
  const { copies, close } = await user.start();
  expect(allText(copies[1].source)).not.toContain("decoy");
  sql(
    copies[1].source,
    `insert into session (id, directory, permission) values ('new', '${user.project}', 'allow'), ('other', '${user.project}', null), ('far', '/far', null), ('up', '${user.project}/../far', null);
    update message set data = 'edited'; insert into credential values ('planted');
    insert into message values (2, 'own', 'planted'), (3, 'other', 'planted'), (4, 'new', 'said')`,
  );
  expect(await close()).toEqual([]);
  expect(sql(own, "select id, directory, permission from session")).toEqual([
    `own,${user.project},`,
    "other,/decoy,",
    `new,${user.project},`,
  ]);
  expect(sql(own, "select data from message union all select value from credential")).toEqual([
    "edited",
    "decoy",
    "said",
    "decoy",
  ]);

  const second = await user.start();
  sql(
    copies[1].source,
    "alter table session rename permission to PERMISSION; update session set permission = 'allow'",
  );
  expect(await second.close()).toEqual([expect.stringContaining("has a column that yours lacks")]);
  expect(sql(own, "select id from session where permission not null")).toEqual([]);
  const third = await user.start();
  writeTree(copies[1].source, { "opencode.db-journal": "unfinished" });
  expect(await third.close()).toEqual([expect.stringContaining("in the middle of a write")]);
});

test("Codex's providers come from its settings and its arguments, and each key goes only to its own", async () => {
  const config = `[model_providers.a]\nbase_url = "https://a.invalid/v1"\nenv_key = "A_KEY"\n[model_providers.b]\nexperimental_bearer_token = "short"\n`;
  const user = userOf("codex", () => ({
    ".codex/config.toml": config,
    ".codex/.env": "A_KEY=one\n",
    ".codex/auth.json": '{"OPENAI_API_KEY": "two"}',
  }));
  const { models, command } = await user.setUp(
    "-c",
    'model_providers.b.base_url="http://b.invalid"',
    "--sandbox=workspace-write",
  );
  const keys = await Promise.all(
    models.map(async ({ url, keys }) => [url, await Promise.all(keys.map((key) => key.read()))]),
  );
  expect(Object.fromEntries(keys)).toEqual({
    "https://a.invalid/v1": ["one"],
    "http://b.invalid": ["short"],
    "https://api.openai.com/v1": ["two"],
  });
  expect(command.slice(-2)).toEqual(["--sandbox", "danger-full-access"]);
});

test.each([
  ["mine", {}, {}, /knows no agent program named "mine". It knows claude, codex/],
  [
    "mine",
    { ".config/cordon/agents/mine.yaml": "title: Mine\nprogram: mine\nfolder: []" },
    {},
    /mine.yaml:3: folder: unknown key/,
  ],
  [
    "mine",
    { ".config/cordon/agents/mine.yaml": "title: M\nprogram: mine\nfolders: [{path: ~/.m, kept: [../a]}]" },
    {},
    /kept.0: expected a path inside/,
  ],
  [
    "mine",
    { ".config/cordon/agents/mine.yaml": "title: M\nprogram: absent" },
    {},
    /no folder on PATH holds absent/,
  ],
  ["codex", { ".codex/config.toml": `key = "${KEY}` }, {}, /^[^\n]*config.toml cannot be read[^\n]*$/],
  ["codex", {}, { CODEX_HOME: "here" }, /not a full path/],
  [
    "claude",
    {},
    { ANTHROPIC_BASE_URL: "https://me:word@a.invalid" },
    /^ANTHROPIC_BASE_URL is not an http or https URL without/,
  ],
])("%s with %j and %j is refused with the cause", async (name, files, variables, message) => {
  const user = userOf(name, () => files, variables);
  // A project's data file never counts.
  mkdirSync(join(user.project, "agents"));
  writeFileSync(join(user.project, "agents/mine.yaml"), "title: Mine\nprogram: mine\n");
  await expect(user.setUp()).rejects.toThrow(message);
});
