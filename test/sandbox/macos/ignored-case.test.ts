// A Mac's disk ignores case. Here a name that is missing is looked for again in any case.
import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { findHolds } from "../../../src/workspace/holds.js";
import { prepareCopy } from "../../../src/workspace/off-loop.js";
import { readLayer } from "../../../src/workspace/read-layer.js";
import { scratchFolder } from "../../support/scratch.js";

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
  return { ...fs, lstatSync: (path, options) => fs.lstatSync(spelled(path), options) };
});

test("changing only the case of a name does not delete the file", () => {
  const source = scratchFolder({ "notes.txt": "kept", "docs/a": "", "docs/b": "" });
  const layer = prepareCopy({ path: source, source, hidden: [] }, join(scratchFolder(), "layer"), 10);
  rmSync(join(layer.folder, "docs/b"));
  for (const name of ["notes.txt", "docs"])
    renameSync(join(layer.folder, name), join(layer.folder, name.toUpperCase()));
  expect(readLayer(layer).filter(({ type }) => type === "gone")).toEqual([{ path: "docs/b", type: "gone" }]);
});

test("a protected path is held back in any case or Unicode form", () => {
  const root = scratchFolder();
  const paths = ["SKILLS/kit/run.py", ".ENV.local", "cafe\u0301/x", ".Git/Hooks/pre-commit"];
  const written = [...paths, "skills.txt"].map((path) => ({ path, before: null, after: { type: "file" } }));
  const holds = findHolds(
    root,
    written,
    ["skills", ".env.local", "caf\u00e9"].map((path) => join(root, path)),
  );
  expect([...holds.keys()]).toEqual(paths);
});
