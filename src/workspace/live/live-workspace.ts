// A live workspace: the run writes straight to the user's folders. This takes the checkpoint, says what the sandbox must
// mount read-only, sweeps while the run lasts, and records its changes at the end. Its work is synchronous, so it
// belongs in a process that supervises one run.
import {
  type BigIntStats,
  closeSync,
  type FSWatcher,
  futimesSync,
  mkdirSync,
  openSync,
  renameSync,
  watch,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { serialize } from "node:v8";
import { CordonError, messageOf } from "../../errors.js";
import type { ChangeReport } from "../apply-changes.js";
import { writeDurably } from "../durable.js";
import type { Change } from "../journal.js";
import { identityOf } from "../layers.js";
import { tryLock } from "../libc.js";
import { onDisk, shownName } from "../names.js";
import { MAX_CHANGES } from "../read-layer.js";
import { shownPath } from "../report.js";
import { type Checkpoint, takeCheckpoint } from "./checkpoint.js";
import { finishLiveRun, latestHeld, reportOn } from "./finish.js";
import { aliveFile, liveRunsIn, stateFile } from "./open-runs.js";
import {
  differencesIn,
  type Found,
  growthBytes,
  Holder,
  judge,
  type LiveRun,
  liveFolder,
  mayBeUnfinished,
  readHeld,
  scan,
} from "./sweep.js";

/** Folders beyond these, or beyond what the system grants, are covered only by the whole sweeps. */
const MAX_WATCHED_FOLDERS = 8_192;
const MAX_HELD = 1_000;
const ALIVE_MS = 1_000;
/** The least pause, and how many times its own length a sweep is followed by if that is more. */
const PAUSE = { changed: { ms: 2, times: 2 }, whole: { ms: 2_000, times: 20 } };

export interface LiveRequest extends Omit<LiveRun, "checkpoints"> {
  /** The writable folders, each with the relative paths that the sandbox hides or covers with another mount. */
  roots: { root: string; covered: string[] }[];
  /** The most that a checkpoint of one folder may hold. */
  limitMb: number;
}

export interface LiveListener {
  /** A change was moved out. The path is as a receipt shows it. */
  held(path: string): void;
  /** An entry is new or has changed, and stays. */
  changed(root: string, path: string, stats: BigIntStats): void;
  grown(bytes: number): void;
  /** The workspace can no longer be checked, so the run must end. */
  failed(error: CordonError): void;
}

interface Watched {
  checkpoint: Checkpoint;
  found: Found;
  /** The paths with an event since the last sweep. */
  dirty: Set<string>;
  watchers: Map<string, { identity: string; watcher: FSWatcher }>;
}

const cannotCheck = (why: string): CordonError =>
  new CordonError("LIMIT_EXCEEDED", `The run was stopped, since its changes could not be checked: ${why}`, {
    fix: "Look at what it wrote, and take that back with `cordon undo`.",
  });

export class LiveWorkspace {
  readonly #run: LiveRun;
  readonly #holder: Holder;
  readonly #watched: Watched[];
  readonly #release: () => void;
  readonly #alive: number;
  readonly #startedMs = Date.now();
  readonly #timers: Partial<Record<keyof typeof PAUSE | "alive", NodeJS.Timeout>> = {};
  readonly #told = new WeakSet<BigIntStats>();
  #listener?: LiveListener;
  #pauseMs = PAUSE.changed.ms;

  private constructor(run: LiveRun, release: () => void) {
    const [home, id] = [run.home, basename(run.folder)];
    mkdirSync(liveFolder(home, id), { recursive: true, mode: 0o700 });
    // The file gets its name only once it is locked, or another process could take the run for abandoned.
    this.#alive = openSync(`${aliveFile(home, id)}.new`, "w");
    tryLock(this.#alive, "exclusive");
    writeFileSync(this.#alive, JSON.stringify(run.checkpoints.map(({ root }) => root)));
    renameSync(`${aliveFile(home, id)}.new`, aliveFile(home, id));
    writeDurably(stateFile(home, id), serialize(run));
    this.#run = run;
    this.#release = release;
    this.#holder = new Holder(run);
    this.#watched = run.checkpoints.map((checkpoint) => ({
      checkpoint,
      found: new Map(),
      dirty: new Set(),
      watchers: new Map(),
    }));
  }

  /** Takes the checkpoint. From here on, `finish` must be called; if the process dies, the next Cordon does it. */
  static async open({ roots, limitMb, ...run }: LiveRequest): Promise<LiveWorkspace> {
    const taken: Awaited<ReturnType<typeof takeCheckpoint>>[] = [];
    const release = (): void => {
      for (const one of taken) one.release();
    };
    try {
      for (const root of roots)
        taken.push(await takeCheckpoint({ ...run, ...root, run: basename(run.folder), limitMb }));
      return new LiveWorkspace({ ...run, checkpoints: taken.map(({ checkpoint }) => checkpoint) }, release);
    } catch (error) {
      release();
      throw error;
    }
  }

  /** The absolute paths that the sandbox must mount read-only. */
  get readOnly(): string[] {
    return this.#run.checkpoints.flatMap(({ root, readOnly }) => readOnly.map((path) => join(root, path)));
  }

  /** Sweeps from now on. Call it before the run's first process starts. */
  watch(listener: LiveListener): void {
    this.#listener = listener;
    this.#timers.alive = setInterval(() => futimesSync(this.#alive, new Date(), new Date()), ALIVE_MS);
    for (const watched of this.#watched) this.#watchFolder(watched, ".", "");
    this.#sweep("whole");
  }

  /** What has changed so far. */
  report(): ChangeReport {
    this.#sweep("whole");
    const { folder, project } = this.#run;
    const id = basename(folder);
    const applied = this.#watched.flatMap(({ checkpoint, found }) =>
      differencesIn(checkpoint, found).map((one) => ({
        ...one,
        root: checkpoint.root,
        status: "applied" as const,
      })),
    );
    const held = latestHeld(this.#holder.held).map((one) => ({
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
    return this.#withHeldByOthers({
      ...report,
      fixes: report.fixes.map(afterStop),
      shortfall: report.shortfall && afterStop(report.shortfall),
    });
  }

  /** Sweeps for the last time, and writes the journal. Call it once, when no process of the run is alive. */
  async finish(): Promise<ChangeReport> {
    this.#listener = undefined;
    for (const timer of Object.values(this.#timers)) clearTimeout(timer);
    for (const { watchers } of this.#watched) for (const { watcher } of watchers.values()) watcher.close();
    try {
      return this.#withHeldByOthers(await finishLiveRun(this.#run, this.#holder));
    } finally {
      closeSync(this.#alive);
      this.#release();
    }
  }

  /** Every live run in a folder sweeps it, so another may have been the first to move out what this one wrote. */
  #withHeldByOthers(report: ChangeReport): ChangeReport {
    const { home, folder, project, checkpoints } = this.#run;
    const roots = checkpoints.map(({ root }) => root);
    for (const id of liveRunsIn(home, roots).filter((other) => other !== basename(folder))) {
      const held = latestHeld(readHeld(home, id).filter(({ timeMs }) => timeMs >= this.#startedMs));
      const changes = held.map((one, index): Change => ({ ...one, id: index, before: null, status: "held" }));
      const { held: listed, shortfall } = reportOn({ format: 2, project, changes }, id);
      report.held = [...report.held, ...listed];
      report.shortfall ??= shortfall && { ...shortfall, fix: `cordon stop ${id} && ${shortfall.fix}` };
    }
    return report;
  }

  /** Returns whether the folder is new to it. */
  #watchFolder({ checkpoint, watchers, dirty }: Watched, folder: string, identity: string): boolean {
    if (watchers.get(folder)?.identity === identity) return false;
    watchers.get(folder)?.watcher.close();
    watchers.delete(folder);
    if (watchers.size >= MAX_WATCHED_FOLDERS) return true;
    try {
      const watcher = watch(onDisk(join(checkpoint.root, folder)), { persistent: false }, (_, name) => {
        if (name) dirty.add(join(folder, name));
        this.#timers.changed ??= setTimeout(() => this.#sweep("changed"), this.#pauseMs);
      });
      watchers.set(folder, { identity, watcher: watcher.on("error", () => {}) });
    } catch {
      // The whole sweeps cover it.
    }
    return true;
  }

  #sweep(extent: keyof typeof PAUSE): void {
    clearTimeout(this.#timers[extent]);
    this.#timers[extent] = undefined;
    const listener = this.#listener;
    if (listener === undefined) return;
    const since = performance.now();
    try {
      for (const watched of this.#watched) this.#sweepRoot(watched, extent === "whole", listener);
      listener.grown(this.#watched.reduce((sum, one) => sum + growthBytes(one.checkpoint, one.found), 0));
    } catch (error) {
      listener.failed(cannotCheck(messageOf(error).slice(0, 200)));
    }
    const pauseMs = Math.max(PAUSE[extent].ms, PAUSE[extent].times * (performance.now() - since));
    if (extent === "changed") this.#pauseMs = pauseMs;
    else this.#timers.whole = setTimeout(() => this.#sweep("whole"), pauseMs);
  }

  #sweepRoot(watched: Watched, isWhole: boolean, listener: LiveListener): void {
    const { checkpoint, found, dirty, watchers } = watched;
    const { root } = checkpoint;
    const entered = new Set(["."]);
    const how = {
      enter: (path: string, stats: BigIntStats): boolean => {
        entered.add(path);
        return this.#watchFolder(watched, path, identityOf(stats)) || isWhole;
      },
      failed(_path: string, error: unknown): never {
        throw error;
      },
    };
    const starts = isWhole ? ["."] : [...dirty];
    dirty.clear();
    for (const path of starts) scan(checkpoint, found, path, how);
    for (const [folder, { watcher }] of isWhole ? watchers : []) {
      if (entered.has(folder)) continue;
      watcher.close();
      watchers.delete(folder);
    }
    if (found.size > MAX_CHANGES) throw new Error(`it changed more than ${MAX_CHANGES} paths.`);

    const differences = differencesIn(checkpoint, found);
    const holds = judge(checkpoint, differences, this.#run.protection);
    for (const difference of differences) {
      const { path, after } = difference;
      const reason = holds.get(path);
      // A folder stays until the end, so that the files which the run is about to put there can be kept.
      if (!reason || after?.type === "folder" || mayBeUnfinished(difference)) continue;
      const count = this.#holder.held.length;
      this.#holder.hold(checkpoint, difference, reason);
      scan(checkpoint, found, path, how);
      if (this.#holder.held.length > count) listener.held(shownPath({ root, path }, this.#run.project));
      if (count >= MAX_HELD) throw new Error(`more than ${MAX_HELD} of them had to be held back.`);
    }
    for (const [path, { stats }] of found) {
      if (stats === undefined || this.#told.has(stats)) continue;
      this.#told.add(stats);
      listener.changed(root, shownName(path), stats);
    }
  }
}
