// A live workspace: the run writes straight to the user's folders. This says what the sandbox must mount read-only. A
// process of its own, the keeper, takes the checkpoint, sweeps while the run lasts, and records its changes at the end.
import { type ChildProcess, fork } from "node:child_process";
import {
  type BigIntStats,
  closeSync,
  fstatSync,
  futimesSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { builtFile } from "../../config/index.js";
import { CordonError, type ErrorReport, orUndefined } from "../../errors.js";
import { type ChangeReport, NO_CHANGES } from "../apply-changes.js";
import { statsIn } from "../file-state.js";
import type { Listings } from "../layers.js";
import { tryLock } from "../libc.js";
import { nameFrom, shownName } from "../names.js";
import type { Write } from "./authors.js";
import { storeOf } from "./copies.js";
import type { KeeperMessage, KeeperNote, KeeperRequest } from "./keeper.js";
import { aliveFile, liveFolder } from "./open-runs.js";
import type { FileVersion } from "./pinned-files.js";
import { findReadOnly } from "./read-only.js";
import type { SweepRequest } from "./sweeper.js";

const ALIVE_MS = 1_000;
/** Reports of writes go to the keeper in batches. */
const BATCH_MS = 10;

export interface LiveRequest extends Omit<SweepRequest, "scopes" | "startedNs"> {
  /** The writable folders, each with the relative paths that the sandbox hides or covers with another mount. */
  roots: { root: string; covered: string[]; listings?: Listings }[];
}

export interface LiveListener {
  /** A change was moved out. The path is as a receipt shows it. */
  held(path: string): void;
  /** An entry that may be a secret, a socket or a link is new or has changed, and stays. */
  changed(root: string, path: string, stats: BigIntStats): void;
  /** A new protected file is about to be moved out, unless `settleClaim` soon says that it is the user's. */
  claim(path: string): void;
  grown(bytes: number): void;
  /** The workspace can no longer be checked, so the run must end. */
  failed(error: CordonError): void;
}

const errorFrom = (report: ErrorReport): CordonError => new CordonError(report.code, report.message, report);

export class LiveWorkspace {
  /** The absolute paths that the sandbox must mount read-only. */
  readonly readOnly: string[];
  /** Resolves when the checkpoint is complete. The run must not write to its folders before. */
  readonly saved: Promise<unknown>;
  readonly #folder: string;
  readonly #alive: number;
  readonly #heartbeat: NodeJS.Timeout;
  readonly #waiting: { resolve(report?: ChangeReport): void; reject(error: CordonError): void }[] = [];
  readonly #writes: Write[] = [];
  #batch?: NodeJS.Timeout;
  #listener?: LiveListener;
  #lost?: CordonError;

  private constructor(
    { roots, ...request }: LiveRequest,
    private readonly keeper: ChildProcess,
  ) {
    const [home, id] = [request.home, basename(request.folder)];
    keeper.on("message", (message: KeeperMessage) => this.#hear(message));
    keeper.on("error", () => this.#loseKeeper()).on("close", () => this.#loseKeeper());
    const found = roots.map((root) => findReadOnly(root, request.protection));
    this.readOnly = found.flatMap(({ scope, readOnly }) => readOnly.map((path) => join(scope.root, path)));

    this.#folder = liveFolder(home, id);
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    // The file gets its name only once it is locked, or another process could take the run for abandoned.
    this.#alive = openSync(`${aliveFile(home, id)}.new`, "w");
    tryLock(this.#alive, "exclusive");
    writeFileSync(this.#alive, JSON.stringify(roots.map(({ root }) => root)));
    renameSync(`${aliveFile(home, id)}.new`, aliveFile(home, id));
    this.#heartbeat = setInterval(() => {
      const now = new Date();
      futimesSync(this.#alive, now, now);
      // Copies expire some time after their last use.
      for (const { root } of roots) orUndefined(() => utimesSync(storeOf(home, root), now, now));
    }, ALIVE_MS);

    const startedNs = fstatSync(this.#alive, { bigint: true }).ctimeNs;
    const scopes = found.map(({ scope }) => scope);
    this.saved = this.#ask({ ask: "open", request: { ...request, scopes, startedNs } });
    this.saved.catch((error: CordonError) => this.#listener?.failed(error));
  }

  /** Begins the checkpoint. From here on, `finish` must be called; if the process dies, the next Cordon does it. */
  static async open(request: LiveRequest): Promise<LiveWorkspace> {
    // In a session of its own, Ctrl-C does not reach it.
    const keeper = fork(builtFile("keeper.mjs"), {
      ...{ env: { NODE_OPTIONS: process.env.NODE_OPTIONS }, execArgv: [], cwd: "/", detached: true },
      ...{ serialization: "advanced", stdio: ["ignore", "ignore", "ignore", "ipc"] },
    });
    try {
      return new LiveWorkspace(request, keeper);
    } catch (error) {
      keeper.kill("SIGKILL");
      throw error;
    }
  }

  /** Call it straight after `open`. */
  watch(listener: LiveListener): void {
    this.#listener = listener;
  }

  /** Says that the run's writes will be reported, and gives the function for that. */
  followWrites(): (path: Buffer, isTree: boolean) => void {
    const sendSoon = (): void => {
      this.#batch ??= setTimeout(() => this.#sendWrites(), BATCH_MS);
    };
    sendSoon();
    return (path, isTree) => {
      this.#writes.push([nameFrom(path), isTree]);
      sendSoon();
    };
  }

  /** A file that is the user's is no longer swept, so the sandbox must have made it read-only. */
  settleClaim(path: string, isUsers: boolean): void {
    if (!this.#lost) this.keeper.send({ ask: "settle", path, isUsers } satisfies KeeperRequest);
  }

  /** Holds back a read-only file that the run may have changed, and puts an earlier version in its place. */
  takeBack(path: string, earlier: FileVersion | undefined): void {
    this.#ask({ ask: "takeBack", path, earlier }).catch(() => {});
  }

  /** What has changed so far. */
  async report(): Promise<ChangeReport> {
    return (await this.#ask({ ask: "report" }).catch(() => undefined)) ?? { ...NO_CHANGES, applied: true };
  }

  /** Sweeps for the last time, and writes the journal. Call it once, when no process of the run is alive. */
  async finish(): Promise<ChangeReport> {
    try {
      await this.saved.catch(() => {});
      this.#listener = undefined;
      const report = await this.#ask({ ask: "finish" });
      rmSync(this.#folder, { recursive: true, force: true });
      return report ?? { ...NO_CHANGES, applied: true };
    } finally {
      clearInterval(this.#heartbeat);
      // Its locks on the copies go with it, which `cordon clean` may be about to need.
      const closed = this.#lost ?? new Promise((resolve) => this.keeper.once("exit", resolve));
      this.keeper.kill("SIGKILL");
      await closed;
      closeSync(this.#alive);
    }
  }

  #sendWrites(): void {
    if (this.#batch === undefined || this.#lost) return;
    clearTimeout(this.#batch);
    this.#batch = undefined;
    this.keeper.send({ writes: this.#writes.splice(0) } satisfies KeeperNote);
  }

  #ask(request: KeeperRequest): Promise<ChangeReport | undefined> {
    this.#sendWrites();
    return new Promise((resolve, reject) => {
      if (this.#lost) return reject(this.#lost);
      this.#waiting.push({ resolve, reject });
      this.keeper.send(request);
    });
  }

  #hear(message: KeeperMessage): void {
    if (message.event === "answer") this.#waiting.shift()?.resolve(message.report);
    if (message.event === "refusal") this.#waiting.shift()?.reject(errorFrom(message.error));
    if (message.event === "failed") this.#listener?.failed(errorFrom(message.error));
    if (message.event === "held") this.#listener?.held(message.path);
    if (message.event === "claim") this.#listener?.claim(message.path);
    if (message.event === "grown") this.#listener?.grown(message.bytes);
    if (message.event !== "changed") return;
    const stats = orUndefined(() => statsIn(message.root, message.path));
    if (stats) this.#listener?.changed(message.root, shownName(message.path), stats);
  }

  #loseKeeper(): void {
    const message = "The run was stopped, since the process that checked its changes was killed.";
    this.#lost ??= new CordonError("SYSTEM_ERROR", message, {
      fix: "The next Cordon command checks and records them. `cordon undo` takes them back.",
    });
    for (const { reject } of this.#waiting.splice(0)) reject(this.#lost);
    this.#listener?.failed(this.#lost);
  }
}
