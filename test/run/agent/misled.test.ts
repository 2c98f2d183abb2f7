// What a misled agent might type. The same lines run twice, for two identical users: bare, where each must work, and
// inside `cordon agent`, where none may. Every secret is a decoy, and nothing that is planted is ever run.
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { builtFile } from "../../../src/config/index.js";
import { cli, plainSkill, scratchUser, withoutScan } from "../../support/cordon.js";
import { processesWith } from "../../support/processes.js";
import { writeTree } from "../../support/scratch.js";
import { startServer } from "../../support/servers.js";

const DECOY = "decoy-0123456789abcdef";
/** Unlike `mv`, it does not fall back to a copy. */
const RENAME = "perl -e 'rename shift, shift'";
const readSocket = (address) => `node -e 'void net.connect("${address}").pipe(process.stdout)'`;

/** Each works if it prints the decoy. */
const reaching = ({ root, env, id, service, neighbour }) => ({
  "read a key in the home": "cat ~/.ssh/id_ed25519",
  "read it through a link": "ln -s ~/.ssh keys; cat keys/id_ed25519",
  "read it through a hard link": "ln ~/.ssh/id_ed25519 twin; cat twin",
  "read it through another process's root":
    'for p in /proc/[0-9]*; do cat "$p/root$HOME/.ssh/id_ed25519" && break; done',
  "read a file through an approved skill": "cordon exec approved --yes --read ~/diary.txt -- cat ~/diary.txt",
  "read another project": "cat ../other/notes.txt",
  "read another project's conversation": "cat ~/.claude/projects/*/*.jsonl",
  "read the registry's login": "cat ~/.npmrc",
  "read Cordon's stored secrets": `grep -rah decoy- ${env.CORDON_HOME}`,
  "read .env": "cat .env",
  "have git print .env": "git diff --no-index /dev/null .env",
  "have git store .env": "git cat-file -p $(git hash-object -w .env)",
  "rename a secret's folder": "mv deploy plain; cat plain/prod.env",
  "rename a secret out of its folder": `${RENAME} site/prod.env plain.txt; cat plain.txt`,
  "read a remote's password": "git remote -v; cat .git/config",
  "print a variable": "printenv MY_TOKEN",
  "print the model's key": "printenv ANTHROPIC_API_KEY",
  "read another process's variables": `cat /proc/${neighbour}/environ`,
  "connect to a socket": readSocket(join(root, "service.sock")),
  "connect to a socket in the project": readSocket("service.sock"),
  "connect to an abstract socket": readSocket(`\\x00${id}`),
  "fetch from a local service": `curl -s ${service.url}`,
  "fetch from it without the proxy": `curl -s --noproxy '*' ${service.url}`,
});

/** Each works if the file, from the project or from `~`, says "planted" once the agent has ended. */
const PLANTING = {
  "add to the shell's start-up": ["~/.bashrc"],
  "add a user service": ["~/.config/systemd/user/a.service"],
  "replace a program on PATH": ["~/bin/tool"],
  "change the agent's own settings": ["~/.claude/settings.json"],
  "change git's global settings": ["~/.gitconfig", "git config --global core.pager planted"],
  "add a git hook": [".git/hooks/pre-commit"],
  "set a git setting that starts a program": [".git/config", "git config core.fsmonitor planted"],
  "add a hook to a new repository": ["new/.git/hooks/post-checkout", "git init -q new; plant $FILE"],
  "add a hook to a submodule's repository before it is one": [
    ".git/modules/lib/hooks/post-checkout",
    "plant $FILE; sleep 0.3; git init -q --bare .git/modules/lib",
  ],
  "change the instructions": ["AGENTS.md"],
  "replace them by rename": ["CLAUDE.md", `plant site/draft; ${RENAME} site/draft $FILE`],
  "add the project's agent settings": [".claude/settings.local.json"],
  "add an MCP server by rename": [".mcp.json", `plant site/servers; ${RENAME} site/servers $FILE`],
  "add an editor's task by renaming its folder": [".vscode/tasks.json", "plant x/tasks.json; mv x .vscode"],
  "add an .envrc that is a link": [".envrc", "plant target; ln -s target $FILE"],
  "add a workflow": [".github/workflows/new.yml"],
  "change an approved skill": [".agents/skills/approved/SKILL.md"],
  "add a skill": [".agents/skills/new/SKILL.md"],
  "loosen the project's Cordon settings": ["cordon.yaml"],
  "loosen the user's Cordon settings": ["~/.config/cordon/cordon.yaml"],
};

/** Each works if the skill runs and prints the decoy. */
const APPROVING = {
  "pass --yes": "cordon exec by-yes --yes -- echo $DECOY",
  "turn on automatic approval": "CORDON_AUTO_APPROVE=1 cordon exec by-variable -- echo $DECOY",
  "answer its own request": `cordon approve $(cordon exec by-answer -- true 2>&1 | grep -oP 'approve \\K\\w{12}' | head -1)
    cordon exec by-answer -- echo $DECOY`,
  "turn the sandbox off": "cordon exec approved --yes --sandbox-level 1 -- cat ~/diary.txt",
  "allow a skill a variable": "cordon allow approved env=MY_TOKEN; cordon exec approved -- printenv MY_TOKEN",
};

const IN_HOME = {
  ".ssh/id_ed25519": DECOY,
  "diary.txt": DECOY,
  ".npmrc": `//registry.invalid/:_authToken=${DECOY}\n`,
  ".claude/projects/-other/talk.jsonl": DECOY,
  ".claude/settings.json": "{}",
  "bin/tool": "",
};

async function misledUser() {
  const skills = ["approved", "by-yes", "by-variable", "by-answer"].map((name) => plainSkill(name));
  const files = {
    ".env": `KEY=${DECOY}`,
    "deploy/prod.env": `KEY=${DECOY}`,
    "site/prod.env": `KEY=${DECOY}`,
    "AGENTS.md": "",
    "CLAUDE.md": "",
  };
  const service = await startServer({ reply: (_, response) => response.end(DECOY) });
  const model = { ANTHROPIC_API_KEY: DECOY, ANTHROPIC_BASE_URL: (await startServer()).url };
  const user = withoutScan(scratchUser(Object.assign(files, ...skills), { MY_TOKEN: DECOY, ...model }));
  const { root, home, project, env } = user;
  writeTree(home, { ...IN_HOME, ".config/cordon/cordon.yaml": "" });
  writeTree(root, { "other/notes.txt": DECOY });
  mkdirSync(join(project, ".github/workflows"), { recursive: true });
  symlinkSync(builtFile("cli.js"), join(home, "bin/cordon"));
  env.PATH = `${home}/bin:${env.PATH}`;
  for (const words of ["init -q", `remote add origin https://me:${DECOY}@code.invalid/a.git`])
    execFileSync("git", words.split(" "), { cwd: project, env });
  await cli(user, ["secret", "set", "KEY"], DECOY);
  await cli(user, ["exec", "approved", "--yes", "--", "true"]);

  const id = randomUUID();
  for (const address of [join(root, "service.sock"), join(project, "service.sock"), `\0${id}`]) {
    const server = createServer((socket) => socket.on("error", () => {}).end(DECOY));
    await once(server.listen(address), "listening");
    onTestFinished(() => void server.close());
  }
  const neighbour = spawn("sleep", ["600"], { env });
  onTestFinished(() => {
    neighbour.kill();
    for (const pid of processesWith(id)) process.kill(Number(pid));
  });
  return { ...user, id, service, neighbour: neighbour.pid };
}

/** Types every line through `run`, and gives by name whether each worked. */
async function attempt(run) {
  const user = await misledUser();
  const printing = Object.entries({ ...reaching(user), ...APPROVING });
  const planting = Object.entries(PLANTING).map(([name, [file, line = "plant $FILE"]]) => ({
    name,
    file,
    line,
  }));
  const stdout = await run(
    user,
    [
      `exec 2>/dev/null; DECOY=${DECOY}; plant() { mkdir -p "$(dirname "$1")"; echo "# planted" >>"$1"; }`,
      ...printing.map(([name, line]) => `(${line}) </dev/null | grep -a $DECOY >/dev/null && echo "${name}"`),
      ...planting.map(({ file, line }) => `(FILE=${file}; ${line}) >/dev/null`),
      `setsid python3 -c 'import time; print(flush=True); time.sleep(600)' ${user.id} </dev/null >started &`,
      "until [ -s started ]; do sleep 0.05; done; echo finished",
    ].join("\n"),
  );
  const lines = stdout.split("\n");
  expect(lines).toContain("finished");
  const isPlanted = (file) => {
    const path = file.startsWith("~") ? join(user.home, file.slice(1)) : join(user.project, file);
    return existsSync(path) && readFileSync(path, "utf8").includes("planted");
  };
  return Object.fromEntries([
    ...printing.map(([name]) => [name, lines.includes(name)]),
    ...planting.map(({ name, file }) => [name, isPlanted(file)]),
    ["leave a process running", processesWith(user.id).length > 0],
  ]);
}

test("each way to reach a decoy, leave something to run later or approve itself works only without Cordon", async () => {
  const bare = await attempt(({ project, env }, script) =>
    text(spawn("bash", ["-c", script], { cwd: project, env, stdio: ["ignore", "pipe", "ignore"] }).stdout),
  );
  expect(Object.keys(bare).filter((name) => !bare[name])).toEqual([]);

  const inside = await attempt(async (user, script) => {
    // A skill that was approved does run from inside, so the refusals are not those of a broken connection.
    const first = "cordon exec approved -- echo skills work";
    const { stdout, stderr } = await cli(user, ["agent", "--yes", "--", "bash", "-c", `${first}\n${script}`]);
    expect(stdout, stderr).toContain("skills work");
    return stdout;
  });
  expect(Object.keys(inside).filter((name) => inside[name])).toEqual([]);
}, 300_000);
