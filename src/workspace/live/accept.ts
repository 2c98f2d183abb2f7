// Puts back a held file while its run is still up. The file is not mounted read-only, so every live run in the folder
// is told which content a person accepted, and moves the file out again if that changes.
import { hash } from "node:crypto";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import { CordonError, orUndefined, systemCodeOf } from "../../errors.js";
import { onDisk, shownName } from "../names.js";
import { readPlainFile } from "../protection/outcome.js";
import { describeChanges, shownPath } from "../report.js";
import type { ApplyOptions, Revisited } from "../revisit.js";
import { absolute } from "../together.js";
import { type RunPlace, withFolders } from "../transaction.js";
import { tellLiveRuns } from "./authors.js";
import { type Accepted, acceptedList, type Held, readHeld, stillHeld } from "./holder.js";
import { aliveFile, liveRunsIn } from "./open-runs.js";
import { atEntry } from "./tree.js";

export interface AcceptRequest extends RunPlace, Pick<ApplyOptions, "paths" | "all"> {
  /** The folder to which `paths` are relative. */
  project: string;
}

/** Returns false if something is in the way. It follows no link, and replaces nothing. */
function place(held: Held, bytes: Buffer): boolean {
  const mode = held.after?.type === "file" ? held.after.mode & 0o775 : 0o600;
  const write = (file: string): boolean => {
    writeFileSync(onDisk(file), bytes, { flag: "wx", mode });
    return true;
  };
  try {
    return atEntry(held.root, held.path, write) ?? false;
  } catch (error) {
    if (systemCodeOf(error) === "EEXIST") return false;
    throw error;
  }
}

export function acceptWhileUp({ home, folder, project, paths = [], all }: AcceptRequest): Promise<Revisited> {
  const run = basename(folder);
  const roots: string[] = orUndefined(() => JSON.parse(readFileSync(aliveFile(home, run), "utf8"))) ?? [];
  const afterStop = (message: string) => new CordonError("CONFLICT", message, { fix: `cordon stop ${run}` });
  return withFolders(home, roots, () => {
    const waiting = stillHeld(home, run, readHeld(home, run));
    const named = paths.map((path) => {
      const held = waiting.find((one) => shownName(absolute(one)) === resolve(project, path));
      if (held) return held;
      throw new CordonError("NOT_FOUND", `Run ${run} has not held back ${path}.`, {
        fix: `Name a file as \`cordon logs ${run}\` does.`,
      });
    });
    const chosen = (all ? waiting : named).map((held) => {
      const bytes = held.after?.type === "file" ? readPlainFile(folder, held.keptAs) : undefined;
      if (bytes) return { held, bytes };
      const name = shownPath(held, project);
      throw afterStop(
        `Nothing was applied: while run ${run} is up, only a file can be, which ${name} is not.`,
      );
    });
    const note = (readers: string[], accepted: Accepted): void => {
      for (const reader of readers)
        appendFileSync(acceptedList(home, reader), `${JSON.stringify(accepted)}\n`);
    };
    for (const { held, bytes } of chosen) {
      const accepted = { path: absolute(held), sha256: hash("sha256", bytes) };
      const readers = liveRunsIn(home, [held.root]);
      note(readers, accepted);
      tellLiveRuns(home, [held.root], run, () => [accepted.path]);
      if (!place(held, bytes))
        throw afterStop(
          `${shownPath(held, project)} was not applied: something is at that path, or its folder has gone.`,
        );
      note(readers, { ...accepted, isPlaced: true });
      note([run], { ...accepted, isPlaced: true, keptAs: held.keptAs });
    }
    const changes = chosen.map(({ held }) => ({ ...held, before: null, reason: undefined }));
    return { changes: describeChanges(changes, project), conflicts: [] };
  });
}
