// Servers, caps, updates and filters, in one browser.
import { expect, test } from "vitest";
import { openFor, plainSkill } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { eventually, servingUser } from "../support/serving.js";
import { decide, follow, openPage, shows, startConsole } from "./browser.js";

test("a person raises caps, finds runs, revokes a server's skill, and cannot approve a hidden update", async () => {
  const user = await servingUser(
    { "vendor/pdf/SKILL.md": "---\nname: pdf\ndescription: A test\n---\n", "vendor/pdf/a.py": "print(1)\n" },
    ["filesystem=write", "execute=true"],
  );
  const { cordon } = user;
  await cordon.add("./vendor/pdf", { yes: true });
  writeTree(user.project, { "vendor/pdf/a.py": "print(2)\n", "vendor/pdf/b.bin": Buffer.from([255, 0]) });
  const update = await (await openFor(user)).update().catch((error) => error.details.requestId);
  await cordon.guard.budgetSet({ taskId: "chores", budget: "$2" });
  await cordon.guard.budgetSet({ daily: true, budget: "$20" });
  await cordon.guard.budgetSet({ daily: true, budget: 1000 });
  const sibling = writeTree(`${user.project}-two`, plainSkill("s"));
  const there = await openFor({ ...user, project: sibling }, { yes: true });
  const elsewhere = await there.exec({ skill: "s", command: ["echo", "elsewhere"] });
  const held = await cordon.exec({
    command: ["sh", "-c", "echo x > AGENTS.md"],
    agent: "writer",
    taskId: "chores",
  });
  const server = await user.sh("touch index.html; python3 -m http.server 0 --bind 127.0.0.1 &");

  const { url, origin } = await startConsole(user);
  const page = await openPage(url);
  const open = (place) => page.goto(`${origin}/#/${place}`);
  await eventually(async () => (await cordon.ps())[0].ports).toHaveLength(1);
  const running = page.locator("section.card", { hasText: "Files written" });
  for (const text of ["Server", (await cordon.ps())[0].ports[0].url, "index.html"])
    await running.getByText(text, { exact: true }).waitFor();

  await follow(page, "pdf");
  await shows(page, "so it cannot be approved here");
  expect(await page.getByRole("button", { name: "Approve" }).isDisabled()).toBe(true);
  const { ask } = await startConsole(user);
  const { shown } = await ask("request", { id: update });
  expect((await ask("approve", { id: update, shown }, "POST")).error.message).toContain("cannot be shown");
  expect(await cordon.requests()).toHaveLength(1);

  await open("budgets?id=chores");
  await shows(page, "No limit in tokens");
  await decide(page, "Raise", async (dialog) => {
    const field = dialog.getByLabel("in dollars");
    await field.fill("1.50");
    await dialog.getByRole("button", { name: "Raise", disabled: false }).press("Enter");
    await dialog.getByText("Give more than $2.00").waitFor();
    await field.fill("5");
  });
  await shows(page, "$0.00 of $5.00");
  await shows(page, "No limit in tokens");
  await open("budgets");
  await decide(page.locator("li", { hasText: "Daily" }), "Raise", (dialog) =>
    dialog.getByLabel("in tokens").fill("2,000"),
  );
  await shows(page, "$0.00 of $20.00 and 0 of 2,000 tokens");

  const listed = () =>
    page.locator("main [data-row]").evaluateAll((links) => links.map(({ hash }) => hash.split("id=")[1]));
  for (const [name, value, runs] of [
    ["Project", user.project, [server, held]],
    ["Project", "-two", [elsewhere]],
    ["Agent", "writer", [held]],
    ["Task", "chores", [held]],
  ]) {
    await open("runs");
    await eventually(listed).toHaveLength(3);
    await page.getByRole("combobox", { name }).fill(value);
    await eventually(listed).toEqual(runs.map(({ id }) => id));
  }
  await page.reload();
  await eventually(() => page.getByRole("combobox", { name: "Task" }).inputValue()).toBe("chores");

  await open(`runs?id=${held.id}`);
  await shows(page, `cordon apply ${held.id}`);
  await decide(page, "Drop");
  await shows(page, "Nothing waits for you any more");

  // The other project's skill has the name of this one's, and must not lead to it.
  const skillLink = page.locator('main a[href^="#/skills?"]');
  await open(`runs?id=${elsewhere.id}`);
  await shows(page, sibling);
  expect(await skillLink.count()).toBe(0);
  await follow(page, "Its audit entries");
  await page.locator("summary", { hasText: "execution_started" }).press("Enter");
  await page.locator("details[open]").getByRole("link").first().waitFor();
  expect(await page.locator('details[open] a[href^="#/skills?"]').count()).toBe(0);

  await open(`runs?id=${server.id}`);
  await skillLink.press("Enter");
  await shows(page, "serve=true");
  await decide(page, "Revoke");
  await page.getByText("serve=true").waitFor({ state: "detached" });
  await user.ending(server.id);
  expect((await cordon.show("s")).allowed).toEqual([]);
  expect((await cordon.show("other")).allowed).not.toEqual([]);
});
