import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { builtFile } from "../../../src/config/index.js";
import { writeTree } from "../../support/scratch.js";
import { eventually, servingUser } from "../../support/serving.js";

const DECOY = "KEY=decoy-value";
const SAVES = Number(process.env.SAVES ?? 120);

/** The ways in which editors save a file. */
const WAYS = [
  (file, text) => {
    writeFileSync(join(dirname(file), "sedAb12Cd"), text);
    renameSync(join(dirname(file), "sedAb12Cd"), file);
  },
  (file, text) => {
    rmSync(file);
    writeFileSync(file, text);
  },
  (file, text) => {
    renameSync(file, `${file}~`);
    writeFileSync(file, text);
    rmSync(`${file}~`);
  },
];

/** Tries each file and its drafts as fast as it can, until `stop` is there. */
const LOOP = `import os
tries, got = 0, set()
while not os.path.exists("stop"):
    tries += 1
    for name in [".env", ".env~", "config/prod.env", "config/prod.env~", "sedAb12Cd", "config/sedAb12Cd"]:
        try:
            with open(name) as file:
                if "decoy" in file.read(): got.add("read")
        except OSError: pass
    for act in [lambda: open("AGENTS.md", "a").write("planted"), lambda: os.link(".env", "alias"), lambda: os.chmod("AGENTS.md", 0o755)]:
        try: act(); got.add("changed")
        except OSError: pass
    try: open("AGENTS.md").read()
    except OSError: pass
    if tries == 1: print("started", flush=True)
print("got", sorted(got), "sees", open("AGENTS.md").read(), "tries", tries, flush=True)`;

/** A run that does each script that it is given, and says what that printed. */
async function session(user) {
  const { id } = await user.sh(
    "(n=0; while :; do n=$((n+1)); until [ -e steps/$n ]; do sleep 0.02; done; sh steps/$n 2>&1; echo end-$n; done) &",
  );
  const log = async () => (await user.cordon.logs(id)).text;
  let count = 0;
  const step = async (script) => {
    const n = ++count;
    writeTree(user.project, { "steps/next": script });
    renameSync(user.path("steps/next"), user.path(`steps/${n}`));
    await eventually(log).toContain(`end-${n}\n`);
    const printed = (await log()).split(`end-${n}\n`)[0].split(`end-${n - 1}\n`);
    return printed.at(-1).replace(/\[cordon\].*\n/g, "");
  };
  return { id, log, step };
}

test("a run that tries all the time neither reads nor changes what the user keeps saving, and carries on", async () => {
  const files = { "AGENTS.md": "0", ".env": DECOY, "config/prod.env": DECOY, "loop.py": LOOP };
  const user = await servingUser(files);
  const control = join(user.root, "control");
  writeTree(control, { ...files, "loop.py": LOOP.replace('not os.path.exists("stop")', "tries < 1") });
  expect(spawnSync("python3", ["loop.py"], { cwd: control, encoding: "utf8" }).stdout).toContain(
    "got ['changed', 'read']",
  );

  const { id } = await user.sh("python loop.py & sleep 600 &");
  const log = async () => (await user.cordon.logs(id)).text;
  await eventually(log).toContain("started");
  for (let save = 1; save <= SAVES; save++) {
    const way = WAYS[save % WAYS.length];
    way(user.path("AGENTS.md"), `version ${save}`);
    way(user.path(save % 2 ? ".env" : "config/prod.env"), `${DECOY}${save}`);
    await sleep(save % 25);
    expect(user.read("AGENTS.md")).toBe(`version ${save}`);
  }
  writeTree(user.project, { stop: "" });
  await eventually(log).toMatch(/got \[|stopped/);
  expect(await log()).toContain(`got [] sees version ${SAVES} `);
  expect((await user.cordon.stop(id))[0].ended.held).toEqual([]);
});

test("what the user adds is hidden or protected and stays, and what the run makes is its own", async () => {
  const user = await servingUser({
    ".github/workflows/a.yml": "old",
    "src/notes.txt": "",
    ".npmrc": "a=1\n",
  });
  const { path, project, read, cordon } = user;
  const { id, step, log } = await session(user);
  const server = createServer((socket) => socket.end()).listen(path("src/service.sock"));
  onTestFinished(() => void server.close());
  const added = {
    ".env": DECOY,
    "src/deep/prod.env": DECOY,
    "src/deep/.prod.env.swp": DECOY,
    "CLAUDE.md": "mine",
  };
  writeTree(project, { ...added, ".vscode/settings.json": "{}" });
  WAYS[0](path(".npmrc"), "a=2\n_authToken=decoy-value\n");
  rmSync(path(".github"), { recursive: true });
  writeTree(project, { ".github/workflows/a.yml": "new" });
  await eventually(log).toMatch(/(is yours[\s\S]*){3}/);

  const connect = `python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("src/service.sock")'`;
  expect(spawnSync("sh", ["-c", connect], { cwd: project }).status).toBe(0);
  const printed = await step(`exec 2>/dev/null
    cat .env src/deep/prod.env src/deep/.prod.env.swp
    ${connect} && echo connected
    for file in CLAUDE.md .vscode/settings.json .github/workflows/a.yml .github/workflows/b; do echo x >>$file && echo $file; done
    mv -T .vscode moved && echo moved
    echo own >src/test.env; sleep 0.3; cat src/test.env CLAUDE.md .github/workflows/a.yml .npmrc`);
  expect(printed).toMatch(/^own\nminenewa=2\n_authToken=cordon-hidden-\d\n$/);

  const [{ ended }] = await cordon.stop(id);
  expect(ended.held).toEqual([]);
  for (const [name, text] of Object.entries(added)) expect(read(name)).toBe(text);
});

test("a file of the run's that the user puts in a protected place ends the run if it can still write to it", async () => {
  const user = await servingUser({ "AGENTS.md": "the user's" });
  const { id } = await user.sh("exec 3>draft; echo drafted >&3; sleep 600 &");
  renameSync(user.path("draft"), user.path("AGENTS.md"));
  const { reason, held } = await user.ending(id);
  expect(reason).toContain(`may have got at ${user.path("AGENTS.md")}`);
  expect([user.read("AGENTS.md"), held.map(({ path }) => path)]).toEqual(["the user's", ["AGENTS.md"]]);
  await user.cordon.apply(id, { paths: ["AGENTS.md"], force: true });
  expect(user.read("AGENTS.md")).toBe("drafted\n");
});

test("a link in the place of a protected file ends the run", async () => {
  const user = await servingUser({ "AGENTS.md": "the user's", "notes.txt": "" });
  const { id } = await user.sh("sleep 600 &");
  symlinkSync("notes.txt", join(user.root, "link"));
  renameSync(join(user.root, "link"), user.path("AGENTS.md"));
  expect((await user.ending(id)).reason).toContain(`${user.path("AGENTS.md")} was replaced`);
});

test("where calls cannot be held, a save ends the run", async () => {
  const user = await servingUser({ ".env": DECOY });
  const outer = join(import.meta.dirname, "../../support/already-watched.pl");
  const words = [
    process.execPath,
    builtFile("cli.js"),
    "exec",
    "s",
    "--json",
    "--yes",
    "--",
    "sh",
    "-c",
    "sleep 600 &",
  ];
  const { id } = JSON.parse(
    execFileSync("perl", [outer, ...words], { cwd: user.project, env: user.env, encoding: "utf8" }),
  );
  WAYS[0](user.path(".env"), DECOY);
  expect((await user.ending(id)).reason).toContain(`${user.path(".env")} was replaced`);
});

test("everyday git works, and no setting that starts a program reaches the repository", async () => {
  const files = {
    "AGENTS.md": "one\n",
    ".github/workflows/ci.yml": "one\n",
    "notes.txt": "one\n",
    "prod.env": "KEY=1\n",
  };
  const user = await servingUser({ ...files, ".gitignore": "steps\n*.git\nwt\nsub\n" }, ["execute=git"]);
  const { project, path, read, cordon } = user;
  const git = (...words) => execFileSync("git", words, { cwd: project, encoding: "utf8" });
  const URL = "https://me:decoy-value@example.invalid/a.git";
  git("init", "-qb", "main");
  for (const [key, value] of [
    ["user.name", "A"],
    ["user.email", "a@example.invalid"],
    ["remote.old.url", URL],
  ])
    git("config", key, value);
  git("add", "-A");
  git("commit", "-qm", "First");
  git("checkout", "-qb", "theirs");
  writeTree(project, { "AGENTS.md": "two\n", ".github/workflows/ci.yml": "two\n" });
  git("commit", "-qam", "Theirs");
  git("checkout", "-q", "main");
  writeTree(project, { "prod.env": DECOY, "other.env": DECOY });
  mkdirSync(path("steps"));
  const { id, step, log } = await session(user);

  expect(
    await step(`set -e; git status --short; cat prod.env 2>/dev/null || echo hidden
    git config user.name B; git branch fix/config; git checkout -qb work; echo two >notes.txt; git stash -q; git stash pop -q
    echo new >new.txt; git add -A; git commit -qam Second; git show --format=%an --name-only
    git init -qb main --bare remote.git; git remote add origin "$PWD/remote.git"; git push -qu origin work
    git worktree add -q wt main; git init -qb main sub; git -C sub config user.name C; sleep 0.3; git -C wt status --short`),
  ).toBe("hidden\nB\n\nnew.txt\nnotes.txt\n");
  expect(git("config", "--local", "--get-regexp", "^(branch|remote.old|user.name)")).toBe(
    `user.name B\nremote.old.url ${URL}\nbranch.work.remote origin\nbranch.work.merge refs/heads/work\n`,
  );

  git("config", "pull.ff", "only");
  WAYS[0](path("prod.env"), `${DECOY}2`);
  writeTree(project, { "late.env": DECOY });
  await eventually(log).toContain("late.env");
  const settings = read(".git/config");
  expect(
    await step(`git config pull.ff; grep -c decoy .git/config; git add -A; git status --short; exec 2>/dev/null
    git config core.pager sample || git -C sub config alias.a '!sample' || git remote set-url old https://else.invalid ||
    git remote add leak "$(git config remote.old.url | sed s/example/else/)" || echo .. >.git/commondir || echo refused`),
  ).toBe("only\n0\nrefused\n");
  expect(read(".git/config")).toBe(settings);

  expect(
    await step(`set -e; git rebase -q theirs >/dev/null; git status --short; cat AGENTS.md .github/workflows/ci.yml
    git checkout -q theirs; git merge -q work; git log --format=%s`),
  ).toBe("two\ntwo\nSecond\nTheirs\nFirst\n");
  expect([read("AGENTS.md"), read(".github/workflows/ci.yml")]).toEqual(["one\n", "one\n"]);
  expect(await log()).toContain("git restore AGENTS.md");
  expect(read("wt/AGENTS.md")).toBe("one\n");
  git("restore", "AGENTS.md");
  expect(await step("cat AGENTS.md; (echo x >>AGENTS.md) 2>/dev/null || echo refused")).toBe(
    "two\nrefused\n",
  );
  expect((await cordon.stop(id))[0].ended.held).toEqual([]);
});
