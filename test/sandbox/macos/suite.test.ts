import { existsSync, readdirSync, readFileSync } from "node:fs";
import picomatch from "picomatch";
import { expect, test } from "vitest";
import { allBut, LINUX_ONLY } from "../../linux-only.js";

const testFiles = readdirSync("test", { recursive: true })
  .map((path) => `test/${path}`)
  .filter((path) => path.endsWith(".test.ts"));

test.each(LINUX_ONLY)("what macOS leaves out of $file still exists", ({ file, titles = [] }) => {
  const files = testFiles.filter((path) => picomatch.isMatch(path, file));
  expect(files).not.toEqual([]);
  const source = files.map((path) => readFileSync(path, "utf8")).join("\n");
  // The manual's tests are named after its pages.
  const asWritten = (title) => title.replace(/docs\/\S+\.md/, (page) => (existsSync(page) ? "%s" : page));
  expect(titles.filter((title) => !source.includes(asWritten(title)))).toEqual([]);
});

test("no title leaves out a test in another file", () => {
  const wholeFiles = LINUX_ONLY.filter(({ titles }) => !titles).map(({ file }) => file);
  const caught = testFiles
    .filter((path) => !picomatch.isMatch(path, wholeFiles))
    .flatMap((path) => {
      const source = readFileSync(path, "utf8");
      const titles = LINUX_ONLY.flatMap(({ file, titles = [] }) => (file === path ? [] : titles));
      return titles.filter((title) => source.includes(title)).map((title) => `${path}: ${title}`);
    });
  expect(caught).toEqual([]);
});

test("only the tests that are named are left out", () => {
  const names = ["a (b) c", "a b c", "x"];
  expect(names.filter((name) => allBut(["(b)", "x"]).test(name))).toEqual(["a b c"]);
});
