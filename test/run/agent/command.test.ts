import { execFileSync, spawnSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { remoteHosts } from "../../../src/gate/agent-remotes.js";
import { cli, openFor, scratchUser, startCli } from "../../support/cordon.js";
import { scratchFolder, writeTree } from "../../support/scratch.js";
import { startServer } from "../../support/servers.js";
import { eventually } from "../../support/serving.js";

const sh = (script, ...flags) => ["agent", "--yes", ...flags, "--", "sh", "-c", script];

test("one approval covers an agent in a project, until it would widen or is revoked", async () => {
  const user = scratchUser();
  const git = (...words) => execFileSync("git", words, { cwd: user.project });
  git("init", "-q");
  git("remote", "add", "origin", "git@code.invalid:me/project.git");
  const run = (...words) => cli(user, ["agent", "--", "printf", "%s,", ...words]);
  const approve = async ({ stderr }) => cli(user, ["approve", /cordon approve (\w+)/.exec(stderr)?.[1]]);

  const refused = await run();
  expect(refused).toMatchObject({ code: 2, stdout: "" });
  expect((await approve(refused)).stdout).toContain("with any arguments, until: cordon revoke agent:printf");
  const words = ["--help", "--", "-y", "", "a b", "$HOME"];
  expect(await run(...words)).toMatchObject({
    code: 0,
    stdout: `${words.join(",")},`,
    stderr: "",
  });
  const elsewhere = { ...user, project: writeTree(join(user.root, "other"), {}) };
  expect((await cli(elsewhere, ["agent", "--", "printf", "x"])).code).toBe(2);

  // The agent itself could have added this one.
  git("remote", "add", "later", "https://later.invalid/x");
  const hostsOf = async (...command) =>
    (await cli(user, ["agent", "--json", "-y", "--", ...command])).json.permissions.network;
  expect([await hostsOf("printf", "x"), await hostsOf("true")]).toEqual([["code.invalid"], false]);

  const model = { ANTHROPIC_API_KEY: "made-up", ANTHROPIC_BASE_URL: "https://model.invalid" };
  const wider = await cli({ ...user, env: { ...user.env, ...model } }, ["agent", "--", "printf", "x"]);
  expect(wider.stderr).toContain("It asks to reach model.invalid");
  await cli(user, ["revoke", "agent:printf"]);
  expect((await run()).code).toBe(2);
});

test("only the public names of a project's remotes are offered", () => {
  const urls = [
    "https://me:pw@A.invalid/x",
    "ssh://git@b.invalid:22/x",
    "http://10.0.0.1/x",
    "http://localhost:1/x",
    "../x",
  ];
  const remotes = urls.map((url, index) => `[remote "r${index}"]\n\turl = ${url}\n`).join("");
  const project = scratchFolder({
    ".git/config": `${remotes}[submodule "s"]\n\turl = https://c.invalid/x\n`,
  });
  expect(remoteHosts(project)).toEqual(["a.invalid", "b.invalid"]);
});

test("a start that could not be contained is refused before any question", async () => {
  const user = scratchUser();
  const refusals = await Promise.all([
    cli({ ...user, project: user.home }, ["agent", "--write", user.home, "--", "true"]),
    cli({ ...user, env: { ...user.env, CORDON_SANDBOX_LEVEL: "1" } }, ["agent", "--", "true"]),
    cli(user, ["agent"]),
  ]);
  expect(refusals.map(({ stderr }) => stderr)).toEqual(
    ["holds your private files", "no sandbox", "no agent to run"].map((part) =>
      expect.stringContaining(part),
    ),
  );
});

test("pipes are exact and have no limit, signals arrive, and the exit code is the agent's", async () => {
  const user = scratchUser({}, { CORDON_TIMEOUT: "0.001" });
  const input = Buffer.concat(Array(24).fill(randomBytes(2 ** 20)));
  const child = startCli(user, sh("cat; echo aside >/dev/stderr; exit 42"));
  child.stdin.end(input);
  const [output, errors, [code]] = await Promise.all([
    buffer(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");
  expect([digest(output), errors, code]).toEqual([digest(input), "aside\n", 42]);

  for (const [signal, status] of [
    ["SIGINT", 5],
    ["SIGTERM", 6],
  ] as const) {
    const waiting = startCli(
      user,
      sh("trap 'exit 5' INT; trap 'exit 6' TERM; echo up; while :; do sleep 0.1; done"),
    );
    await once(waiting.stdout, "data");
    waiting.kill(signal);
    expect(await once(waiting, "close")).toEqual([status, null]);
  }
  expect(await cli(user, ["agent", "-y", "--", "absent"])).toMatchObject({
    code: 127,
    stderr: expect.stringContaining("not found"),
  });
});

test("it has the user's programs and its own lasting home, and nothing else of theirs", async () => {
  const user = scratchUser({}, { MY_TOKEN: "decoy" });
  const programs = {
    "bin/plain": "#!/bin/sh\necho plain",
    "Downloads/loose": "#!/bin/sh\necho loose",
    ".npm-global/lib/node_modules/tool/cli.js": '#!/usr/bin/env node\nconsole.log(require("./name.js"))',
    ".rbenv/shims/gem": '#!/bin/sh\nexec "$HOME/.rbenv/versions/3/bin/gem"',
    ".rbenv/versions/3/bin/gem": "#!/bin/sh\necho shimmed",
  };
  const decoys = [".ssh/id_ed25519", "Downloads/tax.txt", "notes.txt", "other/code.txt"];
  writeTree(user.home, {
    ...programs,
    ".npm-global/lib/node_modules/tool/name.js": 'module.exports = "packaged"',
    ...Object.fromEntries(decoys.map((name) => [name, "decoy"])),
  });
  for (const name of Object.keys(programs)) chmodSync(join(user.home, name), 0o755);
  symlinkSync("../.npm-global/lib/node_modules/tool/cli.js", join(user.home, "bin/tool"));
  user.env.PATH = [
    ...["bin", "Downloads", ".rbenv/shims"].map((name) => join(user.home, name)),
    user.env.PATH,
  ].join(":");
  const socket = join(user.root, "service.sock");
  const service = createServer().listen(socket);
  onTestFinished(() => void service.close());
  await openFor(user);

  const connect = `python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("${socket}")'`;
  const probes = [
    ...decoys.map((name) => `cat ~/${name}`),
    `cat ${user.env.CORDON_HOME}/cordon.db`,
    'test -n "$MY_TOKEN"',
    "touch ~/bin/plain",
    connect,
  ];
  const count = probes.map((probe) => `(${probe}) >/dev/null 2>&1 && echo reached;`).join(" ");
  const bare = spawnSync("sh", ["-c", count], { env: user.env, encoding: "utf8" });
  expect(bare.stdout).toBe("reached\n".repeat(probes.length));
  const inside = await cli(user, sh(`plain; loose; tool; gem; echo kept > ~/.history; ${count} true`));
  expect(inside.stdout).toBe("plain\nloose\npackaged\nshimmed\n");
  expect(inside.stderr).toContain("tried to reach your credentials");
  expect((await cli(user, sh("cat ~/.history"))).stdout).toBe("kept\n");
  expect(existsSync(join(user.home, ".history"))).toBe(false);
  expect((await cli(user, ["home", "agent:sh", "--clear"])).stdout).toContain(".history");
});

test("it is listed, serves, takes a host that is allowed meanwhile, stops, reports and is undone", async () => {
  const server = await startServer();
  const user = scratchUser({ "a.txt": "old" });
  const cordon = await openFor(user);
  const child = startCli(
    user,
    sh(`echo new > a.txt; echo held > AGENTS.md; curl -so /dev/null other.invalid; python3 -m http.server 0 >/dev/null 2>&1 &
      while read line; do curl -fso /dev/null ${server.url}; echo $?; done`),
  );
  const [errors, closed] = [text(child.stderr), once(child, "close")];
  const fetchInside = async () => {
    child.stdin.write("\n");
    return String((await once(child.stdout, "data"))[0]).trim();
  };
  await eventually(async () => (await cordon.ps())[0]?.ports).toHaveLength(1);
  const [{ id, ports, agent }] = await cordon.ps();
  expect([agent, await (await fetch(`${ports[0].url}/a.txt`)).text()]).toEqual(["sh", "new\n"]);

  expect(await fetchInside()).not.toBe("0");
  const advice = `cordon allow agent:sh network=${server.host}`;
  expect((await cordon.logs("agent:sh")).text).toContain("cordon allow agent:sh network=other.invalid");
  await cli(user, advice.split(" ").slice(1));
  expect(await fetchInside()).toBe("0");

  expect((await cli(user, ["stop", "agent:sh"])).stdout).toContain(`Stopped ${id}`);
  expect(await closed).toEqual([143, null]);
  for (const part of [
    `cordon undo ${id}`,
    `cordon apply ${id} AGENTS.md`,
    advice,
    "stopped with `cordon stop`",
  ])
    expect(await errors).toContain(part);
  const events = (await cordon.audit({ runId: id })).map(({ event }) => event);
  expect(events).toEqual(
    expect.arrayContaining(["execution_started", "port_published", "execution_completed"]),
  );
  await cordon.undo(id);
  expect([
    readFileSync(join(user.project, "a.txt"), "utf8"),
    existsSync(join(user.project, "AGENTS.md")),
  ]).toEqual(["old", false]);
});

test("the summary shows the work among a tool's many files, and a shell's own history raises no alarm", async () => {
  const user = scratchUser();
  const { stderr } = await cli(
    user,
    sh(`git init -q; mkdir -p web/node_modules/a .vscode; (cd web/node_modules/a; touch $(seq 30)); touch work.txt
      (cd .vscode; touch a b c d); echo true | bash --norc -i 2>/dev/null`),
  );
  expect(stderr).toMatch(/added +web\/node_modules\/ \(30 files\) +\(your tools may run this/);
  expect(stderr).toMatch(/added +\.git\/ \(\d+ files\)\n +added +work\.txt\n/);
  expect(stderr).toMatch(/\.vscode\/d +\(protected\)\nAccept a held change.*cordon apply \S+ \.vscode\/a\n/);
  expect(stderr).not.toContain("credentials");
});
