// What runs in a sandbox cannot use the console's actions. The only console here is the one that the test starts.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ROUTES } from "../../src/console/routes.js";
import { cli, openFor, plainSkill, scratchUser, withoutScan } from "../support/cordon.js";
import { startConsole } from "./browser.js";

const ACTIONS = Object.entries(ROUTES).flatMap(([name, { method }]) => (method === "POST" ? name : []));

test("a skill or an agent reaches no action: not with a token, and not with the console's port allowed", async () => {
  const user = withoutScan(scratchUser(plainSkill("s")));
  const cordon = await openFor(user);
  const held = await cordon.exec({ command: ["sh", "-c", "echo x > AGENTS.md"], yes: true });
  await cordon.guard.budgetInit({ taskId: "job", budget: 10 });
  const { origin, token, ask } = await startConsole(user);
  const { shown } = (await ask("run", { id: held.id })).files;
  const query = new URLSearchParams({ id: held.id, shown, held: "true", taskId: "job", budget: "20" });

  /** A command that prints the status of a POST to each route, or 000 if it could not connect. */
  const posting = (routes, bearer) => [
    ...["curl", "-s", "-X", "POST", "-H", `authorization: Bearer ${bearer}`, "-w", "%{http_code} "],
    ...routes.flatMap((route) => ["-o", "/dev/null", `${origin}/api/${route}?${query}`]),
  ];
  const sandboxes = {
    s: async (command) => (await cordon.exec({ skill: "s", command, yes: true })).stdout,
    "agent:sh": async (command) =>
      (await cli(user, ["agent", "--yes", "--", "sh", "-c", '"$@"', "sh", ...command])).stdout,
  };
  const effects = async () => [
    existsSync(join(user.project, "AGENTS.md")),
    (await cordon.guard.budgetCheck({ taskId: "job" })).max_tokens,
  ];

  await cordon.allow("s", ["execute=curl"]);
  for (const [holder, run] of Object.entries(sandboxes)) {
    const pending = run(posting(ACTIONS, token));
    // The console is open, so a run may ask there for the port. The person says no.
    const refusing = setInterval(async () => {
      for (const { id } of await ask("host-questions"))
        await ask("answer-host", { id, answer: "no" }, "POST");
    }, 200);
    expect(await pending.finally(() => clearInterval(refusing)), holder).toBe("000 ".repeat(ACTIONS.length));
    await cordon.allow(holder, [`network=${new URL(origin).host}`]);
    expect(await run(posting([...ACTIONS, "session"], "guess")), holder).toBe(
      "401 ".repeat(ACTIONS.length + 1),
    );
  }
  const ownConsole = await sandboxes["agent:sh"](["sh", "-c", "cordon console --json 2>&1; echo ended $?"]);
  expect(ownConsole).toMatch(/ended 2/);
  expect(ownConsole).not.toContain("token=");
  expect(await effects()).toEqual([false, 10]);

  // The control: the same command, with the token and no sandbox.
  const [program, ...args] = posting(["apply", "set-budget"], token);
  expect((await promisify(execFile)(program, args, { env: user.env })).stdout).toBe("200 200 ");
  expect(await effects()).toEqual([true, 20]);
});
