// What the hook does once Node or Cordon is no longer where `connect` found it.
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { cli } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { agent, RUN } from "./agent.js";

/** `gone` are the launcher's variables that now lead nowhere, and `onPath` the programs that PATH still has. */
async function upgraded(gone, onPath) {
  const user = agent();
  await cli(user, ["connect", "claude", "--yes"]);
  const launcher = join(user.home, ".config/cordon/bin/cordon");
  writeFileSync(
    launcher,
    readFileSync(launcher, "utf8").replace(new RegExp(`^(${gone.join("|")})=`, "gm"), "$1=/gone"),
  );
  const bin = join(user.root, "bin");
  mkdirSync(bin);
  const programs = { cat: "/bin/cat", node: process.execPath, cordon: builtFile("cli.js") };
  for (const name of ["cat", ...onPath]) symlinkSync(programs[name], join(bin, name));
  const [{ hooks }] = JSON.parse(readFileSync(join(user.home, ".claude/settings.json"), "utf8")).hooks
    .PreToolUse;
  const call = (command, PATH = bin) =>
    spawnSync("/bin/sh", ["-c", hooks[0].command], {
      ...{ cwd: user.project, env: { HOME: user.home, PATH }, encoding: "utf8" },
      input: JSON.stringify(user.payload({ command })),
    });
  return { ...user, bin, call };
}

test.each([
  [["node"], ["node"]],
  [
    ["node", "cli"],
    ["node", "cordon"],
  ],
])("with %j moved, the hook finds %j on PATH and still reroutes", async (gone, onPath) => {
  const { call } = await upgraded(gone, onPath);
  expect(call(RUN)).toMatchObject({ status: 0, stdout: expect.stringContaining("cordon-sandbox") });
  expect(call("ls")).toMatchObject({ status: 0, stdout: "" });
});

test("with Cordon gone, a skill's command is blocked with the fix, and other commands go on", async () => {
  const { call } = await upgraded(["cli"], ["node"]);
  expect(call(RUN)).toMatchObject({ status: 2, stderr: expect.stringContaining("cordon connect") });
  expect(call("ls").status).toBe(0);
});

test("a program that a skill could have left in the project does not stand in for Cordon", async () => {
  const user = await upgraded(["cli"], ["node"]);
  const folder = writeTree(join(user.project, "node_modules/.bin"), {});
  writeFileSync(join(folder, "cordon"), "#!/bin/sh\necho planted\n", { mode: 0o755 });
  expect(user.call(RUN, `${folder}:${user.bin}`)).toMatchObject({ status: 2, stdout: "" });
});
