// What a live run has written so far, for someone who watches from another process. It is only what the run's first
// process reported: the sweep at the end decides what the run changed.
import { appendFileSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../../errors.js";
import { isWithin } from "../../policy/index.js";
import { shownPath } from "../report.js";
import type { Write } from "./authors.js";
import { readHeld, stillHeld } from "./holder.js";
import { liveFolder, liveRunsIn } from "./open-runs.js";

const MAX_LIST_CHARACTERS = 2 ** 20;
/** These would crowd out the files that a person cares about. */
const UNLISTED = /\/(\.git|node_modules|\.venv|__pycache__)\//;

const listFile = (home: string, run: string): string => join(liveFolder(home, run), "written.list");

/** Gives the function that adds each path to the run's list, the first time that it is written. */
export function listWrites(home: string, run: string, project: string): (writes: Write[]) => void {
  const listed = new Set<string>();
  let room = MAX_LIST_CHARACTERS;
  return (writes) => {
    let text = "";
    for (const [path] of writes) {
      if (room <= 0 || listed.has(path) || !isWithin(path, project)) continue;
      if (UNLISTED.test(path.slice(project.length))) continue;
      listed.add(path);
      room -= path.length;
      text += `${path}\0`;
    }
    if (text) orUndefined(() => appendFileSync(listFile(home, run), text));
  };
}

/** Paths as a receipt shows them, the latest first. */
export function liveProgress(
  home: string,
  run: string,
  project: string,
): { written: string[]; held: string[] } {
  const paths = (orUndefined(() => readFileSync(listFile(home, run), "utf8")) ?? "").split("\0").slice(0, -1);
  const held = (orUndefined(() => stillHeld(home, run, readHeld(home, run))) ?? []).map((one) =>
    shownPath(one, project),
  );
  const isHeld = new Set(held);
  const written = paths
    .map((root) => shownPath({ root, path: "." }, project))
    .filter((path) => !isHeld.has(path));
  return { written: written.reverse(), held };
}

/** Differs when a live run starts, ends or writes a new path. */
export const progressStamp = (home: string): string =>
  liveRunsIn(home, ["/"])
    .map(
      (run) =>
        `${run}:${orUndefined(() => statSync(listFile(home, run)).size)}:${orUndefined(() => readHeld(home, run).length)}`,
    )
    .join();
