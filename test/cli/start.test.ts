import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { cli, firstTimeUser, plainSkill } from "../support/cordon.js";

async function userWhoListed() {
  const user = firstTimeUser(plainSkill("notes"));
  const list = async () => expect((await cli(user, ["list"])).stdout).toContain("notes");
  await list();
  return { user, list, file: join(user.env.CORDON_HOME, "compiled/list") };
}

describe("the command's compiled code", () => {
  it("is kept once, and only for a command that did its work", async () => {
    const { user, list, file } = await userWhoListed();
    const { ino } = statSync(file);
    await list();
    expect((await cli(user, ["lsit"])).code).toBe(1);
    expect((await cli(user, ["exec", "--help"])).code).toBe(0);
    expect(statSync(file).ino).toBe(ino);
    expect(readdirSync(join(file, ".."))).toEqual(["list"]);
  });

  it.each([["scan", ".agents/skills/notes"], ["mcp"]])(
    "is used again by %s, which changes a flag of V8",
    async (...words) => {
      const user = firstTimeUser(plainSkill("notes", { "go.py": "print(1)" }));
      const savedFile = async () => {
        expect((await cli(user, words)).code).toBe(0);
        return statSync(join(user.env.CORDON_HOME, "compiled", words[0])).ino;
      };
      expect(await savedFile()).toBe(await savedFile());
    },
  );

  it("is made again when it is damaged", async () => {
    const { list, file } = await userWhoListed();
    const damaged = readFileSync(file).fill(0, 4096);
    writeFileSync(file, damaged);
    await list();
    expect(readFileSync(file).equals(damaged)).toBe(false);
  });

  it("is not used from a folder that others could write", async () => {
    const { user, list, file } = await userWhoListed();
    const { ino } = statSync(file);
    chmodSync(user.env.CORDON_HOME, 0o777);
    await list();
    expect(statSync(file).ino).not.toBe(ino);
  });
});

describe("the command's bundle", () => {
  it("is no second way to start the command", () => {
    const printed = execFileSync(process.execPath, [builtFile("command.js"), "--help"], { encoding: "utf8" });
    expect(printed).toBe("");
  });

  it("needs only packages that every supported Node can require", () => {
    const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
    const bundle = readFileSync(builtFile("command.js"), "utf8");
    const required = [...new Set(bundle.match(/(?<=\brequire\(")[^"]+/g))].filter((name) =>
      Object.keys(dependencies).some((dependency) => `${name}/`.startsWith(`${dependency}/`)),
    );
    expect(required).toContain("undici");
    const flags = ["--no-experimental-require-module", "--input-type=commonjs"];
    execFileSync(process.execPath, [...flags, "-e", `${JSON.stringify(required)}.forEach(require)`]);
  });
});
