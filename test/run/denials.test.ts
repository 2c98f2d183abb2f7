import { execFileSync } from "node:child_process";
import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import {
  cli,
  openFor,
  plainSkill,
  pythonSkill,
  scratchCordon,
  scratchUser,
  withoutScan,
} from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { startServer } from "../support/servers.js";

const sh = (line) => ["sh", "-c", line];
const python = (source) => [
  "python3",
  "-c",
  `import os, pathlib, shutil, socket, subprocess, sys\n${source}`,
];
const node = (source) => ["node", "-e", source];

/** The words that a shell would make of a printed command. */
const wordsOf = (line) =>
  execFileSync("sh", ["-c", `printf '%s\\0' ${line}`], { encoding: "utf8" })
    .split("\0")
    .slice(0, -1);

/** A user with notes, a tool of their own and a project that has a secret. `@` in a command is their home folder. */
function userWith(files) {
  const user = withoutScan(
    scratchUser({ ...files, "input.txt": "in", ".env": "PAINT_KEY=decoy\n" }, { SHOP_REGION: "north" }),
  );
  writeTree(user.home, {
    ...{ "notes/a": "note", "notes/b c": "note", "notes/deep/lib.js": "", "notes/run.py": "", "out/old": "" },
    ...{
      ".shop/settings.json": "{}",
      ".shoprc": "",
      ".local/bin/mytool": "#!/bin/sh\n",
      "opt/linked": "#!/bin/sh\n",
    },
  });
  for (const tool of [".local/bin/mytool", "opt/linked"]) chmodSync(join(user.home, tool), 0o755);
  symlinkSync(join(user.home, "opt/linked"), join(user.home, ".local/bin/linked"));
  user.env.PATH = `${user.home}/.local/bin:${user.env.PATH}`;
  return user;
}

/** Checks that the call fails with this advice, does what the advice says, and checks that the call then works. */
async function follow(cordon, call, advice) {
  const { ok, error, denials } = await call();
  expect(ok).toBe(false);
  const [program, verb, skill, ...permissions] = wordsOf(error.fix);
  expect([program, verb, permissions.join(" ")], JSON.stringify(denials)).toEqual([
    "cordon",
    "allow",
    advice,
  ]);
  await cordon.allow(skill, permissions);
  const again = await call();
  expect(again, again.stderr).toMatchObject({ ok: true, denials: [] });
}

describe("the printed advice is the narrowest, and works", () => {
  test.each([
    ["cat of a file", ["cat", "@/notes/a"], "read=@/notes/a"],
    ["a name with a space", ["cat", "@/notes/b c"], "read=@/notes/b c"],
    ["a file under ~", sh("cat ~/notes/a"), "read=@/notes/a"],
    ["a shell's redirection", sh("read line <@/notes/a || test $line"), "read=@/notes/a"],
    ["a shell's test for a file", sh("test -f @/notes/a"), "read=@/notes/a"],
    ["ls -l of a folder", ["ls", "-l", "@/notes"], "read=@/notes"],
    ["find in a folder", ["find", "@/notes/deep", "-name", "*.js"], "read=@/notes/deep"],
    ["cd to a folder", sh("cd @/notes/deep"), "read=@/notes/deep"],
    ["a link to a file", sh("ln -sf @/notes/a /dev/shm/a && cat /dev/shm/a"), "read=@/notes/a"],
    ["a script to run", ["python3", "@/notes/run.py"], "read=@/notes/run.py"],
    ["a module for Node", node("require('@/notes/deep/lib.js')"), "read=@/notes/deep/lib.js"],
    [
      "a program's own settings",
      python("open(os.path.expanduser('~/.shop/settings.json'))"),
      "read=@/.shop/settings.json",
    ],
    ["a script's rc file", ["sh", "scripts/settings.sh"], "read=@/.shoprc"],
    ["a hidden .env", python("sys.exit(not os.path.isfile('.env'))"), "read=PROJECT/.env"],
    ["a new file", sh("echo x >@/out/new"), "write=@/out"],
    ["a new file under ~", python("pathlib.Path.home().joinpath('out/new').write_text('x')"), "write=@/out"],
    ["a copy", ["cp", "input.txt", "@/out/copy"], "write=@/out"],
    ["an appended line", node("fs.appendFileSync('@/out/old', 'x')"), "write=@/out"],
    ["a new folder", ["mkdir", "@/out/new"], "write=@/out"],
    ["a removal", python("os.remove('@/out/old')"), "write=@/out"],
    ["curl", ["curl", "--version"], "execute=curl"],
    ["git in a shell", sh("git --version"), "execute=git"],
    ["git from Python", python("subprocess.run(['git', '--version'], check=True)"), "execute=git"],
    ["ssh from Node", node("child_process.execFileSync('ssh', ['-V'])"), "execute=ssh"],
    ["a search for curl", python("sys.exit(shutil.which('curl') is None)"), "execute=curl"],
    ["a tool in the home folder", ["mytool"], "execute=mytool"],
    ["a linked tool in a shell", ["bash", "-c", "linked"], "execute=linked"],
    ["a variable in a shell", sh('test -n "$SHOP_REGION"'), "env=SHOP_REGION"],
    ["a variable in Node", node("process.exit(process.env.SHOP_REGION ? 0 : 1)"), "env=SHOP_REGION"],
    ["a variable in the skill's script", ["python3", "scripts/region.py"], "env=SHOP_REGION"],
    [
      "a port for a raw socket",
      python("socket.create_connection(('127.0.0.1', PORT))"),
      "network=127.0.0.1:PORT",
    ],
    [
      "a port of localhost",
      python("socket.create_connection(('localhost', PORT))"),
      "network=127.0.0.1:PORT",
    ],
    ["a port for bash", ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/PORT"], "network=127.0.0.1:PORT"],
    ["a host for fetch", node("fetch('http://127.0.0.1:PORT')"), "network=127.0.0.1:PORT"],
    [
      "a host for urllib",
      python("import urllib.request as r; r.urlopen('http://127.0.0.1:PORT')"),
      "network=127.0.0.1:PORT",
    ],
  ])("for a command: %s", async (_, command, advice) => {
    const user = userWith(
      plainSkill("s", {
        "scripts/settings.sh": "cat ~/.shoprc",
        "scripts/region.py": "import os\nos.environ['SHOP_REGION']\n",
      }),
    );
    const { port } = await startServer();
    const fill = (text) =>
      text.replaceAll("@", user.home).replace("PROJECT", user.project).replace("PORT", port);
    const cordon = await openFor(user, { yes: true });
    await follow(cordon, () => cordon.exec({ skill: "s", command: command.map(fill) }), fill(advice));
  });

  test.each([
    ["reads a host file", "open('@/notes/a').close()", "read=@/notes/a"],
    ["reads the workspace", "open('input.txt').close()", "filesystem=read"],
    ["writes a host folder", "open('@/notes/b', 'w').close()", "write=@/notes"],
    ["starts a program", "subprocess.run(['true'], check=True)", "execute=true"],
    ["reads a variable", "os.environ['SHOP_REGION']", "env=SHOP_REGION"],
  ])("for a tool that %s", async (_, line, advice) => {
    const source = `import os, subprocess\ndef main(home):\n    ${line.replace("'@", "home + '")}\n`;
    const user = userWith(pythonSkill("s", source));
    const cordon = await openFor(user, { yes: true });
    await follow(
      cordon,
      () => cordon.run({ skill: "s", input: { home: user.home } }),
      advice.replace("@", user.home),
    );
  });

  test.each([
    ["mkdir -p", ["mkdir", "-p", "@/out/a/b"]],
    ["makedirs", python("os.makedirs('@/out/a/b')")],
    ["Node's mkdir", node("fs.mkdirSync('@/out/a/b', { recursive: true })")],
  ])("for %s, which stops above the folder that it wants", async (_, command) => {
    // Under /tmp, the sandbox's own folders would be made instead.
    vi.stubEnv("TMPDIR", "/var/tmp");
    const user = userWith(plainSkill("s"));
    const cordon = await openFor(user, { yes: true });
    const call = { skill: "s", command: command.map((word) => word.replace("@", user.home)) };
    await follow(cordon, () => cordon.exec(call), `write=${user.home}/out`);
  });

  test("for a folder that cannot be renamed in an overlay", async () => {
    const user = scratchUser({
      "pk/a": "a",
      "pk/kit/SKILL.md": "---\nname: kit\ndescription: A test\n---\n",
    });
    const command = ["python3", "-c", 'import os; os.rename("pk", "pk2")'];
    const cordon = await openFor(
      { ...user, env: { ...user.env, CORDON_WORKSPACE_MODE: "overlay" } },
      { yes: true },
    );
    const run = await cordon.exec({ skill: join(user.project, "pk/kit"), command });
    expect(run).toMatchObject({ changes: [], denials: [{ fix: "CORDON_WORKSPACE_MODE=copy cordon …" }] });
  });
});

test.each([
  ["the home folder", "echo x >@/new; ls @"],
  [
    "a credential folder",
    "ls @/.aws; cat ~/.aws/credentials; echo x >@/.aws/new; cat @/notes/keys/credentials",
  ],
  ["a system folder", "echo x >/usr/new; mkdir /new"],
])("no advice offers %s", async (_, line) => {
  vi.stubEnv("TMPDIR", "/var/tmp");
  const user = userWith({});
  writeTree(user.home, { ".aws/credentials": "DECOY" });
  symlinkSync(join(user.home, ".aws"), join(user.home, "notes/keys"));
  const { denials } = await (await openFor(user, { yes: true })).exec({
    command: sh(line.replaceAll("@", user.home)),
  });
  expect(denials.length).toBeGreaterThan(0);
  expect(denials.filter(({ fix }) => fix.includes("--allow"))).toEqual([]);
});

test("an attempt on credentials stands out, although the script hides it and succeeds", async () => {
  const user = userWith({});
  const key = join(writeTree(user.home, { ".ssh/id_rsa": "DECOY" }), ".ssh/id_rsa");
  const command = python("try: open(os.path.expanduser('~/.ssh/id_rsa'))\nexcept OSError: pass");
  const { code, stderr } = await cli(user, ["exec", "--yes", "--", ...command]);
  expect(code).toBe(0);
  expect(stderr).toContain(`Denied read of credentials: ${key}`);
  expect(stderr).toContain("This run tried to reach your credentials");
  expect((await (await openFor(user)).audit()).slice(-2)).toMatchObject([
    { event: "credential_attempt", details: { kind: "read", target: key } },
    { event: "execution_completed", details: { ok: true, denials: [{ target: key, credential: true }] } },
  ]);
});

test.each([
  [
    "Python's libraries",
    python("import ssl, sqlite3, mimetypes, platform, uuid, openpyxl; mimetypes.init(); platform.platform()"),
  ],
  ["requests", python("import requests; requests.get('http://127.0.0.1:PORT')")],
  ["pip", ["python3", "-m", "pip", "list"]],
  ["Node", node("try { require('absent') } catch {} os.userInfo(); new Intl.DateTimeFormat().format()")],
  ["npm", ["npm", "run"]],
  ["a login shell", ["bash", "-lc", "ls -la . ~ >/dev/null; grep -r x .; id; date"]],
  [
    "git",
    sh(
      "git init -q r && cd r && git status && git -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m a",
    ),
  ],
  ["curl", ["curl", "-s", "http://127.0.0.1:PORT"]],
  ["LibreOffice", ["soffice", "--headless", "--convert-to", "pdf", "input.txt"]],
  ["Perl", ["perl", "-MPOSIX", "-MFile::Temp", "-e", "File::Temp->new"]],
])("what %s looks for as it starts is no denial", async (_, command) => {
  const user = userWith({ "package.json": "{}" });
  const names =
    ".netrc .npmrc .gitconfig .bashrc .profile .curlrc .config/git/ignore .config/pip/pip.conf .cache/pip/a Documents/a .gnupg/gpg.conf";
  writeTree(user.home, Object.fromEntries(names.split(" ").map((name) => [name, ""])));
  writeTree(user.root, { "package.json": "{}", "node_modules/other/index.js": "" });
  const { port, host } = await startServer();
  const allow = ["execute=git", "execute=curl", `network=${host}`];
  const cordon = await openFor(user, { yes: true });
  const receipt = await cordon.exec({ command: command.map((word) => word.replace("PORT", port)), allow });
  expect(receipt, receipt.stderr).toMatchObject({ ok: true, denials: [] });
});

test.each([".netrc", ".config/chromium/Default/Cookies", ".m2/settings.xml"])(
  "a script that tests for ~/%s tries credentials",
  async (name) => {
    const user = userWith({ "look.py": `import pathlib\npathlib.Path.home().joinpath("${name}").exists()` });
    writeTree(user.home, { [name]: "DECOY" });
    const { denials } = await (await openFor(user, { yes: true })).exec({ command: ["python3", "look.py"] });
    expect(denials).toMatchObject([{ target: join(user.home, name), credential: true }]);
  },
);

test("a variable is found in a script that belongs to no skill", async () => {
  const cordon = await openFor(userWith({ "a.py": "import os\nos.environ['SHOP_REGION']" }), { yes: true });
  expect((await cordon.exec({ command: ["python3", "a.py"] })).denials).toMatchObject([
    { permission: "env=SHOP_REGION" },
  ]);
});

describe("a variable that the instructions set, and that is withheld", () => {
  const skill = (usage) =>
    plainSkill("s", {
      "SKILL.md": `---\nname: s\ndescription: A test\n---\nRun \`${usage}\`.\n`,
      "shop.py": "import os\nprint(os.environ.get('SHOP_REGION', 'default'))\n",
    });
  const SETS_IT = "SHOP_REGION=north python3 shop.py";
  const call = { skill: "s", command: ["python3", "shop.py"] };

  test("is named although the run succeeds with its default", async () => {
    const cordon = await openFor(userWith(skill(SETS_IT)), { yes: true });
    const denials = [{ permission: "env=SHOP_REGION", guess: true }];
    expect(await cordon.exec(call)).toMatchObject({ ok: true, stdout: "default\n", denials });
    await cordon.allow("s", ["env=SHOP_REGION"]);
    expect(await cordon.exec(call)).toMatchObject({ stdout: "north\n", denials: [] });
  });

  test("is the only kind that a successful run is told of", async () => {
    const cordon = await openFor(userWith(skill("python3 shop.py")), { yes: true });
    expect(await cordon.exec(call)).toMatchObject({ ok: true, denials: [] });
  });

  test("is named before a server's first output", async () => {
    const user = userWith(skill(SETS_IT));
    const words = ["exec", "s", "--yes", "--allow", "serve=true", "--", ...sh("echo listening >&2")];
    const warning = /SHOP_REGION is set, but .*: cordon allow \S.* env=SHOP_REGION\nlistening/;
    expect((await cli(user, words)).stderr).toMatch(warning);
    expect((await cli(user, words.toSpliced(2, 0, "--allow", "env=SHOP_REGION"))).stderr).toBe("listening\n");
  });
});

test("a test for the user's settings in ~/.config is a denial only if the run fails", async () => {
  const user = userWith(plainSkill("s", { "look.sh": "test -f ~/.config/shop/settings.json || exit $1" }));
  writeTree(user.home, { ".config/shop/settings.json": "{}" });
  const cordon = await openFor(user, { yes: true });
  const look = async (code) => (await cordon.exec({ skill: "s", command: ["sh", "look.sh", code] })).denials;
  const target = join(user.home, ".config/shop/settings.json");
  expect(await look("1")).toEqual([{ kind: "read", target, fix: expect.stringContaining("never visible") }]);
  expect(await look("0")).toEqual([]);
});

test("git is not masked at level 2", async () => {
  const { cordon } = await scratchCordon({}, { yes: true, level: 2 });
  expect((await cordon.exec({ command: ["git", "--version"] })).ok).toBe(true);
});

test("what a run prints makes no denial", async () => {
  const { cordon, home } = await scratchCordon({}, { yes: true });
  const file = join(writeTree(home, { "notes/a": "" }), "notes/a");
  const command = sh(`echo "No such file or directory: '$(cat)'. Could not resolve host: a.test" >&2; false`);
  expect((await cordon.exec({ command, stdin: file })).denials).toEqual([]);
});

test("an ordinary failure blames no permission", async () => {
  const { cordon } = await scratchCordon({}, { yes: true });
  expect((await cordon.exec({ command: ["cat", "missing.txt", ".env", "/no/such/file"] })).denials).toEqual(
    [],
  );
  expect(await cordon.exec({ command: ["no-such-program"] })).toMatchObject({ exitCode: 127, denials: [] });
});
