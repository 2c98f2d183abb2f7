// Cordon told that it is on Windows, over this machine's own files.
import { once } from "node:events";
import { chmodSync, existsSync, readdirSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runInstaller } from "../../src/dependencies/installer.js";
import { textFiles } from "../../src/evolution/examples.js";
import { EXAMPLES, skillFiles, under } from "../evolution/support.js";
import { archive, skillMd } from "../supply/sources.js";
import { newUser, YES } from "../supply/user.js";
import { cli, plainSkill, scratchUser, startCli } from "../support/cordon.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { says, startModel } from "../swarm/providers.js";

function moveToWindows() {
  const real = Object.getOwnPropertyDescriptor(process, "platform");
  Object.defineProperty(process, "platform", { value: "win32" });
  onTestFinished(() => void Object.defineProperty(process, "platform", real));
}

/** SQLite's binding is chosen by platform, so it is loaded first. The sandbox's calls into libc must never be. */
const AS_WINDOWS = `require(${JSON.stringify(createRequire(import.meta.url).resolve("@photostructure/sqlite"))});
Object.defineProperty(process, "platform", { value: "win32" });
for (const name of ["getuid", "geteuid", "getgid", "getegid"]) delete process[name];
process.on("exit", () => { if (Object.keys(require.cache).some((file) => file.includes("koffi"))) process.exitCode = 99; });`;

function windowsUser(files) {
  const preload = join(scratchFolder({ "windows.cjs": AS_WINDOWS }), "windows.cjs");
  return scratchUser(files, { NODE_OPTIONS: `--require ${JSON.stringify(preload)}` });
}

test("scanning, installing and coordination need no user ids and no libc", async () => {
  const user = windowsUser({ "one/SKILL.md": skillMd("one"), "one/scripts/main.py": "print(1)\n" });
  for (const line of [
    "scan one",
    "add ./one --yes",
    "verify",
    "remove one",
    "blackboard write k 1",
    "export data",
  ]) {
    const { code, stderr } = await cli(user, line.split(" "));
    expect(code, `${line}: ${stderr}`).toBe(0);
  }
});

test("nor do a swarm of models, a proposal with nothing to try, and the console", async () => {
  const { model } = await startModel(() => says("Done"));
  const plan = JSON.stringify({ goal: "Test", model, agents: [{ name: "a" }] });
  const user = windowsUser({ "plan.yaml": plan, ...under("draft", skillFiles()) });
  for (const line of ["swarm run plan.yaml --yes", "evolve propose draft", "audit verify"]) {
    const { code, stderr } = await cli(user, line.split(" "));
    expect(code, `${line}: ${stderr}`).toBe(0);
  }
  const child = startCli(user, ["console", "--json"]);
  const [printed] = await once(child.stdout, "data");
  expect((await fetch(JSON.parse(printed).url)).status).toBe(200);
  child.kill("SIGINT");
  expect(await once(child, "close")).toEqual([0, null]);
});

test("a proposal's examples are not run, and so it is not applied", async () => {
  const user = windowsUser(under("draft", skillFiles({ examples: EXAMPLES })));
  const { json } = await cli(user, ["evolve", "propose", "draft", "--json"]);
  expect([json.error.fix, readdirSync(user.project)]).toEqual([expect.stringContaining("WSL2"), ["draft"]]);
});

test("a proposal cannot name a device or a hidden stream", () => {
  moveToWindows();
  const names = ["data/in.csv", "nul", "SKILL.md:stream", "GIT~1/config"];
  expect(names.filter((name) => textFiles.safeParse({ [name]: "" }).success)).toEqual(["data/in.csv"]);
});

test("running is refused at every level with a pointer to WSL2, before anyone is asked", async () => {
  const user = windowsUser(plainSkill("one", { "scripts/main.py": "open('ran', 'w')\n" }));
  for (const line of [
    "run one --json",
    "exec --json --yes --sandbox-level 1 -- touch ran",
    "doctor --json",
  ]) {
    const { json, code } = await cli(user, line.split(" "));
    expect([code, json.error]).toMatchObject([
      line.startsWith("doctor") ? 1 : 2,
      { code: "SANDBOX_UNAVAILABLE", fix: expect.stringContaining("WSL2") },
    ]);
  }
  expect(readdirSync(user.project)).toEqual([".agents"]);
});

test("a name that Windows cannot hold, or a link, stops only the skill that has it", async () => {
  const user = await newUser();
  const names = ["aux.py", "COM1", "nul .txt", "a:stream", "a\\b", "dot.", "space ", "what?", "GIT~1/config"];
  const manifests = ["fine", "linked", ...names.keys()].map((name) => ({
    name: `${name}/SKILL.md`,
    text: skillMd(name),
  }));
  const file = archive("all.tar", [
    ...manifests,
    ...names.map((name, index) => ({ name: `${index}/${name}` })),
    { name: "fine/auxiliary.console.py" },
    { name: "linked/alias", link: "SKILL.md" },
    { name: "device/SKILL.md", text: skillMd("prn") },
  ]);
  const folder = scratchFolder({ "SKILL.md": skillMd("local") });
  symlinkSync("SKILL.md", join(folder, "alias"));
  moveToWindows();
  const add = (name) => user.cordon.add(file, { ...YES, skills: [name] });
  for (const [index, name] of names.entries())
    await expect(add(String(index))).rejects.toThrow(`named ${JSON.stringify(name.split("/")[0])}`);
  await expect(add("prn")).rejects.toThrow('named "prn"');
  await expect(add("linked")).rejects.toThrow("alias is a link");
  await expect(user.cordon.add(folder, YES)).rejects.toThrow("alias is a link");
  await add("fine");
  expect(readdirSync(user.skills)).toEqual(["fine"]);
});

test("executable bits in a lock are neither missed nor stripped", async () => {
  const user = await newUser({ "one/SKILL.md": skillMd("one"), "one/run.sh": "echo 1\n" });
  chmodSync(join(user.project, "one/run.sh"), 0o755);
  await user.cordon.add("./one", YES);
  for (const folder of [user.project, user.skills]) chmodSync(join(folder, "one/run.sh"), 0o644);
  moveToWindows();
  expect((await user.cordon.install()).unchanged).toEqual(["one"]);
  writeTree(user.project, { "one/notes.md": "New." });
  await user.cordon.update(YES);
  expect([user.lock().one.executable, existsSync(join(user.skills, "one/notes.md"))]).toEqual([
    ["run.sh"],
    true,
  ]);
});

test("npm is started without its batch file, and Python as python.exe", async () => {
  const folder = scratchFolder({
    "npm.cmd": "",
    "node_modules/npm/bin/npm-cli.js": "console.log(process.argv[2])",
    "python.exe": '#!/bin/sh\necho "$1"',
  });
  for (const name of ["npm.cmd", "python.exe"]) chmodSync(join(folder, name), 0o755);
  moveToWindows();
  const host = { folder, env: { Path: folder }, project: scratchFolder() };
  for (const program of ["npm", "python3"])
    expect((await runInstaller(host, { program, args: ["a&b"], cwd: folder })).stdout).toBe("a&b\n");
});
