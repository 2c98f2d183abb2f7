import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { connect } from "../mcp/clients.js";
import { cli, openFor, scratchUser, withoutScan } from "../support/cordon.js";
import { fetchingSkill } from "../support/fetching-skill.js";
import { startServer } from "../support/servers.js";
import { follow, openPage, press, shows, startConsole } from "./browser.js";

async function withConsole() {
  const server = await startServer();
  const user = withoutScan(scratchUser(fetchingSkill(), { CORDON_AUTO_APPROVE: "1" }));
  const served = await startConsole(user);
  const input = { urls: [server.url] };
  const run = async () => (await cli(user, ["run", "web", "--json", "--input", JSON.stringify(input)])).json;
  const question = () =>
    vi.waitUntil(async () => (await served.ask("host-questions"))[0], { timeout: 60_000 });
  return { ...served, server, user, input, run, question };
}

test("a person answers on the page for a run that an agent started, and finds the answer in its receipt", async () => {
  const { url, user, server, input } = await withConsole();
  const page = await openPage(url);
  await shows(page, "Nothing is waiting");
  await follow(page, "Runs");
  const result = (await connect(user)).call("web__main", input);
  await shows(page, `Allow a connection to ${server.host}, a server on this machine?`);
  expect(await page.title()).toBe("(1) Runs · Cordon");
  await page.setViewportSize({ width: 360, height: 800 });
  const card = await page.getByRole("alert").boundingBox();
  const last = await page.getByRole("button", { name: "Always" }).boundingBox();
  expect(card.height).toBeLessThan(600);
  expect(last.x + last.width).toBeLessThan(card.x + card.width);
  await press(page, "For this run");
  expect(await result).toMatchObject({ output: [200], asked: [{ answer: "run" }] });
  await page.getByRole("alert").waitFor({ state: "detached" });
  await page.locator("tr", { hasText: "Succeeded" }).getByRole("link").click();
  await shows(page, "Allowed for this run");
});

test("an answer needs the token, counts once, and is logged as the console's", async () => {
  const { ask, run, question, origin, user, server } = await withConsole();
  await ask("pulse");
  const receipt = run();
  const { id } = await question();
  expect((await fetch(`${origin}/api/answer-host?id=${id}&answer=run`, { method: "POST" })).status).toBe(401);
  expect((await ask("answer-host", { id, answer: "yes" }, "POST")).error.code).toBe("BAD_INPUT");
  expect(await ask("answer-host", { id, answer: "always" }, "POST")).toEqual({ id });
  expect((await ask("answer-host", { id, answer: "no" }, "POST")).error.code).toBe("NOT_FOUND");
  expect((await receipt).output).toEqual([200]);
  const cordon = await openFor(user);
  expect((await cordon.allow("web", [])).allowed).toEqual([`network=${server.host}`]);
  expect(await cordon.audit({ event: "host_answered" })).toMatchObject([
    { details: { answer: "always", decidedBy: { channel: "console" } } },
  ]);
});

test("a console that no browser has opened is not asked, nor is one for a program that has only `ask`", async () => {
  const { ask, run, user, input } = await withConsole();
  const unopened = await run();
  await ask("pulse");
  const own = await (await openFor(user, { ask: async () => true })).run({ skill: "web", input });
  for (const { output, asked } of [unopened, own]) expect([output, asked]).toEqual([["denied"], undefined]);
});

test.each(["SIGTERM", "SIGKILL"])("a run stops waiting when the console ends by %s", async (signal) => {
  const { ask, run, question, child } = await withConsole();
  await ask("pulse");
  const receipt = run();
  await question();
  child.kill(signal);
  await once(child, "close");
  expect(await receipt).toMatchObject({ output: ["denied"], asked: [{ answer: "none" }] });
  expect((await run()).asked).toBeUndefined();
});

test("a run that ends takes its question back", async () => {
  const { ask, question, user, input } = await withConsole();
  await ask("pulse");
  const stop = new AbortController();
  const receipt = (await openFor(user)).run({ skill: "web", input, signal: stop.signal });
  const { id } = await question();
  stop.abort();
  await receipt;
  expect(await ask("host-questions")).toEqual([]);
  expect((await ask("answer-host", { id, answer: "always" }, "POST")).error.code).toBe("NOT_FOUND");
});
