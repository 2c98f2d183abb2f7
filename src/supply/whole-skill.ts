// Makes sure that a skill which is installed has all its content, and no stand-in for any of it.
import { copyFileSync, existsSync, mkdirSync, readdirSync, realpathSync, rmSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { readBoundedFile } from "../config/index.js";
import { CordonError, orUndefined } from "../errors.js";
import { isWithin } from "../policy/index.js";
import { isRoutine, readContent, readSkillFile, type Skill } from "../skill/index.js";
import type { Fetched } from "./fetcher.js";
import { LFS_POINTER_BYTES, parseLfsPointer } from "./lfs.js";
import { megabytes, SOURCE_LIMITS, unsafeSource } from "./tree-writer.js";

/** @limit Entries that a skill's links bring along */
const MAX_SHARED_ENTRIES = 10_000;

export function requireSound(fetched: Fetched, folder: string): void {
  const bad = fetched.bad.find(({ path }) => isWithin(join(fetched.root, path), folder));
  if (bad) throw unsafeSource(`The skill cannot be installed: ${bad.reason}.`);
}

/** Fetches what a skill's folder lacks, and replaces each link to elsewhere in its source with a copy. */
export async function fillIn(fetched: Fetched, folder: string): Promise<void> {
  await fetched.complete?.(folder);
  requireSound(fetched, folder);
  // A folder is the user's own, and a link there could lead to any of their files.
  if (fetched.source.type === "folder") return;
  const source = realpathSync.native(fetched.root);
  const copied = { entries: 0, bytes: 0 };

  async function copy(from: string, to: string): Promise<void> {
    const real = realpathSync.native(from);
    const name = relative(folder, to);
    if (!isWithin(real, source) || isWithin(to, real))
      throw unsafeSource(`The skill cannot be installed: ${name} is a link that leaves the skill.`);
    await fetched.complete?.(real);
    requireSound(fetched, real);
    const stats = statSync(real);
    copied.bytes += stats.isFile() ? stats.size : 0;
    if (
      ++copied.entries > MAX_SHARED_ENTRIES ||
      copied.bytes > SOURCE_LIMITS.downloadBytes ||
      name.split("/").length > SOURCE_LIMITS.pathDepth
    ) {
      const limit = `${MAX_SHARED_ENTRIES} entries or ${megabytes(SOURCE_LIMITS.downloadBytes)}`;
      throw unsafeSource(
        `The skill cannot be installed: its links go round in a circle, or lead to more than ${limit}.`,
      );
    }
    rmSync(to, { force: true });
    if (stats.isFile()) return copyFileSync(real, to);
    mkdirSync(to);
    for (const entry of readdirSync(real)) await copy(join(real, entry), join(to, entry));
  }

  const { root, omitted } = readContent(folder);
  for (const { path, reason } of omitted)
    if (reason === "link that leaves the skill") await copy(join(root, path), join(root, path));
}

/** The paths of the submodules that a checkout or an archive at or above `root` lists and does not have. */
function emptySubmodules(root: string, above = root): string[] {
  const listed = orUndefined(() => readBoundedFile(join(above, ".gitmodules"), 2 ** 20).toString()) ?? "";
  const empty = Array.from(listed.matchAll(/^\s*path\s*=\s*(.*\S)/gm), ([, path = ""]) => join(above, path))
    .filter((path) => isWithin(path, root) && !orUndefined(() => readdirSync(path))?.length)
    .map((path) => relative(root, path));
  const isTop = dirname(above) === above || existsSync(join(above, ".git"));
  return isTop ? empty : [...empty, ...emptySubmodules(root, dirname(above))];
}

/** Throws if a link, an LFS pointer or an empty submodule stands for content that would not be installed. */
export function requireWhole(skill: Skill, isFromGit: boolean): void {
  const refuse = (what: string, fix: string) =>
    new CordonError("UNSAFE_SOURCE", `${skill.name} cannot be installed: ${what}.`, { fix });
  const fromGit = "add it by its repository's address, which fetches that too.";
  const lost = skill.omitted.find((omitted) => !isRoutine(omitted));
  if (lost)
    throw refuse(
      `${lost.path} is a ${lost.reason}`,
      `Replace it with a file. If it leads to a file in the same repository, ${fromGit}`,
    );
  if (isFromGit) return;
  const pointer = skill.files.find(
    (file) => !file.link && file.size < LFS_POINTER_BYTES && parseLfsPointer(readSkillFile(skill, file)),
  );
  if (pointer)
    throw refuse(
      `${pointer.path} is only a Git LFS pointer`,
      `Run \`git lfs pull\` in its clone, or ${fromGit}`,
    );
  const [submodule] = emptySubmodules(skill.root);
  if (submodule !== undefined)
    throw refuse(
      `${submodule} is a submodule with no files`,
      `Run \`git submodule update --init\` in its clone, or ${fromGit}`,
    );
}
