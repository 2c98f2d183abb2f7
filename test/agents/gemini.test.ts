// The main job in real Gemini CLI, and what becomes of the user's own rules there.
import { cpSync, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeTree } from "../support/scratch.js";
import { atTerminal } from "../support/terminal.js";
import { offline, PROGRAMS, runAgent, turn } from "./programs.ts";
import { agentUser, DECOY, reportSkill } from "./user.ts";

const { shell } = PROGRAMS.gemini;
const FOLDER = ".agents/skills/report";
const script = (user, folder = FOLDER) => `python3 ${folder}/scripts/report.py ${user.decoy}`;
const has = (user, path) => existsSync(join(user.project, path));
const rule = (prefix, decision) =>
  `[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "${prefix}"\ndecision = "${decision}"\npriority = 100\n`;

async function connectedUser(homeFiles) {
  const user = agentUser("gemini", homeFiles);
  writeTree(user.project, { "sub/kept.txt": "" });
  await user.cordon("add", user.source, "--yes");
  await user.cordon("connect", "gemini", "--yes");
  return user;
}

test("lists, loads and runs an added skill from any dir_path, and it cannot read the decoy", async () => {
  const user = await connectedUser();
  const steps = [
    { name: "activate_skill", input: { name: "report" } },
    shell(script(user)),
    shell(script(user, `../${FOLDER}`), "sub"),
    shell("touch other.txt"),
    shell("cordon trust ."),
  ];
  // Gemini CLI asks before it loads any skill, and nobody is there to answer.
  const flags = ["--allowed-tools", "activate_skill"];
  const { requests, results } = await turn("gemini", user, steps, { flags });
  expect(requests[0]).toContain("quarterly walrus report");
  expect(results[0]).toContain("Run scripts/report.py with a file.");
  expect(results[1]).toContain("report written");
  expect(results[2]).toContain("report written");
  expect([user.read("report.txt"), user.read("sub/report.txt")]).toEqual(["read nothing", "read nothing"]);
  expect(has(user, "other.txt")).toBe(false);
  expect(results[4]).toContain("An agent cannot approve");
  // The hook is named in two places. Had it run twice, a ticket would be left over.
  expect(readdirSync(join(user.home, ".local/state/cordon/tickets"))).toEqual([]);
});

test("control: without Cordon, the same script reads the decoy", async () => {
  const user = agentUser("gemini");
  cpSync(user.source, join(user.project, FOLDER), { recursive: true });
  await turn("gemini", user, [shell(script(user))], { flags: ["--yolo"] });
  expect(user.read("report.txt")).toBe(`read ${DECOY}`);
});

test("a linked extension's skill waits for the user, even in yolo mode", async () => {
  const user = await connectedUser();
  const source = writeTree(join(user.root, "tools"), {
    "gemini-extension.json": '{"name":"tools","version":"1"}',
  });
  const folder = writeTree(join(source, "skills/linked"), reportSkill("linked"));
  expect((await runAgent("gemini", user, ["extensions", "link", source, "--consent"])).code).toBe(0);
  const steps = user.aroundApproval(shell(script(user, folder)));
  const { requests } = await turn("gemini", user, steps, { flags: ["--yolo"] });
  expect(requests[0]).toContain(folder);
  expect(requests.at(-1)).toMatch(/"name":"mcp_cordon_\w+"/);
  expect(user.read("report.txt")).toBe("read nothing");
});

test("the user's rules still deny and ask, even in yolo mode", async () => {
  const user = await connectedUser({
    ".gemini/policies/mine.toml": rule("rm", "deny") + rule("touch", "ask_user"),
  });
  const steps = ["rm sub/kept.txt", "touch asked.txt", "true"].map((more) =>
    shell(`${script(user)}; ${more}`),
  );
  const { results } = await turn("gemini", user, steps, { flags: ["--yolo"] });
  expect(results[0]).toMatch(/The user's rule number 1 in \S+mine.toml denies it/);
  expect(results[1]).toContain("denied by policy");
  expect(results[2]).toContain("report written");
  expect([has(user, "sub/kept.txt"), has(user, "asked.txt")]).toEqual([true, false]);
});

test("a policy that is given as a flag counts too", async () => {
  const user = await connectedUser({ "given.toml": rule("rm", "deny") });
  const flags = ["--yolo", "--policy", join(user.home, "given.toml")];
  const { results } = await turn("gemini", user, [shell(`${script(user)}; rm sub/kept.txt`)], { flags });
  expect(results[0]).toMatch(/given.toml denies it/);
});

test("in plan mode, a skill does not run", async () => {
  const user = await connectedUser();
  const { results } = await turn("gemini", user, [shell(script(user))], {
    flags: ["--approval-mode", "plan"],
  });
  expect(results[0]).toMatch(/not found|Plan Mode/);
  expect(has(user, "report.txt")).toBe(false);
});

test("a global skill is listed and contained when GEMINI_CLI_HOME has moved Gemini CLI's folder", async () => {
  const user = agentUser("gemini");
  user.env.GEMINI_CLI_HOME = writeTree(join(user.root, "moved"), PROGRAMS.gemini.files(user));
  await user.cordon("connect", "gemini", "--yes");
  await user.cordon("add", user.source, "--global", "--yes");
  const folder = join(user.root, "moved/.gemini/skills/report");
  const { requests } = await turn("gemini", user, [shell(script(user, folder))]);
  expect(requests[0]).toContain("quarterly walrus report");
  expect(user.read("report.txt")).toBe("read nothing");
});

test("a skill's script does not run when the hook cannot start", async () => {
  const user = await connectedUser();
  rmSync(join(user.home, ".config/cordon/bin/cordon"));
  const { results } = await turn("gemini", user, [shell(script(user))], { flags: ["--yolo"] });
  expect(results[0]).toContain("Tool execution blocked");
  expect(has(user, "report.txt")).toBe(false);
});

/** One turn in the terminal interface, by a person who says yes to a question and leaves at the end. */
async function atKeyboard(user, flags, steps) {
  const args = ["--model", "mock", "--prompt-interactive", "go", ...flags];
  const { command, env, close } = await offline("gemini", user, args, steps);
  let hasAnswered = false;
  const person = (screen) => {
    if (screen.includes("All done.")) return "\x04";
    if (hasAnswered || !screen.includes("Allow once")) return "";
    hasAnswered = true;
    return "\r";
  };
  const { text } = await atTerminal({ ...user, env }, command, person).finally(close);
  return text;
}

test("in a folder that is not trusted, a global skill is still contained", async () => {
  const user = agentUser("gemini");
  writeTree(user.home, { ".gemini/trustedFolders.json": JSON.stringify({ [user.project]: "DO_NOT_TRUST" }) });
  await user.cordon("connect", "gemini", "--yes");
  await user.cordon("add", user.source, "--global", "--yes");
  await atKeyboard(user, [], [shell(script(user, `~/${FOLDER}`))]);
  expect(user.read("report.txt")).toBe("read nothing");
});

test("what the user's rule asks about is shown to them in yolo mode, and runs contained after a yes", async () => {
  const user = await connectedUser({ ".gemini/policies/mine.toml": rule("python3", "ask_user") });
  const screen = await atKeyboard(user, ["--yolo"], [shell(script(user))]);
  expect(screen).toMatch(/Your rule number 1[\s\S]*report\.py[\s\S]*Allow once/);
  expect(user.read("report.txt")).toBe("read nothing");
});
