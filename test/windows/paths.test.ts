// Windows' path rules, for the code that only computes with paths.
import { expect, test, vi } from "vitest";
import { homeFolders } from "../../src/config/index.js";
import { boardOf } from "../../src/coordination/board/entries.js";
import { isWithin, slashedRelative } from "../../src/policy/index.js";
import { lockedSkillSchema } from "../../src/skill/index.js";
import { parseSource } from "../../src/supply/source.js";

vi.mock("node:path", async (original) => (await original()).win32);

test("a path is within a folder in any case, and never on another drive", () => {
  const paths = ["c:\\WORK\\a", "C:/work/a", "C:\\workshop", "C:\\work\\..x", "D:\\work\\a"];
  expect(paths.map((path) => isWithin(path, "C:\\work"))).toEqual([true, true, false, true, false]);
});

test("paths that are stored or reported have forward slashes", () => {
  expect(slashedRelative("C:\\skills\\a", "C:\\skills\\b\\run.py")).toBe("../b/run.py");
  expect(boardOf({ project: "C:\\work" }, { path: "notes\\board.md" })).toBe("notes/board.md");
});

test.each(["..\\board.md", "D:\\board.md"])("the board %s is outside the project", (path) => {
  expect(() => boardOf({ project: "C:\\work" }, { path })).toThrow("not a file inside");
});

test("a lock's path cannot climb by backslashes", () => {
  const entry = (path) => ({
    source: { type: "archive", url: "./a.zip", path },
    digest: `sha256:${"0".repeat(64)}`,
    files: {},
  });
  expect(["a/b", "a\\..\\..\\b"].map((path) => lockedSkillSchema.safeParse(entry(path)).success)).toEqual([
    true,
    false,
  ]);
});

test.each([
  [".\\gone", "C:\\work\\gone"],
  ["~\\gone", "C:\\Users\\me\\gone"],
  ["D:\\gone#main", "D:\\gone"],
])("the source %s is a path", (text, path) => {
  expect(() => parseSource(text, { cwd: "C:\\work", home: "C:\\Users\\me" })).toThrow(
    `${path} does not exist`,
  );
});

test("Cordon's folders are in the profile", () => {
  const HOME = "C:\\Users\\me";
  expect(homeFolders({ HOME }).cordonHome).toBe("C:\\Users\\me\\.local\\state\\cordon");
  expect(homeFolders({ HOME, CORDON_HOME: "~\\cordon" }).cordonHome).toBe("C:\\Users\\me\\cordon");
});
