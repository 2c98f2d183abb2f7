import { expect, test } from "vitest";
import { everyCommand } from "../support/command-tree.js";
import { faultsOf } from "./faults.js";
import { follow, isRun } from "./follow.js";
import { PAGES, readPage } from "./pages.js";

const named = (pages) => pages.map((page) => [page.path, page]);
const pageAt = (path) => PAGES.find((page) => page.path === path);
const block = (info, text) => `\`\`\`${info}\n${text}\n\`\`\``;

test.each(named(PAGES))("%s has sound commands, files and links", (_, page) => {
  expect(faultsOf(page)).toEqual([]);
});

test.each(named(PAGES.filter(({ blocks }) => blocks.some(isRun))))("the examples of %s work", (_, page) =>
  follow(page),
);

test.each("getting-started skills permissions commands library hosts coordination limits moving".split(" "))(
  "docs/%s.md has an example that is run",
  (name) => expect(pageAt(`docs/${name}.md`).blocks.some(isRun)).toBe(true),
);

test("the README links every page, and the table of commands names every command", () => {
  const linked = pageAt("README.md").links.map((link) => link.split("#")[0]);
  expect(PAGES.map(({ path }) => path).filter((path) => !linked.includes(path))).toEqual(["README.md"]);
  const listed = pageAt("docs/commands.md").spans.map((span) => span.split(" ")[0]);
  expect(
    everyCommand()[0]
      .commands.map((one) => one.name())
      .filter((name) => !listed.includes(name)),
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
  ["[a](limits.md#walk)", "no such heading"],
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
