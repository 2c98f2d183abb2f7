import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { allBut, LINUX_ONLY } from "../../linux-only.js";

test.each(LINUX_ONLY)("what macOS leaves out of $file still exists", ({ file, titles = [] }) => {
  const source = readFileSync(file, "utf8");
  expect(titles.filter((title) => !source.includes(title))).toEqual([]);
});

test("only the tests that are named are left out", () => {
  const names = ["a (b) c", "a b c", "x"];
  expect(names.filter((name) => allBut(["(b)", "x"]).test(name))).toEqual(["a b c"]);
});
