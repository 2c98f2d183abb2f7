import { appendFileSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { SANDBOX } from "../../src/sandbox/backend.js";
import { openFor, plainSkill, pythonSkill, scratchCordon, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const SOURCE = "def main(n=0):\n    return n\n";
const reader = pythonSkill("s", SOURCE, { permissions: { filesystem: "read" } });
const edit = (project) => appendFileSync(join(project, ".agents/skills/s/tool.py"), "# edited\n");
const refusal = (call) =>
  call.then(
    () => expect.unreachable("it was not refused"),
    (error) => error,
  );
const needsApproval = (call) => expect(call).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
const succeeds = (call) => expect(call).resolves.toMatchObject({ ok: true });

test.each([
  { filesystem: "read" },
  { execute: true },
  { network: ["api.example.invalid"] },
  { env: ["TZ"] },
  { preset: "tools" },
  { limits: { memoryMb: 257 } },
])("%j needs approval", async (permissions) => {
  const { cordon } = await scratchCordon(pythonSkill("s", SOURCE, { permissions }));
  await needsApproval(cordon.run({ skill: "s" }));
  expect((await cordon.audit()).map(({ event }) => event)).not.toContain("execution_started");
});

test("a refused call leaves one request, and approving it covers that content only", async () => {
  const { cordon, project } = await scratchCordon(reader);
  const { fix, details } = await refusal(cordon.run({ skill: "s" }));
  await needsApproval(cordon.run({ skill: "s" }));
  expect(fix).toBe(`cordon approve ${details.requestId}`);
  expect(await cordon.requests()).toMatchObject([
    { id: details.requestId, permissions: [{ key: "filesystem", value: "read", origin: "declared" }] },
  ]);
  await cordon.approve(details.requestId);
  await succeeds(cordon.run({ skill: "s" }));
  await expect(cordon.approve(details.requestId)).rejects.toMatchObject({ code: "NOT_FOUND" });
  edit(project);
  await needsApproval(cordon.run({ skill: "s" }));
});

test("a request that is approved after the skill changed does not cover the change", async () => {
  const { cordon, project } = await scratchCordon(reader);
  const { details } = await refusal(cordon.run({ skill: "s" }));
  edit(project);
  await cordon.approve(details.requestId);
  await needsApproval(cordon.run({ skill: "s" }));
});

test("a rejection approves nothing", async () => {
  const { cordon } = await scratchCordon(reader);
  await cordon.reject((await refusal(cordon.run({ skill: "s" }))).details.requestId);
  expect(await cordon.requests()).toEqual([]);
  await needsApproval(cordon.run({ skill: "s" }));
});

test("only an explicit yes approves, and it is asked for once", async () => {
  const ask = vi.fn().mockResolvedValueOnce(false).mockResolvedValueOnce("yes").mockResolvedValue(true);
  const { cordon } = await scratchCordon(reader, { ask });
  for (const _ of [false, "yes"])
    expect((await refusal(cordon.run({ skill: "s" }))).code).toBe("APPROVAL_DECLINED");
  for (const _ of [1, 2]) await succeeds(cordon.run({ skill: "s" }));
  expect(ask).toHaveBeenCalledTimes(3);
});

test("approving a skill's tool does not approve commands for it", async () => {
  const { cordon } = await scratchCordon(plainSkill("s", { "scripts/main.py": "print(1)" }));
  await succeeds(cordon.run({ skill: "s", yes: true }));
  await needsApproval(cordon.exec({ skill: "s", command: ["true"] }));
});

test("requires_approval asks for each call, and a yes covers that input once", async () => {
  const { cordon } = await scratchCordon(pythonSkill("s", SOURCE, { tool: { requires_approval: true } }));
  const call = (n) => cordon.run({ skill: "s", input: { n } });
  await cordon.approve((await refusal(call(1))).details.requestId);
  await needsApproval(call(2));
  await succeeds(call(1));
  await needsApproval(call(1));
});

test("a trusted folder stays approved through edits, until its permissions grow", async () => {
  const { cordon, project } = await scratchCordon(reader);
  await cordon.trust(".agents/skills/s");
  edit(project);
  await succeeds(cordon.run({ skill: "s" }));
  writeTree(project, pythonSkill("s", SOURCE, { permissions: { filesystem: "write" } }));
  await needsApproval(cordon.run({ skill: "s" }));
});

test("sandbox: false in a manifest is ignored with a warning", async () => {
  const { cordon } = await scratchCordon(pythonSkill("s", SOURCE, { tool: { sandbox: false } }));
  const { sandbox, warnings } = await cordon.run({ skill: "s" });
  expect(sandbox.backend).toBe(SANDBOX.name);
  expect(warnings.join()).toContain("sandbox");
});

describe("allow and revoke", () => {
  const READS = "def main(path):\n    with open(path) as file:\n        return file.read()\n";
  async function setUp() {
    const scratch = await scratchCordon(pythonSkill("s", READS));
    const folder = writeTree(join(scratch.home, "notes"), { a: "shared" });
    return {
      ...scratch,
      folder,
      read: () => scratch.cordon.run({ skill: "s", input: { path: `${folder}/a` } }),
    };
  }

  test("a path is readable from allow until revoke", async () => {
    const { cordon, folder, read } = await setUp();
    expect((await read()).ok).toBe(false);
    expect((await cordon.allow("s", ["read=~/notes"])).allowed).toEqual([`read=${folder}`]);
    expect((await read()).output).toBe("shared");
    await cordon.revoke("s", ["read=~/notes"]);
    expect((await read()).ok).toBe(false);
  });

  test("changed code does not inherit what was allowed without being asked", async () => {
    const { cordon, project, read } = await setUp();
    await cordon.allow("s", ["read=~/notes"]);
    edit(project);
    await needsApproval(read());
  });

  test("a link put in place of an allowed path is refused", async () => {
    const { cordon, folder, home, read } = await setUp();
    await cordon.allow("s", ["read=~/notes"]);
    renameSync(folder, join(home, "private"));
    symlinkSync("private", folder);
    expect((await refusal(read())).code).toBe("PROTECTED_PATH");
  });

  test("revoke with no key withdraws the approval", async () => {
    const { cordon } = await scratchCordon(reader);
    await cordon.run({ skill: "s", yes: true });
    await cordon.revoke("s");
    await needsApproval(cordon.run({ skill: "s" }));
  });

  test.each([
    ["read=~/.ssh", "PROTECTED_PATH"],
    ["read=~/.ssh/id_rsa", "PROTECTED_PATH"],
    ["read=/etc", "PROTECTED_PATH"],
    ["write=/", "PROTECTED_PATH"],
    ["read=../state", "PROTECTED_PATH"],
    ["read=~/nothing", "NOT_FOUND"],
    ["write=~/notes/a", "BAD_INPUT"],
    ["state=../x", "BAD_INPUT"],
    ["memoryMb=-1", "BAD_INPUT"],
    ["execute=/bin/sh", "BAD_INPUT"],
    ["colour=red", "BAD_INPUT"],
  ])("%s is refused, with the rest of its command", async (permission, code) => {
    const { cordon, home } = await setUp();
    writeTree(home, { ".ssh/id_rsa": "DECOY" });
    expect((await refusal(cordon.allow("s", ["env=TZ", permission]))).code).toBe(code);
    expect((await cordon.show("s")).allowed).toEqual([]);
  });
});

describe("levels", () => {
  const levelOf = async (call) => (await call).sandbox.level;

  test("a project's file loosens nothing until it is trusted, and only as it then is", async () => {
    const { cordon, project } = await scratchCordon({
      ...pythonSkill("s", SOURCE),
      "cordon.yaml": "level: 2\n",
    });
    expect(await levelOf(cordon.run({ skill: "s" }))).toBe(3);
    await cordon.trust("cordon.yaml");
    expect(await levelOf(cordon.run({ skill: "s" }))).toBe(2);
    appendFileSync(join(project, "cordon.yaml"), "# edited\n");
    expect(await levelOf(cordon.run({ skill: "s" }))).toBe(3);
  });

  test("level 1 comes only from the user, and the receipt says so", async () => {
    const { cordon } = await scratchCordon({ ...pythonSkill("s", SOURCE), "cordon.yaml": "level: 1\n" });
    await cordon.trust("cordon.yaml");
    expect(await levelOf(cordon.run({ skill: "s" }))).toBe(3);
    const receipt = await cordon.run({ skill: "s", level: 1, input: { n: 7 } });
    expect(receipt).toMatchObject({ output: 7, sandbox: { backend: "none" } });
    expect(receipt.warnings.join()).toContain("no sandbox");
  });
});

test("with approvals: interactive, nothing loosens without a terminal", async () => {
  const user = scratchUser({ ...reader, "cordon.yaml": "{}" });
  writeTree(user.home, { ".config/cordon/cordon.yaml": "approvals: interactive\n" });
  const cordon = await openFor(user);
  const { requestId } = (await refusal(cordon.run({ skill: "s" }))).details;
  const flags = [
    { yes: true },
    { level: 1 },
    { limits: { memoryMb: 999 } },
    { read: ["."] },
    { allow: ["env=TZ"] },
  ];
  const byVariable = await openFor({ ...user, env: { ...user.env, SKILLLITE_AUTO_APPROVE: "1" } });
  const attempts = [
    ...flags.map((flag) => () => cordon.run({ skill: "s", ...flag })),
    () => byVariable.run({ skill: "s" }),
    () => cordon.approve(requestId),
    () => cordon.allow("s", ["filesystem=read"]),
    () => cordon.trust("cordon.yaml"),
  ];
  for (const attempt of attempts) expect((await refusal(attempt())).code).toBe("TERMINAL_REQUIRED");
  await needsApproval(cordon.run({ skill: "s" }));
});
