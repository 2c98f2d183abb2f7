// A job of the kind that public skills have: start a server, let the user click in a browser, and read their choice.
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, openFor, scratchUser } from "../support/cordon.js";
import { stopAfterTest } from "../support/serving.js";

test("a skill's server shows a page and collects a choice, after the one command that the first run gives", async () => {
  const user = scratchUser();
  cpSync("test/fixtures/skills/preview", join(user.project, ".agents/skills/preview"), { recursive: true });
  stopAfterTest(await openFor(user));
  const exec = (line) => cli(user, ["exec", "preview", "--yes", "--", ...line.split(" ")]);
  const cordon = async (line) => (await cli(user, line.split(" "))).stdout;

  const first = await exec("sh scripts/start.sh first");
  await cordon(/cordon (allow \S+ serve=true)/.exec(first.stderr)[1]);
  const started = await exec("sh scripts/start.sh pages");
  expect(started.code, started.stderr).toBe(0);
  const [, url] = /Still running.*\n +port \d+ is at (\S+)/.exec(started.stderr);
  expect(await cordon("ps")).toContain(url);

  writeFileSync(join(user.project, "pages/index.html"), "Red or blue?");
  expect(await (await fetch(url)).text()).toBe("Red or blue?");
  await fetch(url, { method: "POST", body: "blue" });
  expect(readFileSync(join(user.project, "pages/choice"), "utf8")).toBe("blue");
  expect((await exec("python scripts/choice.py pages")).stdout).toBe("blue\n");
  expect(await cordon("logs preview")).toContain('"POST / HTTP/1.1" 204');

  expect(await cordon("stop preview")).toMatch(/Stopped.*added +pages\/choice/s);
  expect(await cordon("ps")).toContain("Nothing is running");
  await cordon("undo --force");
  expect(existsSync(join(user.project, "pages"))).toBe(false);
}, 180_000);
