import { once } from "node:events";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { findProgram, pathFolders } from "../../src/sandbox/index.js";
import { startCli } from "../support/cordon.js";

/** Starts `cordon console`. `ask` calls a data route with the token of its link. */
export async function startConsole(user, args = []) {
  const child = startCli(user, ["console", "--json", ...args]);
  const [printed] = await once(child.stdout, "data");
  const { url } = JSON.parse(printed);
  const { origin, hash } = new URL(url);
  const token = hash.slice("#token=".length);
  async function ask(route, query = {}, method = "GET") {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(`${origin}/api/${route}?${new URLSearchParams(query)}`, { method, headers });
    return response.json();
  }
  return { child, url, origin, token, ask };
}

/** A new browser. Its test fails if a page throws, opens a dialog, breaks its policy or leaves its origin. */
export async function openPage(url, options = {}) {
  const executablePath = findProgram("chromium", pathFolders(process.env));
  const browser = await chromium.launch({
    executablePath,
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  onTestFinished(() => browser.close());
  const profile = await browser.newContext(options);
  const page = await profile.newPage();
  page.setDefaultTimeout(60_000);
  const mishaps = [];
  page.on("pageerror", (error) => mishaps.push(error.message));
  page.on("dialog", (dialog) => mishaps.push(dialog.message()));
  page.on(
    "console",
    (message) => /Content Security|Trusted/.test(message.text()) && mishaps.push(message.text()),
  );
  page.on(
    "request",
    (request) => request.url().startsWith(`${new URL(url).origin}/`) || mishaps.push(request.url()),
  );
  onTestFinished(async () => {
    await profile.close();
    expect(mishaps).toEqual([]);
  });
  await page.goto(url);
  return page;
}

/** Waits until the page's content holds `text`. */
export const shows = (page, text) => page.locator("main", { hasText: text }).waitFor();
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const follow = (page, name) => page.getByRole("link", { name }).first().click();

/** Opens a button's question, and confirms it, with the keyboard alone. `meanwhile` gets the dialog. */
export async function decide(within, label, meanwhile = async (_dialog) => {}) {
  await within.getByRole("button", { name: `${label}…` }).press("Enter");
  const dialog = within.getByRole("dialog");
  await meanwhile(dialog);
  await dialog.getByRole("button", { name: label, exact: true, disabled: false }).press("Enter");
  await dialog.waitFor({ state: "detached" });
}
