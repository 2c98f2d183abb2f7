import { lstatSync, readlinkSync } from "node:fs";
import { dirname, isAbsolute, join, relative } from "node:path";
import { foldCase, isProtectedName, isWithin, pathMatcher, steersBareRepository } from "../policy/index.js";
import type { Difference } from "./collect.js";
import { type FileState, readState } from "./file-state.js";
import type { HoldReason } from "./journal.js";

const MAX_LINK_HOPS = 40;

const isFileLike = (state: FileState): boolean => state !== null && state.type !== "folder";

/**
 * Where a link would lead once the changes are applied, or nothing if it could leave `root`. `..` is accepted
 * only at the start of a target: further in, a later run could change what it climbs out of.
 */
function destination(root: string, link: string, changed: Map<string, Difference>): string | undefined {
  const targetOf = (path: string): string | undefined => {
    const change = changed.get(relative(root, path));
    if (change) return change.after?.type === "link" ? change.after.target : undefined;
    try {
      return lstatSync(path).isSymbolicLink() ? readlinkSync(path) : undefined;
    } catch {
      return undefined;
    }
  };

  let current = root;
  const pending = link.split("/");
  for (let hops = 0, name = pending.shift(); name !== undefined; name = pending.shift()) {
    current = join(current, name);
    if (!isWithin(current, root)) return undefined;
    const target = current === root ? undefined : targetOf(current);
    if (target === undefined) continue;
    const steps = target.replace(/^(\.\.?(\/+|$))*/, "").split("/");
    if (++hops > MAX_LINK_HOPS || steps.includes("..") || target.includes("\uFFFD")) return undefined;
    pending.unshift(...(isAbsolute(target) ? relative(root, target) : target).split("/"));
    current = isAbsolute(target) ? root : dirname(current);
  }
  return current;
}

/** Decides which of a layer's differences wait for the person, by path. */
export function findHolds(
  root: string,
  differences: Difference[],
  protectedPaths: string[],
  deniedGlobs: string[] = [],
): Map<string, HoldReason> {
  const changed = new Map(differences.map((difference) => [difference.path, difference]));
  const isDenied = pathMatcher(deniedGlobs);
  const folded = protectedPaths.map(foldCase);
  const isProtected = (path: string, type: "file" | "link" | "folder"): boolean => {
    const absolute = foldCase(join(root, path));
    const covers = (other: string): boolean =>
      isWithin(absolute, other) || (type === "link" && isWithin(other, absolute));
    return isProtectedName(root, path, type) || folded.some(covers) || isDenied(join(root, path));
  };

  const hasHead = (folder: string): boolean => isFileLike(readState(root, join(folder, "HEAD")));

  const reasonFor = ({ path, before, after, touched }: Difference): HoldReason | undefined => {
    if ([before, after].some((state) => state && state.type !== "other" && isProtected(path, state.type))) {
      return "protected";
    }
    if (after && steersBareRepository(path, isFileLike(after) && !isFileLike(before), hasHead))
      return "protected";
    if (after?.type === "link") {
      const end = destination(root, path, changed);
      if (end === undefined || isProtected(relative(root, end), "file")) return "link";
    }
    if (before?.type === "other") return "unwritable";
    return touched ? "conflict" : undefined;
  };

  const holds = new Map<string, HoldReason>();
  const keptWhole = new Set<string>();
  for (const difference of differences) {
    const reason = reasonFor(difference);
    if (reason) holds.set(difference.path, reason);
    if (reason === "protected" && difference.removedWith) keptWhole.add(difference.removedWith);
  }
  for (const { path, removedWith } of differences) {
    // A folder that holds something protected cannot be moved or removed, and nothing goes in below a held entry.
    const inherited = removedWith && keptWhole.has(removedWith) ? "protected" : holds.get(dirname(path));
    if (inherited && !holds.has(path)) holds.set(path, inherited);
  }

  // A new folder that would hold nothing but held entries waits with them, so that no empty shell appears.
  const needed = new Set<string>();
  const waiting = new Map<string, HoldReason>();
  for (const { path, before, after } of differences.toReversed()) {
    const shellOf =
      before === null && after?.type === "folder" && !needed.has(path) ? waiting.get(path) : undefined;
    const reason = holds.get(path) ?? shellOf;
    if (reason === undefined) needed.add(dirname(path));
    else {
      holds.set(path, reason);
      waiting.set(dirname(path), reason);
    }
  }
  return holds;
}
