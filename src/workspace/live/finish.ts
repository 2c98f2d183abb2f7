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
import { type FileState, readState, sameState } from "../file-state.js";
import { findDatabases, guardFingerprint, type Whole } from "../guards.js";
import { type Change, hasJournal, type Journal, readSummary, savedCopy, saveJournal } from "../journal.js";
import { onDisk, shownName, statsAt } from "../names.js";
import { listCommitsOfRun } from "../protection/checkouts.js";
import { foldersAbove } from "../protection/outcome.js";
import { acceptCommands, describeChanges, shortfallOf } from "../report.js";
import { gitPathFinder } from "../repositories.js";
import { absolute, groupBy, joinGroups } from "../together.js";
import { withFolders } from "../transaction.js";
import type { Checkpoint } from "./checkpoint.js";
import { abandonedLiveRuns, aliveFile, claimLiveRun, stateFile } from "./open-runs.js";
import { layerOf } from "./read-only.js";
import {
  differencesIn,
  type Found,
  type Held,
  Holder,
  judge,
  type LiveRun,
  liveFolder,
  scan,
} from "./sweep.js";

/** Moving one entry out can change what the others mean, as when a folder stops being a repository. */
const MAX_ROUNDS = 5;
/** A supervisor marks its run as alive every second, unless a sweep holds it up. */
const STALL_MS = 60_000;

/** A file that was edited in place has one inode on both sides, which an undo would take for the same content. */
const onSide = (state: FileState, side: string): FileState =>
  state?.type === "file" ? { ...state, inode: `${side} ${state.inode}` } : state;

function savedState({ entries, store }: Checkpoint, path: string): FileState {
  const { state = null, copy } = entries.get(path) ?? {};
  if (state?.type !== "file" || copy === undefined) return state;
  const content = readState(store, copy);
  if (content?.type !== "file") return { type: "other" };
  return onSide({ ...state, sha256: content.sha256, size: content.size, staged: content.staged }, "before");
}

function readDifferences(checkpoint: Checkpoint, unread: Set<string>, untilMs: number): Difference[] {
  const found: Found = new Map();
  scan(checkpoint, found, ".", { isLast: true, failed: (path) => unread.add(join(checkpoint.root, path)) });
  for (const [path, { stats }] of found)
    if (stats && Number(stats.isDirectory() ? stats.birthtimeMs : stats.ctimeMs) > untilMs)
      found.delete(path);
  return differencesIn(checkpoint, found).flatMap(({ path, after: glimpsed }) => {
    const [before, state] = [savedState(checkpoint, path), glimpsed && readState(checkpoint.root, path)];
    // A file that cannot be read is still judged by its name.
    const after = state?.type === "other" ? glimpsed : onSide(state, "after");
    const isSame = sameState(before, after) || (before?.type === "other" && state?.type === "other");
    return isSame ? [] : { path, before, after, touched: false };
  });
}

function lastSweep(
  run: LiveRun,
  checkpoint: Checkpoint,
  holder: Holder,
  unread: Set<string>,
  untilMs: number,
) {
  for (let round = 0; ; round++) {
    const differences = readDifferences(checkpoint, unread, untilMs);
    const holds = judge(checkpoint, differences, run.protection);
    const count = holder.held.length;
    for (const difference of round < MAX_ROUNDS ? differences.toReversed() : []) {
      const reason = holds.get(difference.path);
      if (reason) holder.hold(checkpoint, difference, reason);
    }
    if (holder.held.length === count) return differences;
  }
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

/** The latest of what was held back at each path, parents first. */
export function latestHeld(held: Held[]): Held[] {
  const latest = new Map(held.map((one) => [absolute(one), one]));
  const isBelowFile = ({ root, path }: Held): boolean =>
    foldersAbove(path).some(
      (folder) => (latest.get(join(root, folder))?.after?.type ?? "folder") !== "folder",
    );
  return [...latest.values()].filter((one) => !isBelowFile(one)).sort((a, b) => (a.path < b.path ? -1 : 1));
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

export function reportOn(journal: Journal, run: string): ChangeReport {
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

function record(run: LiveRun, holder: Holder, untilMs: number): ChangeReport {
  const { folder, project, checkpoints } = run;
  const changes: Change[] = [];
  const wholes = new Map<Whole, Change[]>();
  const unread = new Set<string>();
  const warnings: string[] = [];
  mkdirSync(folder, { recursive: true });

  for (const checkpoint of checkpoints) {
    const { root, entries, store } = checkpoint;
    const differences = lastSweep(run, checkpoint, holder, unread, untilMs);
    if (!listCommits(run, root, differences))
      warnings.push(
        `Git could not list the commits that were added in ${root}. Review them with \`git log\`.`,
      );
    const changeOf = new Map<Difference, Change>();
    for (const difference of differences) {
      const { path, before, after } = difference;
      const change: Change = { id: changes.length, root, path, before, after, status: "applied" };
      changes.push(change);
      changeOf.set(difference, change);
      const [copy, saved] = [entries.get(path)?.copy, savedCopy(folder, change, "before")];
      if (copy === undefined || before?.type !== "file") continue;
      rmSync(saved, { force: true });
      // An undo moves this file into the workspace, where an edit must not reach another checkpoint's copy.
      copyContent(join(store, copy), saved);
    }
    for (const whole of wholesIn(root, differences))
      wholes.set(
        whole,
        whole.members.flatMap((member) => changeOf.get(member) ?? []),
      );
  }

  holder.close();
  const latest = latestHeld(holder.held);
  for (const held of latest) {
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
  const journal: Journal = { format: 2, project, changes, guards };
  if (changes.length > 0) saveJournal(folder, journal);
  for (const { keptAs } of latest) rmSync(join(folder, keptAs), { recursive: true, force: true });
  const storedBytes = changes.length > 0 ? readSummary(folder).bytes : 0;
  return { ...reportOn(journal, basename(folder)), storedBytes, warnings };
}

/** Call it once no process of the run is alive. What changed after `untilMs` is left alone. */
export async function finishLiveRun(
  run: LiveRun,
  holder: Holder,
  untilMs = Number.POSITIVE_INFINITY,
): Promise<ChangeReport> {
  const roots = run.checkpoints.map(({ root }) => root);
  const report = await withFolders(run.home, roots, () => record(run, holder, untilMs));
  rmSync(liveFolder(run.home, basename(run.folder)), { recursive: true, force: true });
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
        await finishLiveRun(run, new Holder(run), statSync(aliveFile(home, id)).mtimeMs + STALL_MS);
        finished.push(id);
      }
    } finally {
      closeSync(claim);
    }
  }
  return finished;
}
