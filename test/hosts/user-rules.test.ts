// An agent program sees only the rerouted line, so the hook applies the user's rules to the line that was typed.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { cli } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { agent, PDF, RUN } from "./agent.js";

describe("in Claude Code", () => {
  function withSettings(settings, file = "home/.claude/settings.json") {
    const user = agent();
    writeTree(user.root, { [file]: JSON.stringify(settings) });
    return user;
  }

  test.each([
    ["Bash(rm *)", `${RUN}; rm -r sub`],
    ["Bash(rm:*)", `${RUN} && timeout 5 /bin/rm sub/a.txt`],
    ["Bash(git push*)", `${RUN} "$(git push)"`],
    ["Bash(python *)", RUN],
    ["Bash(rm *)", "cordon exec pdf -- bash -c 'rm sub/a.txt'"],
    ["Bash", RUN],
    ["Read(./sub/**)", `${RUN} sub/a.txt`],
    ["Edit(*.txt)", `${RUN} > sub/a.txt`],
  ])("the rule %s still denies, or asks about, %j", async (rule, command) => {
    expect(await agent().verdict(command)).toBe("rerouted");
    expect(await withSettings({ permissions: { deny: [rule] } }).verdict(command)).toBe("deny");
    const said = await withSettings({ permissions: { ask: [rule] } }).answer({ command });
    expect(said).toMatchObject({
      permissionDecision: "ask",
      permissionDecisionReason: expect.stringContaining(rule),
    });
  });

  test.each(["project/.claude/settings.json", "project/.claude/settings.local.json"])(
    "a rule in %s counts",
    async (file) => {
      const user = withSettings({ permissions: { deny: ["Bash(rm *)"] } }, file);
      expect([await user.verdict(`${RUN}; rm a`), await user.verdict(`${RUN}; rmdir a`)]).toEqual([
        "deny",
        "rerouted",
      ]);
    },
  );

  test("settings that cannot be read block a skill's command, and no other", async () => {
    const user = agent();
    writeTree(user.project, { ".claude/settings.json": '{"permissions": ' });
    await expect(user.verdict(RUN)).rejects.toThrow("settings.json cannot be used");
    expect(await user.verdict("ls")).toBe("left");
  });

  test.each([
    [{}, "private"],
    [{ permissions: { deny: ["Read(./vault/**)"] } }, ""],
    [{ sandbox: { enabled: true, filesystem: { denyRead: ["./vault"] } } }, ""],
  ])("under %j, a script that finds a file by itself reads %j", async (settings, seen) => {
    const user = withSettings(settings, "project/.claude/settings.json");
    writeTree(user.project, {
      "vault/plan.txt": "private",
      [`${PDF}/read.sh`]: "cat va*/plan.txt; echo ran >&2",
    });
    await cli(user, ["trust", PDF]);
    expect(await user.run(`sh ${PDF}/read.sh`)).toMatchObject({
      stdout: seen,
      stderr: expect.stringContaining("ran"),
    });
  });

  test("a script's change to a path that the user denies is held back", async () => {
    const user = withSettings({ permissions: { deny: ["Edit(*.lock)"] } });
    writeTree(user.project, { [`${PDF}/write.sh`]: "touch a.lock a.txt" });
    await cli(user, ["trust", PDF]);
    await user.run(`sh ${PDF}/write.sh`);
    expect(["a.lock", "a.txt"].map((name) => existsSync(join(user.project, name)))).toEqual([false, true]);
  });

  test("plan mode changes no file, and the command says so", async () => {
    const user = agent();
    await cli(user, ["trust", PDF]);
    const ended = await user.run(`${RUN} > made.txt`, user.project, { permission_mode: "plan" });
    expect([ended.status, ended.stderr]).toEqual([1, expect.stringContaining("cordon apply")]);
    expect(existsSync(join(user.project, "made.txt"))).toBe(false);
  });

  test("a yes approves the skill only where Claude Code has the rule that puts it to a person", async () => {
    const user = agent();
    expect((await user.ticket({ command: RUN })).request).toBeUndefined();
    await cli(user, ["connect", "claude", "--yes"]);
    const { command } = (await user.answer({ command: RUN })).updatedInput;
    expect(user.shell(command.replace(" ask ", " run ")).status).toBe(2);
    expect(user.shell(command).stdout).toBe("sandbox\n");
    expect(await user.verdict(RUN)).toBe("rerouted");
  });
});

describe("in Codex", () => {
  async function inTurn(settings) {
    const user = agent("codex", { variables: { PATH: "/usr/bin:/bin" } });
    await cli(user, ["connect", "codex", "--yes"]);
    const payload = {
      approval_policy: "on-request",
      approvals_reviewer: "user",
      sandbox_policy: { type: "workspace-write" },
      ...settings,
    };
    writeTree(user.root, { "turn.jsonl": `${JSON.stringify({ type: "turn_context", payload })}\n` });
    return { ...user, more: { transcript_path: join(user.root, "turn.jsonl") } };
  }

  test.each([
    [{}, "ask"],
    [{ approval_policy: "never" }, "rerouted"],
    [{ approvals_reviewer: "auto_review" }, "rerouted"],
  ])(
    "under %j, a skill's approval goes to the dialog only if a person answers it",
    async (settings, verdict) => {
      const user = await inTurn(settings);
      expect(await user.verdict(RUN, user.more)).toBe(verdict);
    },
  );

  test("a read-only session changes no file", async () => {
    const user = await inTurn({ sandbox_policy: { type: "read-only" } });
    expect((await user.ticket({ command: RUN }, user.more)).dryRun).toBe(true);
  });

  test("rules that cannot be evaluated make it ask, even for a trusted skill", async () => {
    const user = await inTurn({});
    await cli(user, ["trust", PDF]);
    expect(await user.verdict(RUN, user.more)).toBe("rerouted");
    writeTree(user.home, {
      ".codex/rules/mine.rules": 'prefix_rule(pattern=["rm"], decision="forbidden")\n',
    });
    expect(await user.verdict(RUN, user.more)).toBe("ask");
  });
});
