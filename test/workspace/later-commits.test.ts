import { expect, test } from "vitest";
import { cli } from "../support/cordon.js";
import { gitUser, host, inside } from "./tools.js";

test("an undo that force cannot pass offers git revert, and one that it can pass offers force", async () => {
  const user = gitUser({ "a.txt": "a\n" });
  host(user, "git init -q; git add -A; git commit -qm one");
  const { id } = await inside(user, "echo b >a.txt; git commit -qam two");
  host(user, "echo edited >a.txt");
  expect((await cli(user, ["undo"])).stderr).toContain(`cordon undo ${id} --force`);

  host(user, "echo b >a.txt; echo c >c.txt; git add -A; git commit -qm three");
  for (const flags of [[], ["--force"]]) {
    const { code, stderr } = await cli(user, ["undo", ...flags]);
    expect(code).not.toBe(0);
    expect(stderr).toMatch(/No undo is possible.*git revert/s);
    expect(stderr).not.toContain("--force");
  }
  host(user, "git revert --no-edit HEAD~1");
  expect(host(user, "cat a.txt c.txt")).toBe("a\nc\n");
});
