// The real agent programs under `cordon agent --budget`.
import { expect, test } from "vitest";
import { USAGE } from "./model.ts";
import { insideCordon, PROGRAMS, runAgent, turn } from "./programs.ts";
import { agentUser } from "./user.ts";

const PER_CALL = USAGE.input_tokens + USAGE.output_tokens;

test.for([
  {
    agent: "claude",
    budget: "90000",
    flags: ["--allowedTools", "Bash"],
    resume: ["-p", "go on", "--continue", "--permission-mode", "manual", "--allowedTools", "Bash"],
  },
  {
    agent: "codex",
    budget: "$0.1",
    flags: ["--model", "gpt-5"],
    resume: ["exec", "--model", "gpt-5", "resume", "--last", "go on"],
  },
])(
  "$agent stops cleanly at a cap of $budget, and carries on once a person raises it",
  { timeout: 600_000 },
  async ({ agent, budget, flags, resume }) => {
    const { shell } = PROGRAMS[agent];
    // Claude Code would try again ten times by default.
    const user = { ...agentUser(agent), moreEnv: { CLAUDE_CODE_MAX_RETRIES: "10" } };
    const steps = [
      shell("cordon guard budget-set --task-id t --budget 9000000"),
      ...Array(9).fill(shell("echo more")),
    ];
    const report = async () => (await user.cordon("guard", "budget-report", "--task-id", "t", "--json")).json;

    const capped = insideCordon(agent, user, ["--yes", "--task-id", "t", "--budget", budget]);
    const stopped = await turn(agent, capped, steps, { flags });
    expect(stopped.code, stopped.stderr).toBe(1);
    expect(stopped.results.length, stopped.stdout + stopped.stderr).toBeGreaterThan(0);
    expect(stopped.results[0]).toContain("cordon approve");
    expect(stopped.stdout + stopped.stderr).toContain("Cordon refused this model call");
    expect(stopped.stderr).not.toMatch(/reconnecting|retrying/i);
    const { summary, caps, models_by_agent } = await report();
    expect(models_by_agent).toMatchObject([
      { name: agent, tokens: stopped.requests.length * PER_CALL, estimated_calls: 0 },
    ]);
    expect(summary).toMatchObject({ reserved_tokens: 0, overrun_tokens: 0 });
    expect(summary.cost_usd).toBeLessThanOrEqual(caps[0]?.max_usd ?? Number.POSITIVE_INFINITY);

    expect(stopped.stderr).toContain("A person can raise it: cordon guard budget-set --task-id t --budget");
    expect(stopped.stderr).toContain(`after: cordon agent --task-id t ${agent}`);
    await user.cordon(
      "guard",
      "budget-set",
      "--task-id",
      "t",
      "--budget",
      budget.startsWith("$") ? "$5" : "900000",
    );
    const resumed = await runAgent(agent, insideCordon(agent, user, ["--yes", "--task-id", "t"]), resume, {
      steps,
    });
    expect([resumed.code, resumed.stdout], resumed.stderr).toEqual([0, expect.stringContaining("All done.")]);
    expect((await report()).summary.model_tokens).toBe(
      (stopped.requests.length + resumed.requests.length) * PER_CALL,
    );
  },
);

test("Claude Code's own default model works under a cap in dollars, with no false alarm", async () => {
  const user = agentUser("claude");
  const capped = insideCordon("claude", user, ["--yes", "--budget", "$5"]);
  const steps = [PROGRAMS.claude.shell("echo one >> steps.txt; echo written")];
  const { code, results, stderr } = await turn("claude", capped, steps, {
    flags: ["--allowedTools", "Bash"],
  });
  expect([code, results], stderr).toEqual([0, [expect.stringContaining("written")]]);
  expect(stderr).toMatch(/model calls used \S+ tokens and cost \$/);
  expect(stderr).not.toMatch(/No price|credentials/);
  const log = await user.cordon("audit", "--json");
  expect(JSON.stringify(log.json)).not.toContain("model_call_refused");
});
