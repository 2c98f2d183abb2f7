import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { CordonError, messageOf } from "../errors.js";
import { realFolder } from "./content.js";
import { holdsManifest, isManifest } from "./manifest-names.js";
import type { Problem } from "./skill.js";

/** @limit Folder depth searched for skills */
const MAX_DEPTH = 40;
/** @limit Folders searched in any other tree */
const MAX_TREE_FOLDERS = 500_000;
export const SKIPPED_FOLDERS = new Set([".git", "node_modules", "__pycache__", ".venv"]);

interface Step {
  path: string;
  real: string;
  depth: number;
  inSkill: boolean;
}

export interface Search {
  /** Sorted. */
  folders: string[];
  /** Places that were not searched. */
  gaps: (Problem & { cause: "limit" | "unreadable" | "broken link" })[];
}

/**
 * Finds the folders that hold a manifest, each once. Links come last, so a skill is known by its real
 * path where it has one. A link inside a skill is that skill's content, and is never followed.
 */
export function searchFolders(tree: string, maxFolders: number, follows: (link: string) => boolean): Search {
  const folders: string[] = [];
  const gaps: Search["gaps"] = [];
  const gap = (file: string, cause: Search["gaps"][number]["cause"], message: string) =>
    gaps.push({ file, line: 1, message, cause });
  const seen = new Set<string>();
  const starts: Step[] = [{ path: resolve(tree), real: realFolder(tree), depth: 0, inSkill: false }];

  function stepsFrom({ path, real, depth, inSkill }: Step): Step[] {
    const entries = readdirSync(path, { withFileTypes: true });
    const isSkill = entries.some(isManifest);
    if (isSkill) folders.push(path);
    return entries.flatMap((entry) => {
      if (entry.isFile() || SKIPPED_FOLDERS.has(entry.name)) return [];
      const next = { path: join(path, entry.name), depth: depth + 1, inSkill: inSkill || isSkill };
      if (entry.isDirectory()) return [{ ...next, real: join(real, entry.name) }];
      if (!entry.isSymbolicLink() || next.inSkill) return [];
      if (!existsSync(next.path)) gap(next.path, "broken link", "the link leads nowhere");
      else if (statSync(next.path).isDirectory() && follows(next.path)) {
        starts.push({ ...next, real: realpathSync.native(next.path) });
      }
      return [];
    });
  }

  for (const start of starts) {
    const queue = [start];
    for (const step of queue) {
      if (seen.has(step.real)) continue;
      if (seen.size >= maxFolders) {
        gap(tree, "limit", `the search stopped at the limit of ${maxFolders} folders`);
        return { folders: folders.sort(), gaps };
      }
      seen.add(step.real);
      try {
        if (step.depth > MAX_DEPTH) gap(step.path, "limit", `not searched: deeper than ${MAX_DEPTH} folders`);
        else for (const next of stepsFrom(step)) queue.push(next);
      } catch (error) {
        gap(step.path, "unreadable", `not searched: ${messageOf(error)}`);
      }
    }
  }
  return { folders: folders.sort(), gaps };
}

/**
 * Every skill folder in a tree, nested ones included. Throws rather than return part of the answer.
 * The tree may be a stranger's, so a link is followed only when it leads straight to a skill.
 */
export function findSkillFolders(tree: string): string[] {
  const { folders, gaps } = searchFolders(tree, MAX_TREE_FOLDERS, holdsManifest);
  const gap = gaps.find(({ cause }) => cause !== "broken link");
  if (!gap) return folders;
  const [code, fix] =
    gap.cause === "limit"
      ? (["LIMIT_EXCEEDED", "Give a folder further down."] as const)
      : (["BAD_INPUT", "Make it readable, or give a folder beside it."] as const);
  throw new CordonError(code, `${gap.file}: ${gap.message}.`, { fix, details: { folders } });
}

/** Leaves out the folders that lie inside another of them. */
export const outermost = (folders: string[]): string[] =>
  folders.filter((folder) => !folders.some((outer) => folder.startsWith(outer + sep)));
