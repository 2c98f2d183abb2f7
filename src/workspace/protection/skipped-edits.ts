// A run's git leaves hidden files alone. This finds the user's edits for which that may have changed the result.
import { basename, dirname, join } from "node:path";
import { reachesEdits } from "../../policy/index.js";
import type { Comparison } from "../collect.js";
import { askGit, type Git, objectId } from "../host-git.js";
import type { Layer } from "../layers.js";
import { readBytes } from "./outcome.js";

const MAX_COMPARED_BYTES = 2 ** 28;

/** The id of each file's staged version. */
function readStaged(git: Git, index: string, names: string[]): Map<string, string> {
  const listed = askGit(git, ["ls-files", "-z", "--stage", "--", ...names], {
    env: { GIT_INDEX_FILE: index },
  });
  const entries = (listed?.toString() ?? "").matchAll(/\d+ (\w+) 0\t([^\0]+)\0/g);
  return new Map([...entries].map(([, id = "", name = ""]) => [name, id]));
}

/** Gives absolute paths. Call it once the skip bits are out of the layer's index. */
export function findSkippedEdits(
  { mount, folder }: Layer,
  { differences, refreshed }: Comparison,
  command: string[],
  program: string,
): string[] {
  return (mount.standIns ?? []).flatMap(({ path: index, skipped, checkout }) => {
    if (skipped === undefined || checkout === undefined) return [];
    const inRepository = differences.filter(
      ({ path, dated }) => !dated && path.startsWith(index.slice(0, -"index".length)),
    );
    const restaged = inRepository.find(({ path }) => path === index);
    if (inRepository.length === 0 && !refreshed.some(({ path }) => path === index)) return [];
    // A repository that the run removed or moved has no result to compare.
    if (restaged?.after === null) return [];
    // A commit of every file, a stash and a reset each leave one of these traces.
    const mayHaveSwept =
      restaged !== undefined || inRepository.some(({ path }) => /^(stash|ORIG_HEAD)$/.test(basename(path)));

    const git = { program, repository: dirname(join(mount.source, index)) };
    const before = readStaged(git, join(mount.source, index), skipped);
    const after = restaged ? readStaged(git, join(folder, index), skipped) : before;
    const isEdited = (name: string): boolean => {
      const [bytes, id] = [readBytes(checkout, name, MAX_COMPARED_BYTES), before.get(name)];
      return bytes !== undefined && objectId("blob", bytes, id?.length) !== id;
    };
    const isReached = (name: string): boolean =>
      before.get(name) !== after.get(name) || (reachesEdits(command, join(checkout, name)) ?? mayHaveSwept);
    return skipped.filter((name) => isReached(name) && isEdited(name)).map((name) => join(checkout, name));
  });
}
