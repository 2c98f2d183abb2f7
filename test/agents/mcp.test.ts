// A skill's tool over MCP in real Claude Code and Codex, and the dialogs in which a person approves it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openFor, pythonSkill } from "../support/cordon.js";
import { fetchingSkill } from "../support/fetching-skill.js";
import { writeTree } from "../support/scratch.js";
import { turn } from "./programs.ts";
import { openInterface } from "./tmux.ts";
import { agentUser } from "./user.ts";

const SOURCE = `def main(path: str):
    try:
        seen = open(path).read()
    except OSError:
        seen = "nothing"
    open("note.txt", "w").write("read " + seen)
    return "note written"
`;
const network = Array.from({ length: 9 }, (_, n) => `host${n}.example.test`);
const NOTES = pythonSkill("notes", SOURCE, {
  permissions: { filesystem: "write", network, execute: true, env: ["TOKEN_A"] },
});
const QUESTION = [
  'Approve the skill "notes" until it changes? It may read and change files in the project; ' +
    `reach ${network.slice(0, 4).join(", ")}; reach ${network.slice(4, 8).join(", ")}.`,
  `More about the skill "notes": It may reach ${network[8]}; start most programs; ` +
    "see the value of your variable TOKEN_A. It is not yet trusted.",
];

/** `flags` get past the agent's own question about calling a tool, which comes before Cordon's. */
const CLAUDE = {
  agent: "claude",
  tool: { name: "mcp__cordon__notes__main" },
  flags: ["--allowedTools", "mcp__cordon"],
  interactive: ["--permission-mode", "manual"],
  asker: "MCP server “cordon” requests your input",
  accept: ["Enter", "Enter"],
  decline: ["Enter", "Right", "Enter"],
  allowOnce: ["Right", "Down", "Enter", "Enter"],
};
const CODEX = {
  agent: "codex",
  tool: { namespace: "mcp__cordon", name: "notes__main" },
  // Without `required`, Codex starts its first turn before a server on a busy machine is ready.
  flags: ["required=true", 'default_tools_approval_mode="approve"'].flatMap((setting) => [
    "-c",
    `mcp_servers.cordon.${setting}`,
  ]),
  interactive: ["--no-daemon"],
  asker: "Server: cordon",
  accept: ["Enter"],
  decline: ["F6"],
  allowOnce: ["Down", "Enter"],
};

async function connectedUser({ agent, tool }) {
  const user = agentUser(agent);
  writeTree(user.project, { ...NOTES, "sub/folder/keep": "" });
  await user.cordon("connect", agent, "--yes");
  const cordon = await openFor(user);
  const answers = async () =>
    (await cordon.audit({ event: "confirmation_response" })).map(({ details }) => details.approved);
  return { user, answers, call: { ...tool, input: { path: user.decoy } } };
}

describe.each([CLAUDE, CODEX])("the dialog of $agent", (setup) => {
  const { agent, flags, interactive, asker, accept, decline, allowOnce } = setup;

  async function ask() {
    const { user, answers, call } = await connectedUser(setup);
    const screen = await openInterface(agent, user, ["go", ...interactive, ...flags], [call]);
    return { user, answers, ...screen };
  }

  test("shows who asks and all that is asked for, and accepting it runs the tool", async () => {
    const { user, answers, when, seen } = await ask();
    for (const part of QUESTION) await when(`${asker} ${part}`, ...accept);
    await when("All done.");
    expect(seen.results[0]).toContain("note written");
    expect(user.read("note.txt")).toBe("read nothing");
    expect(await answers()).toEqual([true]);
  });

  test("asks about a new host while the tool runs", async () => {
    const { user } = await connectedUser(setup);
    writeTree(user.project, fetchingSkill());
    const cordon = await openFor(user);
    await cordon.run({ skill: "web", input: { urls: [] }, yes: true });
    const name = setup.tool.name.replace("notes", "web");
    const call = { ...setup.tool, name, input: { urls: ["http://new.invalid/"] } };
    const { when } = await openInterface(agent, user, ["go", ...interactive, ...flags], [call]);
    await when(`${asker} Allow a connection to new.invalid:80? The skill "web" waits`, ...allowOnce);
    await when("All done.");
    expect(await cordon.audit({ event: "host_answered" })).toMatchObject([{ details: { answer: "once" } }]);
  });

  test("records a person's no, and runs nothing", async () => {
    const { user, answers, when, seen } = await ask();
    await when(QUESTION[0], ...decline);
    await when("All done.");
    expect(seen.results[0]).toContain("APPROVAL_DECLINED");
    expect(existsSync(join(user.project, "note.txt"))).toBe(false);
    expect(await answers()).toEqual([false]);
  });
});

test.each([
  { ...CLAUDE, mode: "claude -p" },
  { ...CODEX, mode: "codex exec" },
  {
    ...CODEX,
    mode: "codex exec with full access",
    flags: [...CODEX.flags, "--dangerously-bypass-approvals-and-sandbox"],
  },
])("$mode answers for nobody, and from a subfolder runs the tool once it is approved", async (setup) => {
  const { user, answers, call } = await connectedUser(setup);
  let answersBefore: unknown;
  const approveAndRepeat = async ([refusal]) => {
    answersBefore = await answers();
    const [, id] = /cordon approve (\w+)/.exec(refusal) ?? [];
    if (id) await user.cordon("approve", id, "--yes");
    return call;
  };
  const cwd = join(user.project, "sub/folder");
  const { results } = await turn(setup.agent, user, [call, approveAndRepeat], { flags: setup.flags, cwd });
  expect(results[0]).toContain("APPROVAL_REQUIRED");
  expect(answersBefore).toEqual([]);
  expect(results[1]).toContain("note written");
  expect(user.read("sub/folder/note.txt")).toBe("read nothing");
});
