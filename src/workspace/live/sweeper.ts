// Takes a live run's checkpoints, and then sweeps for as long as the run lasts. It works in short turns, so that a new
// protected file does not wait for a whole sweep or for a build's many files.
import type { BigIntStats } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { CordonError, messageOf } from "../../errors.js";
import { hasAccountKeySize, isJsonFile, isWithin, mayHoldSecrets, pathMatcher } from "../../policy/index.js";
import type { Difference } from "../collect.js";
import { readState } from "../file-state.js";
import { shownName, statsAt } from "../names.js";
import { shownPath } from "../report.js";
import type { Authors } from "./authors.js";
import type { Scope } from "./checkpoint.js";
import type { Copies } from "./copies.js";
import { burstThatMayOverflow, FolderWatch, watchesToTake } from "./folder-watch.js";
import { Holder } from "./holder.js";
import type { LiveRun } from "./open-runs.js";
import { type FileVersion, writeLiveFile } from "./pinned-files.js";
import { SET_ID } from "./read-only.js";
import { Comparison, mayBeUnfinished } from "./sweep.js";
import { takeCheckpoint } from "./take-checkpoint.js";

/** @limit Changes held back; the run is then stopped */
const MAX_HELD = 1_000;
const TURN_MS = 25;
/** About how many times as long as a sweep a checkpoint takes. */
const CHECKPOINT_TO_SWEEP = 4;
/** Another run's report of a write can come this long after the write is seen. */
export const CLAIM_MS = 250;
/** @limit Waiting to learn that a new protected file is yours; it is then moved out */
const OWNER_MS = 1_000;
/** Changes that come within this time are looked at together. */
const GATHER_MS = 3;
/** The least pause between two rounds, and how many times a round's own length it is if that is more. */
const PAUSE = { poll: { ms: 250, times: 50 }, whole: { ms: 2_000, times: 200 } };

export interface SweepRequest extends Omit<LiveRun, "checkpoints"> {
  scopes: Scope[];
  /** The most that a checkpoint of one folder may hold. */
  limitMb: number;
  /** When the run could first have written, on the file system's clock. */
  startedNs: bigint;
  /** How many folders the kernel is asked to watch. */
  watches?: number;
}

export type SweepEvent =
  | { event: "held" | "claim"; path: string }
  | { event: "changed"; root: string; path: string }
  | { event: "grown"; bytes: number };

interface Root {
  comparison: Comparison;
  folders: FolderWatch;
  /** The paths to look at, of which the notable ones go first. */
  urgent: Set<string>;
  dirty: Set<string>;
  /** New versions of entries that might have to be hidden. */
  suspects: Set<string>;
  mustJudge: boolean;
  /** When each entry was first found that has to be held back, unless another run claims it. */
  unclaimed: Map<string, number>;
}

interface Round {
  steps?: Generator<unknown>;
  timer?: NodeJS.Timeout;
  spentMs: number;
  /** It has to be made again as soon as it ends. */
  isOwed?: boolean;
}

export class Sweeper {
  readonly run: LiveRun;
  readonly holder: Holder;
  readonly #roots: Root[] = [];
  readonly #rounds: Record<keyof typeof PAUSE, Round> = { poll: { spentMs: 0 }, whole: { spentMs: 0 } };
  readonly #maxBurst = burstThatMayOverflow();
  /** By absolute path: the new protected files that the sandbox has been asked about. One with no timer is the run's. */
  readonly #claims = new Map<string, NodeJS.Timeout | undefined>();
  #burst = 0;
  #growthBytes = 0;
  #turn?: NodeJS.Timeout;
  #isOver = false;

  /** `copies` has a store for each scope. */
  constructor(
    { scopes, limitMb, startedNs, watches, ...run }: SweepRequest,
    copies: Copies[],
    readonly authors: Authors,
    private readonly tell: (event: SweepEvent) => void,
    private readonly fail: (error: CordonError) => void,
  ) {
    this.run = { ...run, checkpoints: [] };
    this.holder = new Holder(run);
    const since = performance.now();
    const budget = { watches: watches ?? watchesToTake() };
    for (const [index, scope] of scopes.entries())
      this.#addRoot(scope, budget, { limitMb, startedNs, copies: copies[index] as Copies });
    authors.wasSaved = (path) =>
      this.run.checkpoints.some(({ root, entries }) => entries.has(path.slice(root.length + 1)));
    // Taking the checkpoint was the first whole round.
    this.#rounds.whole.spentMs = (performance.now() - since) / CHECKPOINT_TO_SWEEP;
    this.#rest("poll");
    this.#rest("whole");
    this.#wake();
  }

  /** Brings every comparison up to date at once, and gives them. */
  async catchUp(): Promise<Comparison[]> {
    // The kernel's notices are read between two turns of the event loop.
    await nextTurn();
    await nextTurn();
    const mayHaveMissed = this.#rounds.whole.isOwed || this.#burst >= this.#maxBurst;
    if (mayHaveMissed || this.#roots.some(({ folders }) => folders.hasPolled))
      this.#rounds.whole.steps = this.#wholeSteps();
    this.#takeTurn(Number.POSITIVE_INFINITY);
    return this.#roots.map(({ comparison }) => comparison);
  }

  settleClaim(file: string, isUsers: boolean): void {
    const root = this.#rootOf(file);
    if (root === undefined || this.#isOver) return;
    const { comparison } = root;
    const path = relative(comparison.checkpoint.root, file);
    clearTimeout(this.#claims.get(file));
    if (isUsers) {
      this.#claims.delete(file);
      this.holder.leave(comparison.checkpoint, path);
      comparison.forget(path);
    } else if (this.#claims.has(file)) this.#claims.set(file, undefined);
    root.mustJudge = true;
    this.#takeTurn(0);
  }

  async ownersKnown(): Promise<void> {
    const asked = [...this.#claims].filter(([, timer]) => timer);
    while (!this.#isOver && asked.some(([file, timer]) => this.#claims.get(file) === timer))
      await sleep(GATHER_MS);
  }

  takeBack(file: string, earlier: FileVersion | undefined): void {
    const checkpoint = this.#rootOf(file)?.comparison.checkpoint;
    if (checkpoint === undefined) return;
    const path = relative(checkpoint.root, file);
    const after = readState(checkpoint.root, path);
    if (after?.type === "folder") return;
    if (after) this.holder.hold(checkpoint, { path, before: null, after, touched: false }, "protected");
    if (earlier) writeLiveFile(checkpoint.root, path, earlier);
  }

  #rootOf(file: string): Root | undefined {
    return this.#roots.find(({ comparison }) => isWithin(file, comparison.checkpoint.root));
  }

  /** Asks about a new file once, and says so until the answer has come. */
  #mayBeUsers(root: string, { path, before, after }: Difference): boolean {
    const file = join(root, path);
    if (before !== null || after?.type !== "file" || after.mode & SET_ID || shownName(path) !== path)
      return false;
    if (this.#claims.has(file)) return this.#claims.get(file) !== undefined || !this.#claims.delete(file);
    const author = this.authors.authorOf(file, Number(after.mtime ?? 0) / 1e6);
    if (author !== "unknown" && (author !== "both" || this.authors.otherLiveRuns().length > 0)) return false;
    this.#claims.set(
      file,
      setTimeout(() => this.settleClaim(file, false), OWNER_MS),
    );
    this.tell({ event: "claim", path: file });
    return true;
  }

  stop(): void {
    this.#isOver = true;
  }

  #addRoot(
    scope: Scope,
    budget: { watches: number },
    saving: { limitMb: number; startedNs: bigint; copies: Copies },
  ): void {
    const { protection } = this.run;
    const [urgent, dirty, suspects] = [new Set<string>(), new Set<string>(), new Set<string>()];
    const folders = new FolderWatch(scope.root, budget, (path) => {
      // Node reads a name that is not UTF-8 wrongly, so its whole folder is listed.
      if (path.includes("\uFFFD")) comparison.scanBelow(dirname(path));
      else if (!dirty.has(path)) (comparison.isNotable(path) ? urgent : dirty).add(path);
      this.#burst++;
      this.#wake();
    });
    const top = statsAt(scope.root);
    if (top) folders.add(".", top);
    const enter = (path: string, stats: BigIntStats): boolean => folders.add(path, stats);
    const checkpoint = takeCheckpoint({
      ...saving,
      scope,
      protection,
      enter,
      skipped: (path) => urgent.add(path),
    });
    const isDenied = pathMatcher(protection.globs);
    const comparison: Comparison = new Comparison(checkpoint, protection, {
      enter,
      changed(path, stats) {
        root.mustJudge ||= comparison.notable.has(path);
        if (!stats?.isDirectory()) folders.remove(path);
        const file = join(scope.root, path);
        if (stats && (mayBeSecret(file, stats) || isDenied(file))) suspects.add(path);
      },
      failed(_path, error) {
        throw error;
      },
    });
    const root: Root = {
      comparison,
      folders,
      urgent,
      dirty,
      suspects,
      mustJudge: false,
      unclaimed: new Map(),
    };
    for (const path of checkpoint.late) if (path !== ".") dirty.add(path);
    this.#roots.push(root);
    this.run.checkpoints.push(checkpoint);
  }

  #wake(afterMs = GATHER_MS): void {
    this.#turn ??= setTimeout(() => this.#takeTurn(TURN_MS), afterMs);
  }

  #rest(kind: keyof typeof PAUSE): void {
    const round = this.#rounds[kind];
    clearTimeout(round.timer);
    const pauseMs = round.isOwed ? 0 : Math.max(PAUSE[kind].ms, PAUSE[kind].times * round.spentMs);
    const timer = setTimeout(() => {
      round.isOwed = false;
      round.steps ??= kind === "whole" ? this.#wholeSteps() : this.#pollSteps();
      this.#wake(0);
    }, pauseMs);
    Object.assign(round, { timer, steps: undefined, spentMs: 0 });
  }

  *#wholeSteps(): Generator<void> {
    for (const { comparison } of this.#roots) yield* comparison.scanWhole();
  }

  *#pollSteps(): Generator<void> {
    for (const { comparison, folders } of this.#roots) {
      for (const folder of folders.poll()) {
        if (folder !== undefined) comparison.scanBelow(folder);
        yield;
      }
    }
  }

  #takeTurn(lengthMs: number): void {
    clearTimeout(this.#turn);
    this.#turn = undefined;
    if (this.#isOver) return;
    if (this.#burst >= this.#maxBurst) {
      this.#rounds.whole.isOwed = true;
      if (!this.#rounds.whole.steps) this.#rest("whole");
    }
    this.#burst = 0;
    try {
      const hasMore = this.#scan(performance.now() + lengthMs);
      for (const root of this.#roots) this.#settle(root);
      const bytes = this.#roots.reduce((sum, { comparison }) => sum + comparison.growthBytes, 0);
      if (bytes > this.#growthBytes) this.tell({ event: "grown", bytes });
      this.#growthBytes = bytes;
      if (hasMore) this.#wake(0);
    } catch (error) {
      this.stop();
      const message = `The run was stopped, since its changes could not be checked: ${messageOf(error).slice(0, 200)}`;
      const fix = "Look at what it wrote, and take that back with `cordon undo`.";
      this.fail(new CordonError("LIMIT_EXCEEDED", message, { fix }));
    }
  }

  /** Returns whether work is left. Each kind of work gets a step in every turn, so that none can starve another. */
  #scan(deadline: number): boolean {
    for (const { comparison, urgent, dirty } of this.#roots) {
      for (const paths of [urgent, dirty]) {
        for (const path of paths) {
          paths.delete(path);
          comparison.scan(path);
          if (performance.now() > deadline) break;
        }
      }
    }
    for (const kind of ["poll", "whole"] as const) {
      const [round, since] = [this.#rounds[kind], performance.now()];
      if (round.steps === undefined) continue;
      let isDone = false;
      do isDone = round.steps.next().done === true;
      while (!isDone && performance.now() < Math.max(deadline, since + TURN_MS / 5));
      round.spentMs += performance.now() - since;
      if (isDone) this.#rest(kind);
    }
    return (
      Object.values(this.#rounds).some(({ steps }) => steps) ||
      this.#roots.some(({ urgent, dirty }) => urgent.size + dirty.size > 0)
    );
  }

  /** Each run judges its own writes, since only it knows what they started from. */
  #leavesToOthers(root: Root, path: string): boolean {
    const { checkpoint, found } = root.comparison;
    const file = join(checkpoint.root, path);
    if (this.authors.isJudgedElsewhere(file, found.get(path)?.changedMs ?? 0)) return true;
    if (this.authors.authorOf(file) !== "unknown" || this.authors.otherLiveRuns().length === 0) return false;
    const since = root.unclaimed.get(path);
    if (since !== undefined) return performance.now() < since + CLAIM_MS;
    root.unclaimed.set(path, performance.now());
    setTimeout(() => {
      root.mustJudge = true;
      this.#wake(0);
    }, CLAIM_MS + GATHER_MS);
    return true;
  }

  /** Moves out what has to be held back, and tells of what stays. */
  #settle(root: Root): void {
    const { comparison, suspects } = root;
    const { checkpoint } = comparison;
    const differences = root.mustJudge ? comparison.differences(comparison.toJudge()) : [];
    const holds = root.mustJudge ? comparison.judge(differences) : undefined;
    root.mustJudge = false;
    if (holds?.size) this.authors.refresh();
    if (holds) for (const path of root.unclaimed.keys()) if (!holds.has(path)) root.unclaimed.delete(path);
    for (const difference of differences) {
      const { path, after } = difference;
      const reason = holds?.get(path);
      // A folder stays until the end, so that the files which the run is about to put there can be kept.
      if (!reason || after?.type === "folder" || mayBeUnfinished(difference)) continue;
      if (this.#leavesToOthers(root, path)) continue;
      if (this.#mayBeUsers(checkpoint.root, difference)) continue;
      const count = this.holder.held.length;
      this.holder.hold(checkpoint, difference, reason);
      comparison.scan(path);
      if (this.holder.held.length > count)
        this.tell({ event: "held", path: shownPath({ root: checkpoint.root, path }, this.run.project) });
      if (count >= MAX_HELD) throw new Error(`more than ${MAX_HELD} of them had to be held back.`);
    }
    for (const path of suspects)
      if (comparison.found.get(path)?.after) this.tell({ event: "changed", root: checkpoint.root, path });
    suspects.clear();
  }
}

function mayBeSecret(file: string, stats: BigIntStats): boolean {
  if (!stats.isFile()) return !stats.isDirectory();
  const name = basename(file);
  return mayHoldSecrets(dirname(file), name) || (isJsonFile(name) && hasAccountKeySize(Number(stats.size)));
}
