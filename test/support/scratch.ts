import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

/** Writes `{ "relative/path": content }` under a folder and returns the folder. */
export function writeTree(root, files) {
  mkdirSync(root, { recursive: true });
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

/** A new folder that is removed when the current test ends. */
export function scratchFolder(files = {}, parent = tmpdir()) {
  const root = realpathSync(mkdtempSync(join(parent, "cordon-test-")));
  onTestFinished(() => {
    try {
      rmSync(root, { recursive: true, force: true });
    } catch {
      // It holds a folder that cannot be entered, or a path too long for Node.
      execFileSync("chmod", ["-R", "u+rwX", root]);
      execFileSync("rm", ["-rf", root]);
    }
  });
  return writeTree(root, files);
}
