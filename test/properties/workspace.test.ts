// Applying a workspace layer, and undoing it.
import * as fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect } from "vitest";
import { hasJournal } from "../../src/workspace/index.js";
import { copyFolder } from "../../src/workspace/layers.js";
import { applyChanges, revisit } from "../../src/workspace/off-loop.js";
import { openFor, scratchUser, withoutScan } from "../support/cordon.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { treeState } from "../support/tree-state.js";
import { holds } from "./holds.js";

/** Stands alone, since a sandbox runs its text. A step that cannot be taken, or that is below a link, is skipped. */
function edit(files, root, steps) {
  for (const { verb, path, other, mode } of steps) {
    const isDirect = (names) =>
      names.every(
        (_, end) =>
          !files
            .lstatSync([root, ...names.slice(0, end)].join("/"), { throwIfNoEntry: false })
            ?.isSymbolicLink(),
      );
    const file = [root, ...path].join("/");
    try {
      if (!isDirect(path)) continue;
      files.mkdirSync([root, ...path.slice(0, -1)].join("/"), { recursive: true });
      if (verb === "move" && isDirect(other)) files.renameSync([root, ...other].join("/"), file);
      if (verb === "chmod" && files.lstatSync(file).isFile()) files.chmodSync(file, mode);
      if (verb === "move" || verb === "chmod") continue;
      files.rmSync(file, { recursive: true, force: true });
      if (verb === "write") files.writeFileSync(file, other.join(), { mode });
      if (verb.endsWith("folder")) files.mkdirSync(file);
      if (verb === "shared folder") files.chmodSync(file, 0o775);
      if (verb === "link") files.symlinkSync(other.join("/"), file);
      if (verb === "link up") files.symlinkSync(["..", ...other].join("/"), file);
      if (verb === "link out") files.symlinkSync(`${"../".repeat(path.length)}outside`, file);
    } catch {}
  }
}

const pathOf = (names) => fc.array(fc.constantFrom(...names), { minLength: 1, maxLength: 3 });
const stepsOf = (names, verbs) =>
  fc.array(
    fc.record({
      verb: fc.constantFrom("write", "write", "folder", "remove", "move", "chmod", ...verbs),
      path: pathOf(names),
      other: pathOf(names),
      mode: fc.constantFrom(0o644, 0o755, 0o444, 0o600),
    }),
    { maxLength: 8, size: "max" },
  );
const PLAIN = ["a", "b", "é c"];
const NAMES = [...PLAIN, "a", ".envrc", ".github", "workflows"];
const LINKS = ["link", "link up", "link out"];
const starts = stepsOf(NAMES, [...LINKS, "shared folder"]);

/** Protected entries, each named from its protected name on, since it may move or go with the folder that holds it. */
const protectedIn = (state, depth = "") =>
  Object.entries(state).flatMap(([path, entry]) => {
    const name = new RegExp(`^${depth}((\\.envrc|\\.github/workflows)(/.*)?)$`).exec(path)?.[1];
    return name && !entry.startsWith("folder") ? `${name} ${entry}` : [];
  });

function leadsOut(project, path) {
  const end = fs.existsSync(join(project, path)) ? fs.realpathSync.native(join(project, path)) : project;
  return !`${end}/`.startsWith(`${project}/`);
}

/** Makes a project under `root`, has `run` change it, and checks it before and after the `undo` that `run` gives. */
async function checkRun(root, start, run) {
  const project = join(root, "project");
  const outside = writeTree(join(root, "outside"), { a: "decoy", "b/a": "decoy" });
  fs.rmSync(project, { recursive: true, force: true });
  edit(fs, writeTree(project, {}), start);
  const [before, decoys] = [treeState(project), treeState(outside)];

  const { held, wanted, undo } = await run(project);
  const after = treeState(project);
  if (held.length === 0) expect(after).toEqual(wanted);
  expect(protectedIn(after)).toEqual(protectedIn(before));
  expect(protectedIn(before, ".*?/")).toEqual(expect.arrayContaining(protectedIn(after, ".*?/")));
  const newLinks = Object.keys(after).filter(
    (path) => after[path].startsWith("link") && after[path] !== before[path],
  );
  expect(newLinks.filter((path) => leadsOut(project, path))).toEqual([]);
  expect(treeState(outside)).toEqual(decoys);

  expect(await undo()).toEqual([]);
  expect([treeState(project), treeState(outside)]).toEqual([before, decoys]);
  return held;
}

/** `meanwhile` is what the person does in the project before the run's changes are applied. */
function inCopy(root, steps, meanwhile = () => {}) {
  return async (project) => {
    const folder = join(root, "run");
    fs.rmSync(folder, { recursive: true, force: true });
    const mount = { kind: "layer", path: project, source: project, changes: "apply", hidden: [] };
    const layer = copyFolder(mount, join(writeTree(folder, {}), "layer"), 10);
    edit(fs, layer.folder, steps);
    const wanted = treeState(layer.folder);
    const startedNs = meanwhile() ?? 2n ** 63n;
    const { held } = await applyChanges({
      ...{ home: root, folder, project, layers: [layer], startedNs },
      ...{
        mountPoints: [],
        protection: { paths: [], globs: [], historyFile: join(root, "history") },
        fileLimitBytes: 2 ** 20,
        apply: true,
      },
    });
    return {
      held,
      wanted,
      undo: async () =>
        hasJournal(folder) ? (await revisit({ home: root, folder, action: "undo" })).conflicts : [],
    };
  };
}

holds("ordinary changes are all applied, and undone", 100, () => {
  const root = scratchFolder();
  return fc.asyncProperty(stepsOf(PLAIN, LINKS), stepsOf(PLAIN, []), async (start, steps) => {
    const held = await checkRun(root, start, inCopy(root, steps));
    expect(held.filter(({ reason }) => reason !== "link" && reason !== "together")).toEqual([]);
  });
});

holds("no change reaches a protected path or leaves the workspace, and undo restores it", 300, () => {
  const root = scratchFolder();
  return fc.asyncProperty(starts, stepsOf(NAMES, LINKS), async (start, steps) => {
    await checkRun(root, start, inCopy(root, steps));
  });
});

holds("a file that the person writes, during a run or after it, is not lost to apply or undo", 100, () => {
  const root = scratchFolder();
  const project = join(root, "project");
  const plain = stepsOf(PLAIN, []);
  return fc.asyncProperty(plain, plain, pathOf(PLAIN), fc.boolean(), async (start, steps, path, during) => {
    fs.rmSync(project, { recursive: true, force: true });
    edit(fs, writeTree(project, {}), start);
    const mine = () => treeState(project)[path.join("/")];
    const write = () => {
      edit(fs, project, [{ verb: "write", path, other: ["mine"], mode: 0o644 }]);
      fc.pre(mine() !== undefined);
      return fs.statSync(join(project, ...path), { bigint: true }).ctimeNs - 1n;
    };
    const { undo } = await inCopy(root, steps, during ? write : undefined)(project);
    if (!during) write();
    expect(mine()).toBe("file 644 mine");
    await undo();
    expect(mine()).toBe("file 644 mine");
  });
});

holds("no mode that a run sets makes a file set-id, or writable by others", 100, () => {
  const root = scratchFolder();
  return fc.asyncProperty(fc.nat(0o7777), async (mode) => {
    const project = writeTree(join(root, "project"), {});
    fs.rmSync(join(project, "a"), { force: true });
    const steps = ["write", "chmod"].map((verb) => ({ verb, path: ["a"], other: [], mode: mode | 0o400 }));
    await inCopy(root, steps)(project);
    expect(fs.statSync(join(project, "a")).mode & 0o7777).toBe((mode & 0o1775) | 0o400);
  });
});

holds("a sandbox's own layer is applied, held back and undone as a copy is", 15, async () => {
  const user = withoutScan(scratchUser());
  const cordon = await openFor(user, { yes: true });
  return fc.asyncProperty(starts, stepsOf(NAMES, LINKS), async (start, steps) => {
    await checkRun(user.root, start, async () => {
      const script = `(${edit})(require("fs"), ".", ${JSON.stringify(steps)});`;
      const { id, ok, stderr, held, changes } = await cordon.exec({ command: ["node", "-e", script] });
      expect(ok, stderr).toBe(held.length === 0);
      const twin = join(user.root, "twin");
      fs.rmSync(twin, { recursive: true, force: true });
      edit(fs, writeTree(twin, {}), [...start, ...steps]);
      const undo = async () => (changes.length > 0 ? (await cordon.undo(id)).conflicts : []);
      return { held, wanted: treeState(twin), undo };
    });
  });
});
