// A swarm whose steps ran on another machine. This file runs only on PostgreSQL.
import { expect, test } from "vitest";
import { says, startModel } from "../swarm/providers.js";
import { fleet, squares, startWorker } from "../swarm/queue/fleet.js";
import { follow, openPage, shows, startConsole } from "./browser.js";

test("a swarm on workers, with a model agent, links to its budget, its runs and its entries", async () => {
  const { user, cordon, machine, run } = await fleet();
  const { model } = await startModel(() => says("ok"));
  const plan = squares(1, { model });
  plan.agents.push({ name: "thinker", required: true });
  await startWorker(machine(), "--approver", await cordon.swarmKey());
  const page = await openPage((await startConsole(user)).url);
  await shows(page, "Nothing is waiting");
  await follow(page, "Swarms");
  const { id, verdict } = await run(plan);
  expect(verdict).toBe("APPROVED");

  await follow(page, "Square each number");
  await page.locator("tr", { hasText: "thinker" }).getByText("Succeeded").waitFor();
  await follow(page, "Its budget");
  await page.getByRole("list", { name: "By agent" }).getByText("thinker").waitFor();
  await follow(page, "Its swarm");
  await follow(page, "Its runs");
  await page.reload();
  await follow(page, "square");
  await shows(page, "another machine made the run");
  await follow(page, "Its audit entries");
  await page.locator("summary", { hasText: "execution_started" }).press("Enter");
  await follow(page, `swarm ${id}`);
  await shows(page, "Timeline");
});
