// The questions that people come with, answered in a browser from real runs.
import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FORMATS, startProvider } from "../support/billing-provider.js";
import { openFor, pythonSkill, scratchUser, servicesFor, startCli, withoutScan } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { decide, follow, openPage, press, shows, startConsole } from "./browser.js";

const card = (page, title) =>
  page.locator("section.card", { has: page.getByRole("heading", { name: title }) });

test("a person watches an agent, allows the host that it was denied, stops it, and undoes its work", async () => {
  const server = await startProvider();
  const user = scratchUser();
  const has = (path) => existsSync(join(user.project, path));
  const { model, path, request } = FORMATS.messages;
  const body = JSON.stringify({ model, ...request("Hello", 50) });
  const callModel = `curl -sf -H 'content-type: application/json' -d '${body}' ${server.url}${path}`;
  const script = `curl -s docs.invalid; touch first.txt; until [ -e go ]; do sleep 0.2; done; ${callModel} && touch fetched.txt; sleep 600`;
  const agent = startCli(user, [
    "agent",
    "--yes",
    "--task-id",
    "chores",
    "--budget",
    "100000",
    "--",
    "sh",
    "-c",
    script,
  ]);
  const exited = once(agent, "exit");
  // With no console open yet, the first connection is denied and not asked about.
  await expect.poll(() => has("first.txt"), { timeout: 120_000 }).toBe(true);
  const page = await openPage((await startConsole(user)).url);
  const running = card(page, "agent:sh");
  await running.locator("li", { hasText: "first.txt" }).waitFor();
  await decide(running.locator("li", { hasText: "docs.invalid" }), "Allow");
  writeTree(user.project, { go: "" });
  await press(page, "For this run");
  await running.locator("li", { hasText: server.host }).getByText("Allowed").waitFor();
  await running.locator("li", { hasText: "fetched.txt" }).waitFor();
  await running.getByText(`${server.calls[0].tokens} tokens in 1 model call`).waitFor();

  await (await openFor(user)).guard.budgetSet({ taskId: "chores", budget: "$0.0001" });
  await card(page, "Budgets near").getByText("of $0.0001").waitFor();
  await follow(running, "chores");
  await page.locator(".facts").getByText("Near its cap").waitFor();
  await follow(page, "Overview");
  await decide(card(page, "Budgets near"), "Raise", () => page.keyboard.type("$5"));
  await card(page, "Budgets near").waitFor({ state: "detached" });
  await follow(running, "What it has run");
  await page.locator("tr", { hasText: "agent:sh" }).waitFor();
  await follow(page, "Overview");

  await running.getByRole("button", { name: "Stop…" }).press("Enter");
  await page.keyboard.press("Escape");
  await page.locator("button:focus", { hasText: "Stop…" }).waitFor();
  expect(agent.exitCode).toBeNull();
  await decide(running, "Stop");
  await exited;
  await shows(page, "No agent or server is up");

  await follow(page, "Runs");
  await page.getByRole("searchbox", { name: "Changed file" }).fill("fetched");
  await page.waitForURL(/file=fetched/);
  await page.reload();
  await follow(page, "agent:sh");
  await shows(page, "It was stopped in the console.");
  await decide(page, "Undo", (dialog) => dialog.getByRole("checkbox").press("Space"));
  await shows(page, "Partly undone");
  expect(["first.txt", "fetched.txt", "go"].map(has)).toEqual([false, false, true]);
  await page.locator(".facts div", { hasText: "Approved by" }).getByRole("link").click();
  await page.locator("details[open]", { hasText: "confirmation_response" }).waitFor();

  await follow(page, "Access");
  await decide(page.locator("li", { hasText: "network=docs.invalid" }), "Revoke");
  await shows(page, "You have added none");
});

test("the first page lists what is wrong, and each thing is settled in place", async () => {
  const user = scratchUser({
    "vendor/notes/SKILL.md": "---\nname: notes\ndescription: Takes notes\n---\n",
    ...pythonSkill("faulty", 'def main(**_): raise ValueError("no such ledger")'),
  });
  writeTree(withoutScan(user).home, { ".ssh/id_rsa": "decoy" });
  const cordon = await openFor(user);
  await cordon.add("./vendor/notes", { yes: true });
  await cordon.exec({ command: ["sh", "-c", "cat ~/.ssh/id_rsa; echo Be brief. > AGENTS.md"], yes: true });
  const plan = { goal: "Sum up", agents: [{ name: "adder", skill: "faulty", retries: 1 }] };
  const swarm = await cordon.swarmRun({ plan, yes: true });
  rmSync(join(user.project, ".agents/skills/notes/SKILL.md"));
  await cordon.guard.budgetInit({ taskId: "job", budget: 100 });
  await cordon.guard.budgetSpend({ taskId: "job", agent: "greedy", tokens: 999, reason: "Read everything" });
  await cordon.setSecret("API_KEY", "decoy-value", { hosts: ["api.invalid"] });
  await cordon.permission.request({
    ...{ agent: "data_analyst", resource: "EMAIL", scope: "send:team" },
    justification: "Need to send the quarterly report to finance",
  });
  await cordon.blackboard.write({ key: "long", value: `${"word ".repeat(5000)}finale` });

  const { url, origin } = await startConsole(user);
  const page = await openPage(url);
  await card(page, "Attempts on credentials").getByText("id_rsa").waitFor();
  await card(page, "do not match their lock").getByText("notes", { exact: true }).waitFor();
  await shows(page, "Shut down by a spend of greedy for “Read everything”");
  await decide(card(page, "Budgets near"), "Raise", () => page.keyboard.type("5,000"));
  expect(await cordon.guard.budgetCheck({ taskId: "job" })).toMatchObject({
    max_tokens: 5000,
    can_continue: true,
  });

  await card(page, "Changes that wait").locator("[data-row]").press("Enter");
  await decide(page, "Accept", (dialog) => dialog.locator(".added", { hasText: "Be brief." }).waitFor());
  expect(existsSync(join(user.project, "AGENTS.md"))).toBe(true);

  await follow(page, "Access");
  await decide(card(page, "Stored secrets"), "Remove");
  await decide(card(page, "Grants"), "Revoke");
  expect([(await cordon.secrets()).secrets, (await cordon.permission.activeGrants({})).total]).toEqual([
    [],
    0,
  ]);

  await page.goto(`${origin}/#/swarms?id=${swarm.id}`);
  await page.getByRole("alert").getByText("ValueError: no such ledger").waitFor();
  expect(await page.locator("main").innerText()).not.toContain("Traceback");
  await follow(page, "Its runs");
  await page.locator("tr", { hasText: "faulty" }).first().getByRole("link").click();
  await page
    .locator(".facts div", { hasText: /^Swarm/ })
    .getByText(swarm.id)
    .waitFor();

  await follow(page, "Blackboard");
  await page.locator("summary", { hasText: "long" }).press("Enter");
  await shows(page, "finale");
  await page.goto(`${origin}/#/budgets?offset=500`);
  await shows(page, "This page is past the end");

  await page.goto(`${origin}/#/audit?from=2001-02-02&to=2001-02-01`);
  await shows(page, "The first day comes after the last");
  await follow(page, "Audit");
  await shows(page, "console_started");
  expect(await page.getByLabel("from").inputValue()).toBe("");
  await press(page, "Verify the chain");
  await shows(page, "The chain is whole");
  const { services } = await servicesFor(user);
  await services.shared
    .updateTable("audit_log")
    .set({ details: "edited" })
    .where("event", "=", "budget_set")
    .execute();
  await shows(page, "Changed, and cannot be read");
  await shows(page, "verify it again");
  expect(await page.locator("main").innerText()).not.toContain("The chain is whole");
});
