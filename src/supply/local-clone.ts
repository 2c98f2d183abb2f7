import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf } from "../errors.js";
import { isWithin, slashedRelative } from "../policy/index.js";
import {
  describeSkillChanges,
  editsIn,
  lockedContent,
  readSkillFile,
  type SkillContent,
} from "../skill/index.js";
import { type Candidate, loadSound, noting } from "./candidates.js";
import type { Fetcher } from "./fetcher.js";
import { contentAt } from "./placement.js";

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
    return candidates.map((candidate) => ({
      ...candidate,
      skill: loadSound(head, join(head.root, pathOf(candidate))),
      source: { ...source, path: pathOf(candidate) || undefined },
    }));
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
