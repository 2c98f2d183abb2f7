// A proposal's own copies of a skill, before and after, and how one takes the installed folder's place.
import { cpSync, existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isPresent } from "../config/index.js";
import { CordonError } from "../errors.js";
import { slashedRelative } from "../policy/index.js";
import type { Services } from "../run/index.js";
import { removeTree } from "../sandbox/index.js";
import { readContent, type SkillContent } from "../skill/index.js";

/** @stores evolution/ Waiting proposals, and the versions that applied ones replaced. */
export const evolutionFolder = (services: Services): string => join(services.cordonHome, "evolution");
export const folderOf = (services: Services, id: string): string => join(evolutionFolder(services), id);

/** Named for the skill, since one with no stated name takes its folder's. */
export const copyOf = (
  services: Services,
  of: { id: string; target: string },
  side: "before" | "after",
): string => join(folderOf(services, of.id), side, of.target);

export const discardCopies = (services: Services, id: string): Promise<void> =>
  removeTree(folderOf(services, id));

const COPY = { recursive: true, verbatimSymlinks: true };

/** Undefined where there is nothing. */
export const digestAt = (path: string): string | undefined =>
  isPresent(path) ? readContent(path).digest : undefined;

export function requireDigest(folder: string, digest: string): void {
  if (digestAt(folder) === digest) return;
  throw new CordonError("INTEGRITY_FAILED", `${folder} is no longer the content that was reviewed.`, {
    fix: "Propose the change again.",
  });
}

/** Copies what the digest covers, with its modes. */
export function copySkill({ root, digest, omitted }: SkillContent, to: string): void {
  const left = new Set(omitted.map(({ path }) => path));
  cpSync(root, to, { ...COPY, filter: (path) => !left.has(slashedRelative(root, path)) });
  requireDigest(to, digest);
}

interface Swap {
  id: string;
  path: string;
  /** The digest that must be there now, or null for nothing. */
  from: string | null;
  to: { copy: string; digest: string } | null;
}

/** Git data and links that lead elsewhere are no part of a skill, but they are the user's. */
function keepOmitted({ root, omitted }: SkillContent, staged: string): void {
  for (const { path, reason } of omitted) {
    const isKept = reason !== "Python cache" && reason !== "special file";
    if (isKept && !isPresent(join(staged, path))) cpSync(join(root, path), join(staged, path), COPY);
  }
}

/** Replaces a skill's folder. Called again after a crash, it finishes. False if the folder holds something else. */
export function swapFolder({ id, path, from, to }: Swap): boolean {
  // Beside the skill, so that renames work, and in a folder that no search for skills enters.
  const work = join(dirname(path), `.${basename(path)}-${id}`);
  const [staged, old] = [join(work, "node_modules/new"), join(work, "node_modules/old")];
  const putBack = () => existsSync(old) && existsSync(staged) && !isPresent(path) && renameSync(old, path);
  try {
    putBack();
    const present = isPresent(path) ? readContent(path) : undefined;
    if (present?.digest === to?.digest) return true;
    if ((present?.digest ?? null) !== from || (present && present.root !== path)) return false;
    rmSync(work, { recursive: true, force: true });
    mkdirSync(dirname(staged), { recursive: true });
    if (to) {
      requireDigest(to.copy, to.digest);
      cpSync(to.copy, staged, COPY);
      if (present) keepOmitted(present, staged);
      requireDigest(staged, to.digest);
    }
    if (present) renameSync(path, old);
    if (to) renameSync(staged, path);
    return true;
  } finally {
    putBack();
    rmSync(work, { recursive: true, force: true });
  }
}
