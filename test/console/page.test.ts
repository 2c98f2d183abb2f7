import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { appendAudit } from "../../src/audit/index.js";
import { draft } from "../evolution/support.js";
import { connect } from "../mcp/clients.js";
import { openFor, pythonSkill, scratchUser, servicesFor } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { decide, follow, openPage, press, shows, startConsole } from "./browser.js";

const REPRICE = `import subprocess
def main(price):
    subprocess.run(f"touch {price}.done", shell=True)
    text = open("prices.csv").read()
    open("prices.csv", "w").write(text.replace("4.50", price))
    print("one price moved")
    return {"updated": 1, "id": 1234567890123456789}
`;
const PRICES = "mug,4.50\nplate,6.00\n";

test("a person approves an MCP client's request, reads the run's receipt and diff, and undoes it", async () => {
  const permissions = { filesystem: "write", execute: true };
  const user = scratchUser({ ...pythonSkill("reprice", REPRICE, { permissions }), "prices.csv": PRICES });
  const prices = () => readFileSync(join(user.project, "prices.csv"), "utf8");
  const page = await openPage((await startConsole(user)).url);
  await shows(page, "Nothing is waiting");

  const agent = await connect(user);
  const reprice = () => agent.call("reprice__main", { price: "4.95" });
  expect(await reprice()).toMatchObject({ error: { code: "APPROVAL_REQUIRED" } });
  await follow(page, "reprice");
  await page.locator("li", { hasText: "Read and change files in the project" }).getByText("New").waitFor();
  expect(await page.locator(".flagged").innerText()).toContain('subprocess.run(f"touch {price}.done"');
  expect(await page.title()).toBe("(1) Approvals · Cordon");
  await press(page, "Approve");
  await shows(page, "Nothing has run yet");
  expect(prices()).toBe(PRICES);

  await follow(page, "Watch the runs");
  await shows(page, "Left a request");
  expect(await reprice()).toMatchObject({ ok: true });
  expect(prices()).toBe("mug,4.95\nplate,6.00\n");
  await page.locator("tr", { hasText: "Succeeded" }).getByRole("link").click();
  await shows(page, "one price moved");
  await shows(page, '"updated": 1');
  await shows(page, '"id": 1234567890123456789');
  await page.locator(".removed", { hasText: "mug,4.50" }).waitFor();
  await page.locator(".added", { hasText: "mug,4.95" }).waitFor();

  await decide(page, "Undo", async (dialog) => {
    expect(await dialog.locator("li").allInnerTexts()).toEqual(["Delete 4.95.done", "Restore prices.csv"]);
    expect(prices()).toContain("4.95");
  });
  await shows(page, "Reverted 2 changes");
  expect(prices()).toBe(PRICES);
  expect(existsSync(join(user.project, "4.95.done"))).toBe(false);
  await page.getByRole("button", { name: "Undo" }).waitFor({ state: "detached" });
  await page.locator(".added", { hasText: "mug,4.95" }).waitFor();

  await decide(page, "Redo");
  await shows(page, "Applied again: 2 changes");
  expect(prices()).toContain("mug,4.95");
});

const MARKUP = `<img src=x onerror=alert(1)><script>alert(2)</script>`;
/** A right-to-left override and an escape, which starts a terminal's commands. */
const HIDDEN = "\u202e\u001b";

test("a skill whose name, description and output hold HTML and script is plain text on every page", async () => {
  // Such a name is not taken, and the folder's stands in. It shows in warnings, paths and older runs.
  const name = "<img src=x onerror=alert(1)><script>alert(2)";
  const text = MARKUP + HIDDEN;
  const code = `import pickle
def main(text):
    if not text: pickle.loads(text)  # ${MARKUP}
    print(text)
    open(${JSON.stringify(name)}, "w").write(text)
    return {text: text}
`;
  const tools = [{ name: "main", description: text, handler: "tool.py:main", requires_approval: true }];
  const manifest = { name, description: text, permissions: { filesystem: "write" }, tools };
  const user = scratchUser({
    [`.agents/skills/${name}/odd/skill.yaml`]: JSON.stringify(manifest),
    [`.agents/skills/${name}/odd/tool.py`]: code,
    [`.agents/skills/${name}/${name}/skill.yaml`]: JSON.stringify(manifest),
  });
  writeTree(user.root, { "new/SKILL.md": `---\nname: new\ndescription: ${JSON.stringify(text)}\n---\n` });
  const cordon = await openFor(user);
  const run = await cordon.run({ skill: "odd", input: { text }, yes: true });
  const requestOf = (refused) => refused.catch((error) => error.details.requestId);
  const request = await requestOf(cordon.run({ skill: "odd", input: { text } }));
  const command = await requestOf(cordon.exec({ command: ["echo", MARKUP] }));
  const install = await requestOf(cordon.add(join(user.root, "new")));
  const changed = draft({ description: MARKUP, permissions: { filesystem: "read" } });
  const proposal = await cordon.evolve.propose(changed, { reason: text });
  await cordon.guard.budgetInit({ taskId: MARKUP, description: text });
  await cordon.guard.budgetSpend({ taskId: MARKUP, tokens: 5, reason: "A call", agent: MARKUP });
  await cordon.blackboard.write({ key: "found", value: run.output, agent: MARKUP });
  const plan = { goal: text, agents: [{ name: "one", function: "one" }] };
  const swarm = await cordon.swarmRun({ plan, functions: { one: async () => run.output }, yes: true });
  await cordon.allow("odd", ["env=TZ"]);
  const { services } = await servicesFor(user);
  const older = {
    event: "execution_started",
    skill: MARKUP,
    runId: "00000000-abcdef",
    details: { tool: text },
  };
  await appendAudit(services.store, older, new Date());

  const { url, origin } = await startConsole(user);
  const page = await openPage(url);
  await page.locator(".shell").waitFor();
  const places = [
    ["overview", {}, ["Waiting requests", MARKUP]],
    ["approvals", { id: request }, [name, MARKUP, "U+202E U+001B"]],
    ["approvals", { id: command }, [`Project${user.project}`, MARKUP]],
    ["approvals", { id: install }, ["New skill", MARKUP]],
    ["approvals", { proposal: proposal.id }, ["What the agent says", MARKUP]],
    ["skills", {}, [name, MARKUP, "U+202E"]],
    ["skills", { id: "odd" }, [`name "${name}"`, `pickle.loads(text)  # ${MARKUP}`]],
    ["runs", {}, [MARKUP]],
    ["runs", { id: older.runId }, [`${MARKUP} · ${MARKUP}`]],
    ["runs", { id: run.id }, [`Standard output${MARKUP}U+202E U+001B`, `+${MARKUP}`]],
    ["budgets", {}, [MARKUP]],
    ["budgets", { id: MARKUP }, ["By agent", MARKUP]],
    ["swarms", {}, [MARKUP]],
    ["swarms", { id: swarm.id }, ["Timeline", MARKUP]],
    ["blackboard", {}, [MARKUP]],
    ["audit", {}, [MARKUP]],
    ["audit", { skill: text }, [`Skill: ${MARKUP}`]],
    ["access", {}, [name, "env=TZ"]],
  ];
  for (const [view, params, texts] of places) {
    await page.goto(`${origin}/#/${view}?${new URLSearchParams(params)}`);
    await page.locator(`a[aria-current=page][href="#/${view}"]`).waitFor();
    for (const one of texts) await shows(page, one);
    expect(await page.locator("main :is(img, script, [onerror])").count()).toBe(0);
    expect([...(await page.content())].filter((one) => HIDDEN.includes(one))).toEqual([]);
  }
  const views = await page
    .locator(".sidebar nav a")
    .evaluateAll((links) => links.map(({ hash }) => hash.slice(2)));
  expect([...new Set(places.map(([view]) => view))]).toEqual(views);
  // Should text ever reach such a sink, the browser itself refuses. It logs that, so this is on another page.
  const other = await page.context().newPage();
  await other.goto(origin);
  await expect(other.evaluate(() => Object.assign(document.body, { innerHTML: "<b>" }))).rejects.toThrow(
    "TrustedHTML",
  );
});

test("a link works once, and stays neither in the address nor in any request", async () => {
  const { url, token, ask } = await startConsole(scratchUser());
  const page = await openPage(url);
  await shows(page, "Nothing is waiting");
  expect(page.url()).not.toContain(token);
  expect(await ask("pulse")).toMatchObject({ error: { message: "This needs a token." } });
  await shows(await openPage(url), "This needs a new link");

  await page.goto("about:blank");
  await page.goto(url);
  await shows(page, "Nothing is waiting");
  expect(await page.context().cookies()).toEqual([]);
});

test("the keyboard reaches every view, searches, and rejects; the theme follows the system until chosen", async () => {
  const permissions = { filesystem: "read" };
  const user = scratchUser({
    ...pythonSkill("alpha", "def main(): return 1", { permissions }),
    ...pythonSkill("beta", "def main(): return 2"),
  });
  const cordon = await openFor(user);
  const { url, child } = await startConsole(user);
  const page = await openPage(url, { colorScheme: "dark" });
  await shows(page, "Nothing is waiting");
  const seen = {
    3: "Nothing has run yet",
    4: "No budgets yet",
    5: "No swarm has run",
    6: "is empty",
    7: "console_started",
    8: "No agent holds one",
    0: "Running now",
    2: "alpha",
  };
  for (const key of "34567802") {
    await page.keyboard.press(key);
    await shows(page, seen[key]);
  }
  await page.keyboard.press("/");
  await page.keyboard.type("BET");
  await page.getByRole("link", { name: "alpha" }).waitFor({ state: "detached" });
  for (const key of ["Escape", "j", "Enter"]) await page.keyboard.press(key);
  await page.getByRole("heading", { name: "beta" }).waitFor();

  await expect(cordon.run({ skill: "alpha" })).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
  await page.keyboard.press("1");
  await page.getByRole("link", { name: "View skill" }).focus();
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await shows(page, "Rejected");
  await page.locator("a:focus", { hasText: "Watch the runs" }).waitFor();
  expect(await cordon.requests()).toEqual([]);
  await expect(cordon.run({ skill: "alpha" })).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });

  const red = () =>
    page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.documentElement).backgroundColor)));
  expect(await red()).toBeLessThan(50);
  await press(page, "Light");
  expect(await red()).toBeGreaterThan(200);
  child.kill("SIGTERM");
  await shows(page, "The console is not answering");
});

test("a proposal that waits for a person is applied from the approvals", async () => {
  const user = scratchUser();
  const cordon = await openFor(user);
  await cordon.evolve.propose(draft({ permissions: { filesystem: "read" } }));
  const page = await openPage((await startConsole(user)).url);
  await follow(page, "double");
  await page.locator(".added", { hasText: "return n * 2" }).waitFor();
  await press(page, "Approve");
  await shows(page, "The change is applied");
  expect(await cordon.run({ skill: "double", input: { n: 4 } })).toMatchObject({ output: 8 });
});

test("in a narrow window, no column and no file's name is squeezed out", async () => {
  const code = 'def main(): open("Makefile", "w").write("all:")';
  const user = scratchUser(pythonSkill("maker", code, { permissions: { filesystem: "write" } }));
  const cordon = await openFor(user);
  const { id } = await cordon.run({ skill: "maker", yes: true });
  await cordon.blackboard.write({
    key: "catalogue:draft",
    value: 1,
    agent: "a".repeat(120),
    ttl: 14 * 86_400,
  });
  const { url, origin } = await startConsole(user);
  const page = await openPage(url, { viewport: { width: 390, height: 700 } });
  await shows(page, "Nothing is waiting");
  async function expectWhole(place, text) {
    await page.goto(`${origin}/#/${place}`);
    const found = page.locator("main").getByText(text, { exact: true }).filter({ visible: true });
    const fit = await found.evaluate((element) => {
      const { right } = element.getBoundingClientRect();
      const room = Math.min(innerWidth, element.parentElement.getBoundingClientRect().right);
      return { lines: element.getClientRects().length, isInside: right <= room + 1 };
    });
    expect(fit, text).toEqual({ lines: 1, isInside: true });
  }
  await expectWhole("skills", "Not locked");
  await expectWhole(`runs?id=${id}`, "Makefile");
  await expectWhole("blackboard", "catalogue:draft");
  await shows(page, "Expires in 14 days");
  await page.setViewportSize({ width: 1200, height: 700 });
  await expectWhole("blackboard", "catalogue:draft");
});

test("open views follow what other processes do, and a search leaves only what matches", async () => {
  const user = scratchUser();
  const cordon = await openFor(user);
  const page = await openPage((await startConsole(user)).url);
  await follow(page, "Skills");
  await shows(page, "No skills yet");
  writeTree(user.project, pythonSkill("late", "def main(): return 1"));
  await page.getByRole("link", { name: "late" }).waitFor();

  await follow(page, "Budgets");
  await shows(page, "No budgets yet");
  await cordon.guard.budgetInit({ taskId: "report", budget: 100 });
  await shows(page, "0 of 100");
  await cordon.guard.budgetSpend({ taskId: "report", tokens: 7, reason: "A call", agent: "writer" });
  await shows(page, "7 of 100");

  await follow(page, "Audit");
  await page.getByRole("searchbox").fill("Needle");
  await shows(page, "Nothing matches");
  await cordon.blackboard.write({ key: "needle", value: 1 });
  await shows(page, "key=needle");
  expect(await page.locator("main details").count()).toBe(1);
  await press(page, "Verify the chain");
  await shows(page, "The chain is whole");
});
