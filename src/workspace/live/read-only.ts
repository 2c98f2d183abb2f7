// Which of a live workspace's existing entries are mounted read-only: those to which a change could be held back.
import { basename, dirname, relative } from "node:path";
import { foldCase, gitFileRole, isProtectedName } from "../../policy/index.js";
import type { Layer } from "../layers.js";
import { gitJudge } from "../protection/git-changes.js";
import { fixedPathTester, type Protection } from "../protection/index.js";
import { outcomeOf } from "../protection/outcome.js";

/** The rules for changes take a layer. In a live workspace, that is the folder itself. */
export const layerOf = (root: string, before?: Layer["before"]): Layer => ({
  mount: { kind: "layer", path: root, source: root, changes: "live", hidden: [] },
  ...{ folder: root, made: new Map(), copiedMb: 0, logs: new Map(), before },
});

export function readOnlyTester(root: string, protection: Protection) {
  const git = gitJudge(outcomeOf(layerOf(root), []), protection.git);
  const isFixed = fixedPathTester(root, protection);
  const isDotGit = (path: string): boolean => foldCase(basename(path === "." ? root : path)) === ".git";

  return (path: string, type: "file" | "folder"): boolean => {
    if (isFixed(path, type)) return true;
    if (isDotGit(path)) return type === "file";
    const repositories = git.repositoriesAround(dirname(path));
    const [innermost] = repositories;
    const name = innermost === undefined ? "" : foldCase(relative(innermost, path));
    const role = innermost === undefined ? "unknown" : gitFileRole(name);
    if (role === "unknown" && !repositories.some(isDotGit))
      return isProtectedName(root, path, type) || git.isNamedBySettings(path, false);
    if (role === "nested") return type === "file";
    return name === "hooks" || (role !== "data" && role !== "state");
  };
}
