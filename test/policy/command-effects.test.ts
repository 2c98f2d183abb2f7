import { expect, test } from "vitest";
import { copiedPaths, reachesEdits } from "../../src/policy/index.js";

test.each([
  ["git add -A >/dev/null 2>&1", true],
  ["git stash > log", true],
  ["git -C app -c a=b commit -m x -a", true],
  ["git add app/", true],
  ["git restore '*.env'", true],
  ["git commit -m 'a > b; git stash' a.txt 2>&1", false],
  ["git stash push -m later a.txt", false],
  ["git reset --soft HEAD~", false],
  ["git my-alias", undefined],
  ["git status; make release", undefined],
])("whether %s reaches the edits to app/prod.env is %s", (script, answer) => {
  expect(reachesEdits(["sh", "-c", script], "/project/app/prod.env")).toBe(answer);
});

test("only the sources of a copy or a new archive count as copied", () => {
  expect(copiedPaths(["/bin/cp", "-a", "c", "backup"])).toEqual(["c"]);
  expect(copiedPaths(["tar", "-czf", "c.tgz", "c"])).toContain("c");
  expect(copiedPaths(["tar", "xzf", "c.tgz", "-C", "c"])).toEqual([]);
});
