import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { escapeGlob, pathMatcher } from "../../src/policy/index.js";
import { apiFor, plainSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const FILES = { ...plainSkill("s"), "open.txt": "open", "keys/a.pem": "DECOY", "locked/a": "kept" };

/** Runs a line for a shell as an agent program would whose rules deny these patterns, from the project's top. */
async function runDenying({ project, env }, line, { read = [], write = [] }, options = {}) {
  const api = await apiFor({ project, env }, { yes: true }, "hook");
  const absolute = (globs) => globs.map((glob) => join(escapeGlob(project), glob));
  const call = { skill: "s", command: ["sh", "-c", line], ...options };
  return api.runRerouted(call, { read: absolute(read), write: absolute(write) });
}

test.each(["keys", "keys/a.pem", "**/*.pem"])("what the pattern %s denies cannot be read", async (glob) => {
  const user = scratchUser(FILES);
  const line = "cat open.txt keys/*";
  expect((await runDenying(user, line, {})).stdout).toBe("openDECOY");
  expect((await runDenying(user, line, { read: [glob] })).stdout).toBe("open");
});

test.each([
  ["a file in the project", "keys/a.pem", "keys"],
  ["a file outside it", "../notes/a", "../notes/a"],
  ["a folder outside it", "../notes", "../notes"],
])("%s stays denied when the user has shared it with the skill", async (_, shared, glob) => {
  const user = scratchUser(FILES);
  writeTree(user.root, { "notes/a": "DECOY" });
  const run = (denied) => runDenying(user, `cat ${shared} ${shared}/a`, denied, { read: [shared] });
  expect((await run({})).stdout).toBe("DECOY");
  expect((await run({ read: [glob] })).stdout).toBe("");
});

test.each([
  ["writing it", "echo b > locked/a"],
  ["removing its folder", "rm -r locked"],
  ["moving its folder", "mv locked moved"],
  ["writing through a link", "ln -s locked/a link; echo b > link"],
  ["a name with a line break", "echo b > 'locked/b\nc'"],
])("a path that may not be changed survives %s", async (_, line) => {
  const user = scratchUser(FILES);
  const { held } = await runDenying(user, `${line}; touch other`, { write: ["locked/*"] });
  expect(held.map(({ path }) => path)).toContainEqual(expect.stringMatching(/^locked/));
  expect(readFileSync(join(user.project, "locked/a"), "utf8")).toBe("kept");
  expect(existsSync(join(user.project, "other"))).toBe(true);
});

test("a folder's name is matched as it is, whatever character it holds", () => {
  const characters = Array.from({ length: 126 }, (_, index) => String.fromCharCode(index + 1));
  const names = characters
    .filter((one) => one !== "/")
    .flatMap((one) => [`a${one}b`, `${one}a`, `a(${one})`]);
  const missed = names.filter((name) => {
    const matches = pathMatcher([`${escapeGlob(`/h/${name}`)}/*.pem`]);
    const below = `/h/${name}/k.pem`;
    return !matches(below) || matches("/h/a") || !pathMatcher(["/**/k.pem"])(below);
  });
  expect(missed).toEqual([]);
});
