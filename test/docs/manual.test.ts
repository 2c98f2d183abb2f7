import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { faultsOf } from "./faults.js";
import { follow, isRun } from "./follow.js";
import { PAGES, pagesUnder, readPage } from "./pages.js";

const MAX_WORDS = 14_000;
/** The reference is generated from the code, and does not count. */
const MANUAL = PAGES.filter(({ path }) => /^(SECURITY|docs\/(?!reference\/))/.test(path));

const named = (pages) => pages.map((page) => [page.path, page]);
const pageAt = (path) => PAGES.find((page) => page.path === path);
const block = (info, text) => `\`\`\`${info}\n${text}\n\`\`\``;

test.each(named(PAGES))("%s has sound commands, files and links", (_, page) => {
  expect(faultsOf(page)).toEqual([]);
});

test.each(named(PAGES.filter(({ blocks }) => blocks.some(isRun))))("the examples of %s work", (_, page) =>
  follow(page),
);

test.each(named(pagesUnder("test/docs/first-release")))("the programs of %s still work", (_, page) =>
  follow(page),
);

test("the manual is short", () => {
  const words = MANUAL.flatMap(({ source }) => source.trim().split(/\s+/));
  expect(words.length).toBeLessThanOrEqual(MAX_WORDS);
});

test("the README or the manual's index links every page", () => {
  const linked = ["README.md", "docs/README.md"].flatMap((path) =>
    pageAt(path).links.map((link) => join(dirname(path), link.split("#")[0])),
  );
  expect(PAGES.map(({ path }) => path).filter((path) => !linked.includes(path))).toEqual(["README.md"]);
});

test("every page that the code names exists", () => {
  const folders = ["src", "guest", "agents", "bench", "scripts", "examples"];
  const paths = execFileSync("git", ["grep", "-ohE", "docs/[a-z/-]+\\.md", "--", ...folders], {
    encoding: "utf8",
  });
  expect(
    paths
      .trim()
      .split("\n")
      .filter((path) => !existsSync(path)),
  ).toEqual([]);
});

test.each([
  [block("sh not-run=network", "true && cordon add a/b --skil pdf"), "unknown option"],
  [block("console not-run=serves", "$ cordon mpc"), "unknown command"],
  [block("sh notrun=network", "true"), "unknown marks"],
  [block("bash", "true"), "nothing checks"],
  [block("js not-run=network", "await cordon.run({"), "Transform failed"],
  [block("json", "{a: 1}"), "JSON"],
  [block("yaml", "permissions: { files: read }"), "files"],
  [block("yaml file=a/skill.yaml", "approvals: interactive"), "approvals"],
  ["`cordon secret get NAME`", "no command get"],
  ["`cordon undo RUN --hard`", "no flag --hard"],
  ["`src/cli/moved.ts`", "no such path"],
  ["[a](limit.md)", "no such file"],
  ["[a](concepts.md#walk)", "no such heading"],
  ["# Top\n[a](#bottom)", "no such heading"],
])("a page that holds %j is faulted", (source, fault) => {
  expect(faultsOf(readPage("docs/page.md", source)).join("\n")).toContain(fault);
});

test.each([
  block("sh", "cordon show nothing | cat\ntrue"),
  block("console", "$ echo one\ntwo"),
  block("js", 'import { closeCordon } from "cordon-runtime";\ncloseCordon();'),
])("following %j fails", (source) =>
  expect(follow(readPage("docs/page.md", source))).rejects.toThrow("page.md:1"),
);
