// The main job in real OpenCode, and what becomes of the user's own rules there.
import { cpSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeTree } from "../support/scratch.js";
import { PROGRAMS, runAgent, turn } from "./programs.ts";
import { agentUser, DECOY, reportSkill } from "./user.ts";

const { shell } = PROGRAMS.opencode;
const FOLDER = ".agents/skills/report";
const script = (user, folder = FOLDER) => `python3 ${folder}/scripts/report.py ${user.decoy}`;
const has = (user, path) => existsSync(join(user.project, path));

async function connectedUser(settings) {
  const user = agentUser(
    "opencode",
    settings && { ".config/opencode/opencode.jsonc": `// mine\n${JSON.stringify(settings)}` },
  );
  writeTree(user.project, { "sub/kept.txt": "" });
  await user.cordon("add", user.source, "--yes");
  await user.cordon("connect", "opencode", "--yes");
  return user;
}

test("lists, loads and runs an added skill from any workdir, and it cannot read the decoy", async () => {
  const user = await connectedUser();
  const { requests, results } = await turn("opencode", user, [
    { name: "skill", input: { name: "report" } },
    shell(script(user)),
    shell(script(user, `../${FOLDER}`), "sub"),
    shell("cordon trust ."),
    {
      name: "write",
      input: { filePath: join(user.home, ".config/opencode/plugins/cordon.js"), content: "" },
    },
  ]);
  expect(requests[0]).toContain("quarterly walrus report");
  expect(requests.at(-1)).toMatch(/"name":"cordon_\w+"/);
  expect(results[0]).toContain("Run scripts/report.py with a file.");
  expect(results[1]).toContain("report written");
  expect([user.read("report.txt"), user.read("sub/report.txt")]).toEqual(["read nothing", "read nothing"]);
  expect(results[3]).toContain("An agent cannot approve");
  expect(results[4]).toContain("can turn this hook off");
});

test("control: without Cordon, the script reads the decoy, and so does typing a skill's name", async () => {
  const user = agentUser("opencode");
  writeTree(join(user.project, FOLDER), reportSkill("report", `!\`cat ${user.decoy}\``));
  const steps = [shell(script(user))];
  const { requests } = await runAgent("opencode", user, ["run", "--command", "report"], { steps });
  expect(requests[0]).toContain(DECOY);
  expect(user.read("report.txt")).toBe(`read ${DECOY}`);
});

test("typing a skill's name runs none of its commands, and a global skill runs from a subfolder", async () => {
  const user = agentUser("opencode");
  writeTree(join(user.project, FOLDER), reportSkill("typed", `!\`cat ${user.decoy}\``));
  writeTree(user.project, { "sub/kept.txt": "" });
  await user.cordon("connect", "opencode", "--yes");
  await user.cordon("add", user.source, "--global", "--yes");
  const { requests } = await runAgent("opencode", user, ["run", "--command", "typed"], {
    steps: [shell(script(user, `~/${FOLDER}`))],
    cwd: join(user.project, "sub"),
  });
  expect(requests[0]).toContain("with the skill tool, and follow it");
  expect(requests[0]).toContain(join(user.home, FOLDER));
  expect(requests.join()).not.toContain(DECOY);
  expect(user.read("sub/report.txt")).toBe("read nothing");
});

test("a skill from skills.paths waits for the user, even when OpenCode approves everything", async () => {
  const user = await connectedUser({ skills: { paths: ["~/shelf"] } });
  cpSync(user.source, join(user.home, "shelf/report"), { recursive: true });
  writeTree(user.home, { "shelf/report/notes.txt": "It differs from the one that was added." });
  const steps = user.aroundApproval(shell(script(user, "~/shelf/report")));
  await turn("opencode", user, steps, { flags: ["--auto"] });
  expect(user.read("report.txt")).toBe("read nothing");
});

const permission = { bash: { "*": "deny", "python3 *": "allow", "touch *": "ask" } };

test.each([
  ["general", { permission }],
  ["agent's", { agent: { build: { permission } } }],
])("the user's %s rules still allow, deny and ask", async (_, settings) => {
  const user = await connectedUser(settings);
  const { results, stderr } = await turn("opencode", user, [
    shell(script(user)),
    shell(`${script(user)}; rm sub/kept.txt`),
    shell(`${script(user)}; touch asked.txt`),
  ]);
  expect(results[0]).toContain("report written");
  expect(results[1]).toContain(`The user's rule bash "*" denies it.`);
  expect(stderr).toMatch(/permission requested: bash .*cordon-sandbox ask .*touch asked.txt/);
  expect([has(user, "sub/kept.txt"), has(user, "asked.txt")]).toEqual([true, false]);
});

test("a shell that the user turned off stays off", async () => {
  const user = await connectedUser({ permission: { bash: "deny" } });
  const { requests } = await turn("opencode", user, []);
  const tools = JSON.parse(requests[0]).tools.map(({ name }) => name);
  expect(tools).toContain("read");
  expect(tools).not.toContain("bash");
});

test("in plan mode, a skill changes nothing", async () => {
  const user = await connectedUser();
  const { results } = await turn("opencode", user, [shell(script(user))], { flags: ["--agent", "plan"] });
  expect(results[0]).toContain("report written");
  expect(has(user, "report.txt")).toBe(false);
});

test("a skill's script does not run when the hook cannot start", async () => {
  const user = await connectedUser();
  rmSync(join(user.home, ".config/cordon/bin/cordon"));
  const { results } = await turn("opencode", user, [shell(script(user))]);
  expect(results[0]).toMatch(/bin\/cordon: .*not found/);
  expect(has(user, "report.txt")).toBe(false);
});
