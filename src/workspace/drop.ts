// Forgets the changes of a run that are still waiting. What was applied can still be undone.
import { rmSync } from "node:fs";
import { isWaiting, loadJournal, savedCopy, saveJournal } from "./journal.js";
import { describeChanges, type FileChange } from "./report.js";
import { type RunPlace, withFolders } from "./transaction.js";

/** `isEmpty` means that the run's folder now holds nothing that is needed. */
export function dropWaiting({
  home,
  folder,
}: RunPlace): Promise<{ dropped: FileChange[]; isEmpty: boolean }> {
  const roots = [...new Set(loadJournal(folder).changes.map(({ root }) => root))];
  return withFolders(home, roots, () => {
    const journal = loadJournal(folder);
    const waiting = journal.changes.filter(isWaiting);
    const changes = journal.changes.filter((change) => !isWaiting(change));
    const guards = journal.guards?.filter(({ group }) => changes.some((change) => change.group === group));
    saveJournal(folder, { ...journal, changes, guards, unread: undefined });
    for (const change of waiting) rmSync(savedCopy(folder, change, "after"), { force: true });
    return { dropped: describeChanges(waiting, journal.project), isEmpty: changes.length === 0 };
  });
}
