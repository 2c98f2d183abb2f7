// Ends a live run: one last sweep, and then a journal like any other run's, in which the changes are already applied.
import {
  chmodSync,
  closeSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { deserialize } from "node:v8";
import { orUndefined } from "../../errors.js";
import { type ChangeReport, NO_CHANGES } from "../apply-changes.js";
import { copyContent } from "../attributes.js";
import type { Difference } from "../collect.js";
import { type FileState, readState } from "../file-state.js";
import { findDatabases, guardFingerprint, type Whole } from "../guards.js";
import { type Change, hasJournal, type Journal, readSummary, savedCopy, saveJournal } from "../journal.js";
import { onDisk, shownName, statsAt } from "../names.js";
import { listCommitsOfRun } from "../protection/checkouts.js";
import { acceptCommands, describeChanges, shortfallOf, shownPath } from "../report.js";
import { gitPathFinder } from "../repositories.js";
import { groupBy, joinGroups } from "../together.js";
import { withFolders } from "../transaction.js";
import { Authors } from "./authors.js";
import type { Checkpoint } from "./checkpoint.js";
import { restoreCopy } from "./copies.js";
import { type Held, Holder, latestHeld, restoreLeftOut, stillHeld } from "./holder.js";
import {
  findRestorable,
  isUnsaved,
  keepObjects,
  onSide,
  type Restorable,
  readDifferences,
  savedState,
  withoutFoldersInUse,
} from "./net-changes.js";
import {
  abandonedLiveRuns,
  aliveFile,
  claimLiveRun,
  type LiveRun,
  liveFolder,
  stateFile,
} from "./open-runs.js";
import { layerOf } from "./read-only.js";
import { sortByAuthor } from "./sharing.js";
import { Comparison } from "./sweep.js";

/** Moving one entry out can change what the others mean, as when a folder stops being a repository. */
const MAX_ROUNDS = 5;
/** A supervisor marks its run as alive every second, unless the machine holds it up. */
const STALL_MS = 60_000;

const MAX_NAMED = 3;

interface Ending {
  run: LiveRun;
  holder: Holder;
  authors: Authors;
  untilMs: number;
}

function lastSweep({ run, holder, authors, untilMs }: Ending, checkpoint: Checkpoint, unread: Set<string>) {
  const comparison = new Comparison(checkpoint, run.protection, {
    isLast: true,
    failed: (path) => unread.add(join(checkpoint.root, path)),
  });
  for (const _ of comparison.scanWhole());
  authors.refresh();
  const read = (paths?: Iterable<string>): Difference[] =>
    readDifferences(
      checkpoint,
      comparison
        .differences(paths)
        .filter(({ path }) => (comparison.found.get(path)?.changedMs ?? 0) <= untilMs),
    );
  for (let round = 0, count = -1; round < MAX_ROUNDS && count !== holder.held.length; round++) {
    count = holder.held.length;
    const differences = read(comparison.toJudge());
    const holds = comparison.judge(differences);
    for (const difference of differences.toReversed()) {
      const reason = holds.get(difference.path);
      const changedMs = comparison.found.get(difference.path)?.changedMs ?? 0;
      if (!reason || authors.isJudgedElsewhere(join(checkpoint.root, difference.path), changedMs)) continue;
      holder.hold(checkpoint, difference, reason);
      comparison.scan(difference.path);
    }
  }
  return read();
}

function named(root: string, paths: string[], project: string): string {
  const first = paths
    .slice(0, MAX_NAMED)
    .map((path) => JSON.stringify(shownPath({ root, path }, project).slice(0, 200)));
  return first.join(", ") + (paths.length > MAX_NAMED ? ` and ${paths.length - MAX_NAMED} more` : "");
}

function limitsOfUndo({ root, late }: Checkpoint, { lost, left }: Restorable, project: string): string[] {
  const say = (paths: string[], sentence: (list: string) => string): string[] =>
    paths.length > 0 ? [sentence(named(root, paths, project))] : [];
  return [
    ...say(
      lost,
      (list) =>
        `Undo cannot restore ${list}: the checkpoint has no copy. It holds what can be read, up to copyLimitMb.`,
    ),
    ...say(left, (list) => `Undo does not restore or remove the packages or build output in ${list}.`),
    ...say(
      late,
      (list) =>
        `Undo goes back to a moment after the start for ${list}, which changed while the checkpoint was being taken.`,
    ),
  ];
}

/** A later checkout must not take these commits for the user's. Returns false if git could not list them. */
function listCommits(
  { home, folder, protection }: LiveRun,
  root: string,
  differences: Difference[],
): boolean {
  const gitPathOf = gitPathFinder(root);
  const byRepository = groupBy(differences, ({ path, after }) => {
    const place = after?.type === "file" ? gitPathOf(path) : undefined;
    return place?.kind === "object" ? place.repository : undefined;
  });
  const objects = join(liveFolder(home, basename(folder)), "objects");
  const results = [...byRepository].map(([repository, members]) => {
    if (protection.git === undefined) return true;
    rmSync(objects, { recursive: true, force: true });
    // Git reads a pack only with both of its halves, of which the run may have written one.
    const halves = (path: string) => ["idx", "pack"].map((half) => path.replace(/(?<=\.)(idx|pack)$/, half));
    for (const path of new Set(members.flatMap((member) => halves(member.path)))) {
      const name = relative(join(repository, "objects"), path);
      if (!/^(\w\w|pack)\/[^/]+$/.test(name)) continue;
      mkdirSync(dirname(join(objects, name)), { recursive: true });
      symlinkSync(onDisk(join(root, path)), onDisk(join(objects, name)));
    }
    return !existsSync(objects) || listCommitsOfRun(protection.git, objects, protection.historyFile);
  });
  return !results.includes(false);
}

/** The run may still have a second name for a file that was moved out, so the journal gets a copy. */
function keepHeld(folder: string, { after, keptAs }: Held, id: number): FileState | undefined {
  if (after?.type !== "file" && after?.type !== "link") return after;
  const kept = join(folder, keptAs);
  const stats = statsAt(kept);
  if (stats?.isFile()) chmodSync(kept, (Number(stats.mode) & 0o775) | 0o400);
  const state = readState(folder, keptAs);
  if (state?.type !== "file") return state?.type === "link" ? state : undefined;
  rmSync(savedCopy(folder, { id }, "after"), { force: true });
  copyContent(kept, savedCopy(folder, { id }, "after"));
  return onSide(state, "held");
}

function wholesIn(root: string, differences: Difference[]): Whole[] {
  const gitPathOf = gitPathFinder(root);
  const repositories = groupBy(differences, ({ path }) => gitPathOf(path)?.repository);
  return [
    ...findDatabases(layerOf(root), differences),
    ...[...repositories].map(([path, members]): Whole => ({ kind: "repository", root, path, members })),
  ];
}

function reportOn(journal: Journal, run: string): ChangeReport {
  const having = (status: Change["status"]) =>
    describeChanges(
      journal.changes.filter((change) => change.status === status),
      journal.project,
    );
  const held = having("held");
  return {
    ...{ ...NO_CHANGES, changes: having("applied"), applied: true, held },
    fixes: acceptCommands(run, journal, held),
    shortfall: shortfallOf(run, journal, held),
  };
}

export function reportSoFar(
  { home, folder, project }: LiveRun,
  comparisons: Comparison[],
  holder: Holder,
  authors: Authors,
): ChangeReport {
  authors.refresh();
  const id = basename(folder);
  const applied = comparisons.flatMap((comparison) =>
    comparison
      .differences()
      .filter(({ path }) => authors.authorOf(join(comparison.checkpoint.root, path)) !== "other")
      .map((one) => ({ ...one, root: comparison.checkpoint.root, status: "applied" as const })),
  );
  const held = stillHeld(home, id, holder.held).map((one) => ({
    ...one,
    before: null,
    status: "held" as const,
  }));
  const changes = [...applied, ...held].map((change, index): Change => ({ ...change, id: index }));
  const report = reportOn({ format: 2, project, changes }, id);
  const afterStop = <T extends { fix: string }>(one: T): T => ({
    ...one,
    fix: `cordon stop ${id} && ${one.fix}`,
  });
  return {
    ...report,
    fixes: report.fixes.map(afterStop),
    shortfall: report.shortfall && afterStop(report.shortfall),
  };
}

function record(ending: Ending): ChangeReport {
  const { run, holder, authors } = ending;
  const { folder, project, checkpoints } = run;
  const changes: Change[] = [];
  const wholes = new Map<Whole, Change[]>();
  const unread = new Set<string>();
  const warnings: string[] = [];
  const limits: string[] = [];
  const made: Omit<Change, "id" | "status">[] = [];
  mkdirSync(folder, { recursive: true });

  for (const checkpoint of checkpoints) {
    const { root, entries, store } = checkpoint;
    const all = lastSweep(ending, checkpoint, unread);
    const { listed, shared, usedByOthers } = sortByAuthor(checkpoint, all, authors);
    const restorable = findRestorable(checkpoint, listed);
    const differences = withoutFoldersInUse(keepObjects(root, restorable.undoable, usedByOthers), all);
    for (const difference of listed) made.push({ ...difference, root });
    if (listed.length < all.length)
      warnings.push(
        `What only another run changed meanwhile is not listed, and undo leaves it: ${authors.otherRuns().slice(0, MAX_NAMED).join(", ")}.`,
      );
    const inDoubt = describeChanges(
      differences.flatMap((one) => (shared.has(one.path) ? { ...one, root } : [])),
      root,
    );
    if (inDoubt.length > 0)
      warnings.push(
        `Someone else also changed ${named(
          root,
          inDoubt.map(({ path }) => path),
          project,
        )}. Undo takes that back only with --force, and leaves it with --skip-conflicts.`,
      );
    limits.push(...limitsOfUndo(checkpoint, restorable, project));
    if (!listCommits(run, root, all))
      warnings.push(
        `Git could not list the commits that were added in ${root}. Review them with \`git log\`.`,
      );
    const changeOf = new Map<Difference, Change>();
    for (const difference of differences) {
      const { path, before, after } = difference;
      const change: Change = { id: changes.length, root, path, before, after, status: "applied" };
      if (shared.has(path)) change.shared = true;
      changes.push(change);
      changeOf.set(difference, change);
      const [entry, saved] = [entries.get(path), savedCopy(folder, change, "before")];
      if (entry === undefined || before?.type !== "file" || isUnsaved(before)) continue;
      rmSync(saved, { force: true });
      // An undo moves this file into the workspace, where an edit must not reach another checkpoint's copy.
      restoreCopy(store, entry, saved);
    }
    for (const whole of wholesIn(root, differences))
      wholes.set(
        whole,
        whole.members.flatMap((member) => changeOf.get(member) ?? []),
      );
  }

  holder.close();
  const latest = latestHeld(holder.held);
  for (const held of stillHeld(run.home, basename(folder), holder.held)) {
    const { root, path, reason } = held;
    const checkpoint = checkpoints.find((one) => one.root === root);
    const after = keepHeld(folder, held, changes.length);
    if (checkpoint === undefined || after === undefined) continue;
    const before = savedState(checkpoint, path);
    changes.push({ id: changes.length, root, path, before, after, status: "held", reason });
  }
  const earlier = holder.held.find((one) => one.after?.type === "file" && !latest.includes(one));
  if (earlier)
    warnings.push(
      `${JSON.stringify(shownName(earlier.path))} was held back more than once. The earlier versions are the held-* files in ${folder}.`,
    );
  for (const path of [...unread].slice(0, 1))
    warnings.push(
      `${JSON.stringify(shownName(path).slice(0, 200))} could not be read, so what is in it was not checked.`,
    );

  joinGroups([...wholes.values()]);
  const guards = [...wholes].flatMap(([{ kind, root, path }, members]) => {
    const group = members[0]?.group;
    return group === undefined
      ? []
      : { kind, root, path, group, fingerprint: guardFingerprint({ kind, root, path }, members) };
  });
  const journal: Journal = { format: 2, project, changes, guards, limitsOfUndo: limits };
  if (changes.length > 0) saveJournal(folder, journal);
  for (const { keptAs } of latest) rmSync(join(folder, keptAs), { recursive: true, force: true });
  const storedBytes = changes.length > 0 ? readSummary(folder).bytes : 0;
  const report = reportOn(
    { ...journal, changes: changes.filter(({ status }) => status === "held") },
    basename(folder),
  );
  return {
    ...report,
    changes: describeChanges(made, project),
    storedBytes,
    warnings: [...warnings, ...limits],
  };
}

/** Call it once no process of the run is alive. What changed after `untilMs` is left alone. */
export async function finishLiveRun(
  run: LiveRun,
  holder: Holder,
  authors: Authors,
  untilMs = Number.POSITIVE_INFINITY,
): Promise<ChangeReport> {
  const roots = run.checkpoints.map(({ root }) => root);
  const sinceMs = Math.min(Date.now(), untilMs);
  const report = await withFolders(run.home, roots, () => record({ run, holder, authors, untilMs }));
  authors.markJudged(sinceMs);
  return report;
}

/** Finishes each live run whose process was killed, and gives their ids. */
export async function finishAbandoned(home: string): Promise<string[]> {
  const finished: string[] = [];
  for (const id of abandonedLiveRuns(home)) {
    const claim = claimLiveRun(home, id);
    if (claim === undefined) continue;
    try {
      const run: LiveRun | undefined = orUndefined(() => deserialize(readFileSync(stateFile(home, id))));
      if (run === undefined || hasJournal(run.folder)) rmSync(liveFolder(home, id), { recursive: true });
      // A disk that is not mounted now may come back.
      else if (run.checkpoints.every(({ root }) => existsSync(root))) {
        restoreLeftOut(run);
        await finishLiveRun(
          run,
          new Holder(run),
          new Authors(home, id),
          statSync(aliveFile(home, id)).mtimeMs + STALL_MS,
        );
        rmSync(liveFolder(home, id), { recursive: true });
        finished.push(id);
      }
    } finally {
      closeSync(claim);
    }
  }
  return finished;
}
