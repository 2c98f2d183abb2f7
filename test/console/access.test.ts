import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { expect, test } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { ROUTES } from "../../src/console/routes.js";
import { cli, openFor, pythonSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { atTerminal } from "../support/terminal.js";
import { startConsole } from "./browser.js";

async function send(url, headers = {}, method = "GET") {
  const [response] = await once(request(url, { method, headers }).end(), "response");
  return response.resume();
}

const makeInteractive = (user) =>
  writeTree(user.home, { ".config/cordon/cordon.yaml": "approvals: interactive\n" });

test("every data route answers 401 without the token, and only its own Host and Origin are served", async () => {
  const user = scratchUser();
  const { url, origin, token, child } = await startConsole(user);
  const status = async (path, ...rest) => (await send(origin + path, ...rest)).statusCode;
  const own = { authorization: `Bearer ${token}` };
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#token=[\w-]{43}$/);
  for (const [name, { method }] of [...Object.entries(ROUTES), ["session", { method: "POST" }]]) {
    expect(await status(`/api/${name}`, {}, method), name).toBe(401);
    expect(
      await status(`/api/${name}?token=${token}`, { authorization: `Bearer ${token}x` }, method),
      name,
    ).toBe(401);
  }
  expect(await status("/api/pulse", own)).toBe(200);
  expect(await status("/api/pulse", { ...own, origin })).toBe(200);
  for (const other of [
    { host: "other.example" },
    ...["https://other.example", "null", "http://127.0.0.1:1"].map((origin) => ({ origin })),
  ])
    expect(await status("/api/pulse", { ...own, ...other })).toBe(403);
  expect(await status("/api/undo?id=x", own)).toBe(405);
  for (const path of ["/api/constructor", "/%2e%2e/cli.js", "//"]) expect(await status(path, own)).toBe(404);
  for (const path of [
    "skills?offset=-1",
    "audit?since=yesterday",
    "audit?text=%00",
    "run",
    `runs?text=${"x".repeat(201)}`,
  ])
    expect(await status(`/api/${path}`, own), path).toBe(400);

  const policy = (await send(origin)).headers["content-security-policy"];
  expect(policy).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
  expect(policy).not.toMatch(/unsafe|\*|https?:/);
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
  const log = (await cli(user, ["audit", "export"])).stdout;
  expect(log).toContain("console_started");
  expect(log).not.toContain(token);
});

test("names a bad port, a busy one and a bad environment", async () => {
  const user = scratchUser();
  const { port } = new URL((await startConsole(user)).url);
  expect((await cli(user, ["console", "--port", port])).stderr).toContain("Cannot listen");
  expect((await cli(user, ["console", "--port", "http"])).stderr).toContain("--port cannot be");
  expect((await cli(user, ["console", "--env", "../x"])).stderr).toContain("environment");
});

test("with approvals: interactive, only a terminal gets a link, and Enter gives another", async () => {
  const user = scratchUser();
  makeInteractive(user);
  const refused = await cli(user, ["console", "--json"]);
  expect(refused).toMatchObject({ code: 2, json: { error: { code: "TERMINAL_REQUIRED" } } });
  expect(refused.stdout + refused.stderr).not.toContain("token=");

  const keys = ["\r", "\u0003"];
  const linksIn = (screen) => new Set(screen.match(/token=[\w-]{43}/g)).size;
  const person = (screen) =>
    screen.includes("Ctrl-C") && linksIn(screen) === 3 - keys.length ? (keys.shift() ?? "") : "";
  const { code, text } = await atTerminal(user, ["cordon", "console"], person);
  expect({ code, links: linksIn(text) }).toEqual({ code: 0, links: 2 });
});

test("a console that no person started stops approving once approvals become interactive", async () => {
  const user = scratchUser(
    pythonSkill("reader", "def main(): return 1", { permissions: { filesystem: "read" } }),
  );
  const cordon = await openFor(user);
  const id = await cordon.run({ skill: "reader" }).catch((error) => error.details.requestId);
  const { ask } = await startConsole(user);
  makeInteractive(user);
  const { shown } = await ask("request", { id });
  expect(await ask("approve", { id, shown }, "POST")).toMatchObject({ error: { code: "TERMINAL_REQUIRED" } });
  expect(await cordon.requests()).toHaveLength(1);
});

test("the page's libraries are in the page alone, with their licences", () => {
  const licences = readFileSync(builtFile("THIRD-PARTY-LICENCES.txt"), "utf8");
  const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
  for (const name of ["react", "react-dom", "chart.js"]) {
    expect(licences).toContain(`# ${name}\n`);
    expect(Object.keys(dependencies)).not.toContain(name);
  }
  const holdsReact = (file) => readFileSync(builtFile(file), "utf8").includes("react.dev/errors");
  expect(["console/page.js", "command.js"].map(holdsReact)).toEqual([true, false]);
});

test("other commands load neither a server nor a line reader", async () => {
  const listing = 'process.on("exit", () => console.error(process.moduleLoadList.join("\\n")));';
  const user = scratchUser({ "listing.cjs": listing }, { NODE_OPTIONS: "--require ./listing.cjs" });
  const heavy = async (...args) =>
    (await cli(user, args)).stderr.match(/(?<=^NativeModule )(http|readline)$/gm);
  expect(await heavy("list")).toBeNull();
  expect(await heavy("console", "--help")).toBeNull();
  expect(await heavy("console", "--env", "../x")).toContain("readline");
});
