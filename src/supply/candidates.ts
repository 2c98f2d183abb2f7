// From a fetched source to the skills that are taken from it, each with the source that its lock entry will name.
import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, posix, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { CordonError, messageOf } from "../errors.js";
import { isWithin, onWindows, slashedRelative } from "../policy/index.js";
import {
  describeSkillChanges,
  editsIn,
  findSkillFolders,
  installName,
  type LockedSource,
  loadSkill,
  lockedContent,
  outermost,
  peekName,
  readContent,
  readSkillFile,
  type Skill,
  type SkillContent,
} from "../skill/index.js";
import type { Fetched, Fetcher } from "./fetcher.js";
import { contentAt } from "./placement.js";
import { describeSource } from "./source.js";
import { collisionFinder, LINK_ON_WINDOWS, unsafeSource } from "./tree-writer.js";
import { fillIn, requireSound } from "./whole-skill.js";

const MAX_LISTED_NAMES = 40;

/** A skill that has been fetched and loaded, but not yet judged. */
export interface Candidate {
  /** Its folder's name once installed, and its key in the lock. */
  name: string;
  skill: Skill;
  source: LockedSource;
  confirmed: boolean;
  notes: string[];
  siblings: string[];
  indirect: boolean;
  /** `update` found it by following its lock entry, so it is the same skill even if it has moved. */
  followsLock?: boolean;
}

export const noting = (candidate: Candidate, note: string): Candidate => ({
  ...candidate,
  notes: [...candidate.notes, note],
});

const findSkillFoldersIn = (top: string): string[] => (existsSync(top) ? findSkillFolders(top) : []);

/** The folders of the skills that the user named, of every skill, or of the only one. */
export async function selectFolders(
  fetched: Fetched,
  wanted: { names: string[]; all?: boolean },
): Promise<string[]> {
  const top = join(fetched.root, fetched.within ?? "");
  // What was named may be in a submodule.
  if (fetched.within && findSkillFoldersIn(top).length === 0) await fetched.complete?.(top);
  // People write owner/repo/name as often as they write the path.
  if (fetched.within && !existsSync(top) && !fetched.within.includes("/") && wanted.names.length === 0)
    return selectFolders({ ...fetched, within: undefined }, { names: [fetched.within] });
  const mayBeWanted = (folder: string) =>
    wanted.names.length > 0
      ? wanted.names.includes(basename(folder))
      : basename(dirname(folder)) === "skills";
  for (const folder of fetched.submodules ?? [])
    if (isWithin(folder, top) && mayBeWanted(folder)) await fetched.complete?.(folder);
  const label = describeSource(sourceAt(fetched, top));
  const folders = findSkillFoldersIn(top);
  if (folders.length === 0) {
    requireSound(fetched, top);
    throw new CordonError("NOT_FOUND", `${label} holds no SKILL.md or skill.yaml.`, {
      fix: "Check the path and the ref.",
    });
  }
  const nameOf = new Map(folders.map((folder) => [folder, peekName(folder)]));
  const offered = [...new Set(outermost(folders).map((folder) => nameOf.get(folder) ?? ""))].sort();
  const more = offered.length > MAX_LISTED_NAMES ? ` and ${offered.length - MAX_LISTED_NAMES} more` : "";
  const choices = offered.slice(0, MAX_LISTED_NAMES).join(", ") + more;
  if (wanted.names.length === 0 && !wanted.all && offered.length > 1) {
    throw new CordonError("BAD_INPUT", `${label} holds ${offered.length} skills: ${choices}.`, {
      fix: "Choose with --skill NAME, or take them all with --all.",
      details: { skills: offered },
    });
  }
  return (wanted.names.length > 0 ? wanted.names : offered).map((name) => {
    const matches = [
      folders.filter((folder) => nameOf.get(folder) === name),
      folders.filter((folder) => basename(folder) === name || folder === join(top, name)),
    ].find((found) => found.length > 0);
    if (matches) return canonicalCopy(matches, top, name);
    throw new CordonError("NOT_FOUND", `${label} has no skill named ${name}. It has ${choices}.`, {
      fix: "Choose one of those with --skill NAME.",
      details: { skills: offered },
    });
  });
}

/** Repositories repeat a skill under plugin and client folders. The plainest path is the original. */
function canonicalCopy(folders: string[], top: string, name: string): string {
  const rank = (folder: string) => {
    const segments = relative(top, folder).split(sep);
    return segments.length + (segments.some((segment) => segment.startsWith(".")) ? 1000 : 0);
  };
  const best = folders.filter((folder) => rank(folder) === Math.min(...folders.map(rank)));
  if (best.length > 1 && new Set(best.map((folder) => readContent(folder).digest)).size > 1) {
    const paths = best.map((folder) => relative(top, folder));
    throw new CordonError("CONFLICT", `Different skills are named ${name}: ${paths.join(", ")}.`, {
      fix: `Choose by path, such as --skill ${paths[0]}.`,
    });
  }
  return best[0] ?? top;
}

/** Loads the chosen skills and every neighbour that they link to. */
export async function candidatesFrom(fetched: Fetched, folders: string[]): Promise<Candidate[]> {
  const chosen = new Set(folders.map((folder) => realpathSync.native(folder)));
  const loaded = new Map<string, Skill>();
  const linked = new Set<string>();
  const neighbours = (skill: Skill) =>
    skill.siblings
      .map(({ root }) => root)
      .filter((root) => dirname(root) === dirname(skill.root))
      // Beside a fetched tree there is nothing of the source's, while a folder's neighbours are its own.
      .filter((root) => fetched.source.type === "folder" || isWithin(root, fetched.root));
  const reached = new Set(chosen);
  for (const folder of reached) {
    const skill = await loadSound(fetched, folder);
    loaded.set(folder, skill);
    for (const neighbour of neighbours(skill)) {
      reached.add(neighbour);
      linked.add(neighbour);
    }
  }
  return [...loaded].map(([folder, skill]) => ({
    // A link such as ../basics finds its target by folder, whatever the skill calls itself.
    name: folderName(linked.has(folder) ? basename(folder) : skill.name),
    skill,
    source: sourceAt(fetched, folder),
    confirmed: fetched.confirmed,
    notes: [
      ...fetched.notes,
      ...(skill.siblings.some(({ root }) => isWithin(skill.root, root))
        ? ["It links to the skill that it sits inside. Add that one instead to keep the links working."]
        : []),
    ],
    siblings: neighbours(skill)
      .map((root) => folderName(basename(root)))
      .sort(),
    indirect: !chosen.has(folder),
  }));
}

/** Loads a skill only if all of it can be installed, on any platform. */
export async function loadSound(fetched: Fetched, folder: string): Promise<Skill> {
  await fillIn(fetched, folder);
  const skill = loadSkill(folder);
  const link = onWindows() && skill.files.find((file) => file.link);
  if (link) throw unsafeSource(`${skill.name} cannot be installed: ${link.path} is ${LINK_ON_WINDOWS}.`);
  const collision = skill.files
    .map(({ path }) => path)
    .map(collisionFinder())
    .find(Boolean);
  if (collision) throw unsafeSource(`${skill.name} cannot be installed: ${collision}.`);
  return skill;
}

function sourceAt({ root, source }: Fetched, folder: string): LockedSource {
  const path = slashedRelative(root, folder);
  if (!path) return source;
  if (source.type !== "folder") return { ...source, path };
  if (!source.url.startsWith("./")) return { ...source, url: pathToFileURL(folder).href };
  return { ...source, url: `./${posix.join(source.url, path)}` };
}

function folderName(name: string): string {
  const plain = name.replaceAll(":", "-").normalize("NFC");
  if (installName.safeParse(plain).success) return plain;
  throw new CordonError("INVALID_SKILL", `${JSON.stringify(name)} cannot be the name of a skill's folder.`, {
    fix: "Give the skill a name of letters, digits and hyphens.",
  });
}

/**
 * A folder changes, and a commit does not. So skills taken from a clone are pinned to its HEAD when they
 * match it. They are compared here because `git status` would run the clone's own filters.
 */
export async function pinToCommit(
  candidates: Candidate[],
  project: string,
  fetcher: Fetcher,
): Promise<Candidate[]> {
  const clone = candidates[0] && enclosingClone(candidates[0].skill.root);
  // The project's own files travel with its lock.
  if (!clone || isWithin(project, clone)) return candidates;
  const pathOf = ({ skill }: Candidate) => slashedRelative(clone, skill.root);
  const unpinned = (why: string) =>
    candidates.map((candidate) => noting(candidate, `No commit is pinned: ${why}`));
  try {
    const paths = candidates.map(pathOf);
    const head = await fetcher.fetch(
      { type: "git", url: pathToFileURL(clone).href },
      paths.includes("") ? [] : paths,
    );
    const { source } = head;
    if (source.type !== "git") return candidates;
    for (const candidate of candidates) {
      const committed = contentAt(join(head.root, pathOf(candidate)));
      if (!committed) return candidates;
      const edits = realDifferences(committed, candidate.skill);
      if (edits.length > 0)
        return unpinned(`${candidate.name} differs from HEAD in ${describeSkillChanges(edits)}.`);
    }
    const pinned: Candidate[] = [];
    for (const candidate of candidates) {
      const skill = await loadSound(head, join(head.root, pathOf(candidate)));
      pinned.push({ ...candidate, skill, source: { ...source, path: pathOf(candidate) || undefined } });
    }
    return pinned;
  } catch (error) {
    return unpinned(messageOf(error));
  }
}

function enclosingClone(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : enclosingClone(dirname(folder));
}

/** Leaves out what `core.autocrlf` did to the checkout. */
function realDifferences(committed: SkillContent, checkedOut: SkillContent) {
  const withLf = (content: SkillContent, path: string) => {
    const file = content.files.find((entry) => entry.path === path);
    return file && !file.link
      ? readSkillFile(content, file).toString("latin1").replaceAll("\r\n", "\n")
      : file;
  };
  return editsIn(checkedOut, lockedContent(committed)).filter(
    ({ path }) => withLf(committed, path) !== withLf(checkedOut, path),
  );
}
