import { lstatSync, readlinkSync } from "node:fs";
import { join, posix, sep, win32 } from "node:path";
import { systemCodeOf } from "../errors.js";
import type { OmittedPath } from "./skill.js";

const MAX_LINK_HOPS = 40;

export const OMITTED_NAMES = new Map<string, OmittedPath["reason"]>([
  [".git", "git data"],
  ["__pycache__", "Python cache"],
  [".DS_Store", "desktop file"],
  ["Thumbs.db", "desktop file"],
  ["desktop.ini", "desktop file"],
]);

/** Whether a path in a skill is one that a file manager writes when someone looks at a folder. */
export const isDesktopFile = (path: string): boolean =>
  OMITTED_NAMES.get(posix.basename(path)) === "desktop file";

/** Any checkout, Python run or file manager leaves these, so nothing of the skill is lost with them. */
export const isRoutine = ({ reason }: OmittedPath): boolean => [...OMITTED_NAMES.values()].includes(reason);

type Resolution = { path: string } | { refused: "link that leaves the skill" | "link that loops" };

export function readLink(path: string): string {
  return readlinkSync(path).replaceAll(sep, "/");
}

function isLink(path: string): boolean {
  try {
    return lstatSync(path).isSymbolicLink();
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "ENAMETOOLONG"].includes(systemCodeOf(error) ?? "")) return false;
    throw error;
  }
}

/**
 * Follows a relative path one step at a time, as the kernel does. `realpath` would accept a link that
 * steps outside and comes back, which points somewhere else once the skill is copied or renamed.
 */
export function resolveInside(root: string, path: string): Resolution {
  const reached: string[] = [];
  const ahead = path.split("/");
  let hops = 0;
  for (let step = ahead.shift(); step !== undefined; step = ahead.shift()) {
    if (step === "" || step === ".") continue;
    if (step === "..") {
      if (reached.pop() === undefined) return { refused: "link that leaves the skill" };
      continue;
    }
    const next = join(root, ...reached, step);
    if (!isLink(next)) {
      reached.push(step);
      continue;
    }
    if (++hops > MAX_LINK_HOPS) return { refused: "link that loops" };
    // The digest does not cover a link in these folders, so it must not decide where a path ends.
    if ([...reached, step].some((name) => OMITTED_NAMES.has(name) || OMITTED_NAMES.has(name.toLowerCase()))) {
      return { refused: "link that leaves the skill" };
    }
    const target = readLink(next);
    // The Windows test also covers `/`, so the verdict is the same on every platform.
    if (win32.isAbsolute(target)) return { refused: "link that leaves the skill" };
    ahead.unshift(...target.split("/"));
  }
  return { path: reached.join("/") };
}
