import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { allBut, LINUX_ONLY } from "../../linux-only.js";

test.each(LINUX_ONLY)("what macOS leaves out of $file still exists", ({ file, titles = [] }) => {
  const source = readFileSync(file, "utf8");
  expect(titles.filter((title) => !source.includes(title))).toEqual([]);
});

test("no title leaves out a test in another file", () => {
  const wholeFiles = LINUX_ONLY.filter(({ titles }) => !titles).map(({ file }) => file);
  const caught = readdirSync("test", { recursive: true })
    .map((path) => `test/${path}`)
    .filter((path) => path.endsWith(".test.ts") && !wholeFiles.includes(path))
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
