import { mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LiveWorkspace, revisit } from "../../src/workspace/index.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { eventually } from "../support/serving.js";

/** The test itself stands for the run, and writes to `root`. */
function project(files) {
  const [root, home] = [scratchFolder(files), scratchFolder({})];
  let runs = 0;
  async function start(options = {}) {
    const folder = join(home, "runs", `run-${runs++}`);
    mkdirSync(folder, { recursive: true });
    const protection = { paths: [], globs: [], historyFile: join(home, "git-history") };
    const roots = [{ root, covered: [] }];
    const workspace = await LiveWorkspace.open({
      home,
      folder,
      project: root,
      protection,
      roots,
      limitMb: 100,
      ...options,
    });
    const [held, failures] = [[], []];
    workspace.watch({
      ...{ held: (path) => held.push(path), failed: (error) => failures.push(error) },
      ...{ claim: (path) => workspace.settleClaim(path, false), changed() {}, grown() {} },
    });
    await workspace.saved;
    const undo = () => revisit({ home, folder, action: "undo", mayAccept: false });
    return { held, failures, undo, finish: () => workspace.finish() };
  }
  return { root, home, start };
}

test.each([0, 100])(
  "with %i folders watched, new protected files are moved out from among a build's",
  async (watches) => {
    const { root, start } = project({ "src/deep/a.txt": "a" });
    const run = await start({ watches });
    const built = Array.from({ length: 2_200 }, (_, index) => [`out/${index % 20}/${index}.o`, ""]);
    writeTree(root, { ...Object.fromEntries(built), "out/7/.bashrc": "x", "src/deep/AGENTS.md": "x" });
    await eventually(() => run.held.toSorted()).toEqual(["out/7/.bashrc", "src/deep/AGENTS.md"]);
    expect([(await run.finish()).changes.length, run.failures]).toEqual([built.length, []]);

    // This file is past those that are hashed, and an edit to it still stands in the way.
    writeTree(root, { "out/9/989.o": "later" });
    expect(await run.undo()).toMatchObject({ changes: [], conflicts: [{ path: "out/9/989.o" }] });
  },
);

test("a large cache is left as it is, and old copies do not pile up", async () => {
  const { root, home, start } = project({ "target/CACHEDIR.TAG": "", "target/small": "1", "a.txt": "1" });
  writeFileSync(join(root, "target/large"), Buffer.alloc(2 ** 25));
  const stored = () =>
    readdirSync(join(home, "checkpoints"), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.name.match(/^(pack|file)-/))
      .map((entry) => statSync(join(entry.parentPath, entry.name)).size);
  for (let round = 0; round < 2; round++) {
    const run = await start();
    renameSync(join(root, "a.txt"), join(root, "b.txt"));
    rmSync(join(root, "target/small"));
    writeTree(root, { "target/small": `${round}` });
    const { warnings } = await run.finish();
    expect(warnings).toEqual([expect.stringContaining('build output in "target"')]);
    expect(await run.undo()).toMatchObject({ conflicts: [], warnings });
    expect([readdirSync(root), stored()]).toEqual([["a.txt", "target"], [1]]);
  }
});
