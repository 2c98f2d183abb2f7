import { appendFileSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, openFor, scratchUser } from "../support/cordon.js";

const EXAMPLE = join(import.meta.dirname, "../../examples/swarm");

test("the example is approved, from any folder, with figures from its file", async () => {
  const { code, json } = await cli(scratchUser(), [
    "swarm",
    "run",
    join(EXAMPLE, "plan.yaml"),
    "--yes",
    "--json",
  ]);
  expect({ code, verdict: json.verdict }).toEqual({ code: 0, verdict: "APPROVED" });
  expect(json.result).toMatchObject({
    data_analyst: { total: 13357, regions: { South: { total: 5060.5, change_percent: -47.9 } } },
    risk_assessor: { rows: 12, problems: [] },
    strategy_advisor: { needs_attention: "South" },
  });
});

test("a person sees its progress and a report, and another file gives another result", async () => {
  const user = scratchUser();
  cpSync(EXAMPLE, user.project, { recursive: true });
  appendFileSync(join(user.project, "sales.csv"), "1013,2026-03,South,5000\r\n1014,2026-01,West,2000\r\n");
  const { stdout, stderr } = await cli(user, ["swarm", "run", "plan.yaml", "--yes"]);
  expect(stderr).toMatch(/started +data_analyst\n.*succeeded +strategy_advisor\n/s);
  expect(stdout).toMatch(/^APPROVED +swarm-\w+, merge, \d+ of 5000 tokens/);
  expect(stdout).toMatch(/risk_assessor +skill +succeeded +1 +\d+ +[\d.]+ s/);
  expect(stdout).toContain('"needs_attention": "West"');
});

test("a spreadsheet's semicolons and a region's other spellings change nothing, and no rows is no result", async () => {
  const user = scratchUser();
  cpSync(EXAMPLE, user.project, { recursive: true });
  const cordon = await openFor(user, { yes: true });
  const clean = readFileSync(join(EXAMPLE, "sales.csv"), "utf8");
  const runOn = (text) => {
    writeFileSync(join(user.project, "sales.csv"), text);
    return cordon.swarmRun({ plan: "plan.yaml" });
  };
  const typed = clean.replace("North", "NORTH").replace("South", "South.").replaceAll(",", ";");
  expect((await runOn(typed)).result).toEqual((await runOn(clean)).result);
  expect((await runOn(clean.split("\n")[0])).error.message).toContain("no sales below line 1");
});
