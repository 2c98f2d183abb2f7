import { readdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { atRealPath } from "../../src/workspace/without-links.js";
import { scratchFolder } from "../support/scratch.js";

test("a folder that becomes a link while it is in use does not lead a write out of the workspace", () => {
  const [root, outside] = [scratchFolder({ "a/b/old.txt": "" }), scratchFolder()];
  const [folder, file] = [join(root, "a/b"), join(root, "a/b/new.txt")];
  atRealPath(root, file, (fixed) => {
    renameSync(folder, join(root, "moved"));
    symlinkSync(outside, folder);
    writeFileSync(fixed, "");
  });
  expect([readdirSync(join(root, "moved")), readdirSync(outside)]).toEqual([["new.txt", "old.txt"], []]);
  expect(() => atRealPath(root, file, (fixed) => writeFileSync(fixed, ""))).toThrow("ENOTDIR");

  writeFileSync(file, "");
  expect(readdirSync(outside)).toEqual(["new.txt"]);
});
