// A Mac's disk ignores case. Here a name that is missing is looked for again in any case.
import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { compareLayer } from "../../../src/workspace/collect.js";
import { copyFolder } from "../../../src/workspace/layers.js";
import { readLayer } from "../../../src/workspace/read-layer.js";
import { findHolds } from "../../../src/workspace/record.js";
import { scratchFolder, writeTree } from "../../support/scratch.js";

vi.mock("node:fs", async (original) => {
  const fs = await original();
  const { basename, dirname, join } = await import("node:path");
  const spelled = (path) => {
    if (fs.existsSync(path)) return path;
    const folder = spelled(dirname(path));
    const names = fs.existsSync(folder) ? fs.readdirSync(folder) : [];
    return join(
      folder,
      names.find((name) => name.toLowerCase() === basename(path).toLowerCase()) ?? basename(path),
    );
  };
  const inAnyCase = (name) => [name, (path, ...rest) => fs[name](spelled(String(path)), ...rest)];
  return { ...fs, ...Object.fromEntries(["lstatSync", "readdirSync", "openSync"].map(inAnyCase)) };
});

const copyOf = (source) =>
  copyFolder({ path: source, source, hidden: [] }, join(scratchFolder(), "layer"), 10);
const differencesIn = (layer) => compareLayer(layer, readLayer(layer), 2n ** 63n).differences;

test("changing only the case of a name does not delete the file", () => {
  const layer = copyOf(scratchFolder({ "notes.txt": "kept", "docs/a": "", "docs/b": "" }));
  rmSync(join(layer.folder, "docs/b"));
  for (const name of ["notes.txt", "docs"])
    renameSync(join(layer.folder, name), join(layer.folder, name.toUpperCase()));
  const removed = differencesIn(layer).filter(({ after }) => after === null);
  expect(removed.map(({ path }) => path.toLowerCase())).toEqual(["docs/b"]);
});

test("a protected path is held back in any case or Unicode form", () => {
  const root = scratchFolder();
  const layer = copyOf(root);
  const files = ["SKILLS/kit/run.py", ".ENV.local", "cafe\u0301/x", ".Git/Hooks/pre-commit"];
  writeTree(layer.folder, Object.fromEntries([...files, "skills.txt"].map((path) => [path, "new"])));
  const paths = ["skills", ".env.local", "caf\u00e9"].map((path) => join(root, path));
  const holds = findHolds(layer, differencesIn(layer), { paths, globs: [], historyFile: join(root, "none") });
  expect([...files, "skills.txt"].filter((path) => holds.has(path))).toEqual(files);
});
