import { dirname, join, relative } from "node:path";
import { isRunByHost, isWithin } from "../policy/index.js";
import type { Change, HoldReason } from "./journal.js";

export interface FileChange {
  /** Relative to the workspace, or absolute when outside it. */
  path: string;
  kind: "added" | "modified" | "deleted";
  /** The host may later run this file, so it deserves a look. */
  review?: true;
  /** Why the change was held back. */
  reason?: HoldReason;
  /** Where a file that a command wrote in the skill's own folder is kept. */
  keptAt?: string;
}

/** Changes as people read them. A folder is listed only when nothing inside it is. */
export function describeChanges(changes: Omit<Change, "id" | "status">[], project: string): FileChange[] {
  const parents = new Set(changes.map(({ root, path }) => dirname(join(root, path))));
  return changes.flatMap(({ root, path, before, after, reason }): FileChange[] => {
    const absolute = join(root, path);
    if ((before === null || after === null) && parents.has(absolute)) return [];
    return [
      {
        path: isWithin(absolute, project) ? relative(project, absolute) : absolute,
        kind: before === null ? "added" : after === null ? "deleted" : "modified",
        ...(after && isRunByHost(path) ? { review: true } : {}),
        ...(reason ? { reason } : {}),
      },
    ];
  });
}
