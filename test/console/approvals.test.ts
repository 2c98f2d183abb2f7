import { expect, test } from "vitest";
import { openFor, pythonSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { startConsole } from "./browser.js";

const PICKLE = "import pickle\n\ndef main(data=None):\n    return data and pickle.loads(data)\n";
const loader = (permissions, code = PICKLE) => pythonSkill("loader", code, { permissions });
const requestOf = (refused) => refused.then(expect.unreachable, (error) => error.details.requestId);

async function asked(files = loader({ filesystem: "read" })) {
  const user = scratchUser(files);
  const cordon = await openFor(user);
  const run = (options = {}) => cordon.run({ skill: "loader", ...options });
  return { user, cordon, run, id: await requestOf(run()), ...(await startConsole(user)) };
}

test.each([
  ["plain", PICKLE],
  ["Windows", `\ufeff${PICKLE.replaceAll("\n", "\r\n")}`],
])("a request comes with the lines around each finding in a %s file", async (_, code) => {
  const { ask, id } = await asked(loader({}, code));
  const [{ finding }] = (await ask("request", { id })).concerns;
  expect(finding).toMatchObject({ line: 4, code: { firstLine: 1, lines: PICKLE.trimEnd().split("\n") } });
});

test("a yes needs the hash of what was shown, and fails once that has changed", async () => {
  const { ask, id, cordon, run } = await asked();
  await cordon.allow("loader", ["filesystem=read"]);
  const first = await ask("request", { id });
  expect(first.permissions).toMatchObject([{ key: "filesystem", approved: true }]);
  await cordon.revoke("loader");
  for (const shown of ["guess", first.shown])
    expect(await ask("approve", { id, shown }, "POST")).toMatchObject({ error: { code: "CONFLICT" } });
  expect(await requestOf(run())).toBe(id);

  const second = await ask("request", { id });
  expect(second.permissions).toMatchObject([{ approved: false }]);
  expect(await ask("approve", { id, shown: second.shown }, "POST")).toEqual({ id });
  expect(await run()).toMatchObject({ ok: true });
  expect(await ask("approve", { id, shown: second.shown }, "POST")).toMatchObject({
    error: { code: "NOT_FOUND" },
  });
});

test("a skill that has changed since it asked shows no code, and can only be rejected", async () => {
  const { ask, id, user } = await asked();
  const before = await ask("request", { id });
  writeTree(user.project, loader({ filesystem: "read" }, `# harmless\n${PICKLE}`));
  const after = await ask("request", { id });
  expect(after.outdated).toBe(true);
  expect(await ask("requests")).toMatchObject([{ id, outdated: true }]);
  expect(JSON.stringify(after)).not.toContain("harmless");
  for (const { shown } of [before, after])
    expect(await ask("approve", { id, shown }, "POST")).toMatchObject({ error: { code: "CONFLICT" } });
  expect(await ask("reject", { id }, "POST")).toEqual({ id });
});

test("a new version shows which permissions are new, and that a trusted folder keeps the yes", async () => {
  const { ask, id, cordon, run, user } = await asked();
  await cordon.approve(id);
  const review = async (permissions) => {
    writeTree(user.project, loader(permissions));
    return ask("request", { id: await requestOf(run()) });
  };
  expect(await review({ filesystem: "read", env: ["TZ"] })).toMatchObject({
    extendsToFolder: false,
    permissions: [
      { key: "filesystem", approved: false, earlier: true },
      { key: "env", approved: false, earlier: false },
    ],
  });
  await cordon.trust(".agents/skills/loader");
  expect(await review({ filesystem: "write" })).toMatchObject({ extendsToFolder: true });
});

test("a finding in a command's own script keeps its line, and a redacted command says so", async () => {
  const { ask, cordon } = await asked({ ...loader({}), "job.py": `${PICKLE}main()\n` });
  const id = await requestOf(cordon.exec({ command: ["python", "job.py", "--token", "decoy"] }));
  expect(await ask("request", { id })).toMatchObject({
    partlyHidden: true,
    concerns: [{ excerpt: "return data and pickle.loads(data)" }],
  });
});

test("a command with no skill names the project that asked, which may not be the console's", async () => {
  const { ask, user } = await asked();
  const project = writeTree(`${user.root}/other`, {});
  const id = await requestOf((await openFor({ ...user, project })).exec({ command: ["ls"] }));
  expect(await ask("request", { id })).toMatchObject({ project });
});

test("skills are listed with their integrity as it is now, and new ones appear", async () => {
  const user = scratchUser({ "vendor/notes/SKILL.md": "---\nname: notes\ndescription: Takes notes\n---\n" });
  await (await openFor(user)).add("./vendor/notes", { yes: true });
  const { ask } = await startConsole(user);
  expect((await ask("skills")).items).toMatchObject([{ name: "notes", integrity: "intact", risk: "none" }]);
  writeTree(user.project, { ".agents/skills/notes/extra.py": "print(1)\n" });
  expect((await ask("skills")).items).toMatchObject([
    { integrity: "changed", trust: { score: 0 }, refusal: { code: "INTEGRITY_FAILED" } },
  ]);
  writeTree(user.project, loader({}, "def main(text):\n    return eval(text)\n"));
  await expect
    .poll(async () => (await ask("skills", { text: "LOAD" })).items, { timeout: 60_000, interval: 300 })
    .toMatchObject([{ integrity: "unlocked", risk: "critical", refusal: { code: "CRITICAL_FINDING" } }]);
});
