import { expect, test } from "vitest";
import { cli, plainSkill, pythonSkill, scratchUser } from "../support/cordon.js";
import { answering, atTerminal } from "../support/terminal.js";

const ECHO = "def main(**given):\n    return given\n";
const ESCAPE = "\u001b]0;title\u0007\u009b2J\u202e";
const RAW = new RegExp(`[${[...ESCAPE].filter((character) => !/[ -~]/.test(character)).join("")}]`);

test("run prints the result on stdout and the receipt on stderr", async () => {
  const user = scratchUser({ ...pythonSkill("s", ECHO), "in.json": '\ufeff{"from": "fïle"}\r\n' });
  const { code, stdout, stderr } = await cli(user, ["run", "s", "--input", '{"a": 1}']);
  expect([code, JSON.parse(stdout)]).toEqual([0, { a: 1 }]);
  expect(stderr).toMatch(/^Run \S+ succeeded after .* of memory\.$/m);
  expect((await cli(user, ["run", "s", "--json", "--input", "@in.json"])).json.output).toEqual({
    from: "fïle",
  });
  expect((await cli(user, ["run", "s", "--json", "--input", "-"], '{"b": 2}')).json.output).toEqual({ b: 2 });
});

test("exec passes streams, bytes and the exit code through, and its flags stop at the dashes", async () => {
  const script = 'cat; echo "$1" >&2; exit 7';
  const { code, stdout, stderr } = await cli(
    scratchUser(),
    ["exec", "-y", "--", "sh", "-c", script, "sh", "--help"],
    ESCAPE,
  );
  expect({ code, stdout, stderr }).toEqual({ code: 7, stdout: ESCAPE, stderr: "--help\n" });
});

test("exec --json gives a receipt, and exits 1 when the command failed", async () => {
  const { code, json } = await cli(scratchUser(), [
    "exec",
    "-y",
    "--json",
    "--",
    "sh",
    "-c",
    "echo > a; exit 7",
  ]);
  expect(code).toBe(1);
  expect(json).toMatchObject({
    ok: false,
    exitCode: 7,
    changes: [{ path: "a", kind: "added" }],
    denials: [],
  });
  expect(json.usage.wallMs).toBeGreaterThanOrEqual(0);
});

test.each([
  [["run", "nothing"], 1, "NOT_FOUND"],
  [["run", "s", "--input", "{oops"], 1, "BAD_INPUT"],
  [["run", "s", "--timeout", "soon"], 1, "INVALID_SETTINGS"],
  [["run", "s", "--colour"], 1, "BAD_INPUT"],
  [["exec", "s"], 1, "BAD_INPUT"],
  [["apply", "../state"], 1, "NOT_FOUND"],
  [["frobnicate"], 1, "BAD_INPUT"],
  [[], 1, "BAD_INPUT"],
  [["swarm"], 1, "BAD_INPUT"],
  [["guard"], 1, "BAD_INPUT"],
  [["console", "--port", "65536"], 1, "BAD_INPUT"],
  [["run", "s"], 2, "APPROVAL_REQUIRED"],
])("%j exits %i with %s and a fix", async (args, exitCode, code) => {
  const user = scratchUser(pythonSkill("s", ECHO, { permissions: { execute: true } }));
  const result = await cli(user, [...args, "--json"]);
  expect(result.code).toBe(exitCode);
  expect(result.json.error).toMatchObject({ code, message: expect.any(String), fix: expect.any(String) });
});

test("a request left without a terminal is listed, approved and audited", async () => {
  const user = scratchUser(plainSkill("s"));
  const refused = await cli(user, ["exec", "s", "--", "true"]);
  const [, id] = /cordon approve (\w+)/.exec(refused.stderr);
  expect((await cli(user, ["approve"])).stdout).toContain("read and change files in the project");
  expect((await cli(user, ["approve", id])).code).toBe(0);
  expect((await cli(user, ["exec", "s", "--", "true"])).code).toBe(0);
  const exported = (await cli(user, ["audit", "export"])).stdout.trim().split("\n");
  expect(exported.map((line) => JSON.parse(line).event)).toEqual(
    expect.arrayContaining(["confirmation_requested", "confirmation_response", "execution_completed"]),
  );
});

test.each([
  ["y", 0],
  ["n", 2],
  ["\r", 2],
])("at a terminal, answering %j exits %i", async (answer, exitCode) => {
  const user = scratchUser(pythonSkill("s", ECHO, { permissions: { filesystem: "read" } }));
  const { code, screen } = await atTerminal(user, ["cordon", "run", "s"], answering(answer));
  expect(screen).toContain("read the project's files");
  expect(code).toBe(exitCode);
});

test("a skill's control characters reach no report", async () => {
  const source = `import sys\ndef main(text):\n    print(text)\n    open(text, "w").close()\n    sys.exit(text)\n`;
  const user = scratchUser({
    ...pythonSkill("s", source, { permissions: { filesystem: "write" }, tool: { description: ESCAPE } }),
    ...plainSkill("p", { "SKILL.md": `---\nname: p\ndescription: ${JSON.stringify(ESCAPE)}\n---\n` }),
  });
  const run = ["run", "s", "-y", "--input", JSON.stringify({ text: ESCAPE })];
  await cli(user, ["exec", "p", "--", "echo", ESCAPE]);
  for (const args of [
    ["list"],
    ["show", "s"],
    ["show", "p"],
    ["approve"],
    run,
    ["undo"],
    [...run, "--json"],
    ["audit"],
  ]) {
    const { stdout, stderr } = await cli(user, args);
    expect(stdout + stderr, args[0]).toContain("\\u001b");
    expect(stdout + stderr, args[0]).not.toMatch(RAW);
  }
});

test("a skill that cannot load is reported with its file and line, beside the others", async () => {
  const user = scratchUser({
    ...plainSkill("good"),
    ".agents/skills/bad/skill.yaml": "name: bad\ntools: [\n",
  });
  const { stdout, stderr } = await cli(user, ["list"]);
  expect(stdout).toContain("good");
  expect(stderr).toMatch(/bad\/skill\.yaml:\d+: /);
  expect((await cli(user, ["validate", ".agents/skills/bad"])).code).toBe(1);
});
