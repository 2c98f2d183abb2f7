// Who changed each path of a live workspace. A sandbox's first process reports what its run writes, and runs that share
// a folder pass that on to each other. A hostile run can keep a write out of its reports, so a change that nobody
// claims is still judged, listed and saved for undo.
import {
  appendFileSync,
  closeSync,
  existsSync,
  fstatSync,
  openSync,
  readdirSync,
  readSync,
  utimesSync,
  watch,
} from "node:fs";
import { dirname, join } from "node:path";
import { orUndefined } from "../../errors.js";
import { statsAt } from "../names.js";
import { writerFinder } from "../open-files.js";
import { aliveFile, liveFolder, liveRunsIn } from "./open-runs.js";

/** @limit Paths remembered as one writer's; undo takes back others only with `--force` */
const MAX_CLAIMS = 500_000;
/** This long after a write was reported, the file is checked for being still open. */
const SETTLING_MS = 500;
const SETTLED_PER_TURN = 2_000;
/** A file that changed this long after the run had closed it was changed by someone else. */
const SLACK_MS = 1_000;
/** A run whose supervisor has not marked it as alive for this long may not be sweeping. */
const SILENT_MS = 10_000;
const PREFIX = "from-";

/** An absolute path, and whether all that is below it was written too, as by a rename. */
export type Write = [path: string, isTree: boolean];

/** `other` is another run. `unknown` is usually the user. */
export type Author = "own" | "other" | "both" | "unknown";

/** By path, when it was last written. A tree's path ends with a slash. */
type Claims = Map<string, number>;

function claim(claims: Claims, [path, isTree]: Write, timeMs: number): void {
  const key = isTree ? `${path}/` : path;
  if (claims.size < MAX_CLAIMS || claims.has(key)) claims.set(key, timeMs);
}

function claimedAt(claims: Claims, path: string): number {
  let timeMs = claims.get(path) ?? 0;
  for (let tree = path; tree !== "/"; tree = dirname(tree))
    timeMs = Math.max(timeMs, claims.get(`${tree}/`) ?? 0);
  return timeMs;
}

const listFile = (home: string, reader: string, author: string): string =>
  join(liveFolder(home, reader), `${PREFIX}${author}`);

/** A run that has just ended has no folder, and no longer needs to know. */
function append(home: string, reader: string, author: string, writes: Write[]): void {
  const lines = writes.map((write) => `${JSON.stringify(write)}\n`);
  orUndefined(() => appendFileSync(listFile(home, reader, author), lines.join("")));
}

/** Tells the live runs in some folders of a staged run's changes. `author` is that run, or the agent that started it. */
export function tellLiveRuns(home: string, roots: string[], author: string, paths: () => string[]): void {
  for (const reader of liveRunsIn(home, roots))
    append(
      home,
      reader,
      author,
      paths().map((path) => [path, false]),
    );
}

export class Authors {
  readonly #own: Claims = new Map();
  readonly #unsettled = new Map<string, { write: Write; timeMs: number }>();
  readonly #others = new Map<string, { claims: Claims; readBytes: number }>();
  #timer?: NodeJS.Timeout;
  /** Without reports, every change counts as the run's own. */
  #isWatched = false;
  /** Whether a path is in the checkpoint. A file that came and went need not be remembered. */
  wasSaved = (_path: string): boolean => true;

  constructor(
    private readonly home: string,
    private readonly run: string,
  ) {}

  /** Introduces the run to those that already write to its folders. */
  meetOthers(roots: string[]): void {
    const greeted = new Set([this.run]);
    // One that comes later would otherwise never hear of the files that are already open.
    const greet = (_: string, name: string | null): void => {
      const other = name?.startsWith(PREFIX) ? name.slice(PREFIX.length) : this.run;
      if (greeted.has(other)) return;
      greeted.add(other);
      const isBeingWritten = writerFinder();
      const kept = [...this.#own].flatMap(([path, timeMs]) => (Number.isFinite(timeMs) ? [] : path));
      const open = [...kept, ...this.#unsettled.keys()].filter((path) =>
        orUndefined(() => isBeingWritten(path, statsAt(path))),
      );
      append(
        this.home,
        other,
        this.run,
        open.map((path) => [path, false]),
      );
    };
    orUndefined(() =>
      watch(liveFolder(this.home, this.run), { persistent: false }, greet).on("error", () => {}),
    );
    for (const other of liveRunsIn(this.home, roots).filter((one) => one !== this.run)) {
      append(this.home, other, this.run, []);
      append(this.home, this.run, other, []);
    }
  }

  /** The other runs that have shared its folders. */
  otherRuns(): string[] {
    return this.#listed().filter((author) => author !== this.run);
  }

  otherLiveRuns(): string[] {
    return this.otherRuns().filter((other) => existsSync(aliveFile(this.home, other)));
  }

  /** A first call with nothing says that the run's writes will be reported. */
  wrote(writes: Write[]): void {
    this.#isWatched = true;
    const timeMs = Date.now();
    for (const write of writes) {
      claim(this.#own, write, timeMs);
      this.#unsettled.delete(write[0]);
      this.#unsettled.set(write[0], { write, timeMs });
    }
    this.#timer ??= setTimeout(() => this.#settle(), SETTLING_MS);
    for (const other of this.otherLiveRuns()) append(this.home, other, this.run, writes);
  }

  /** Reads what the others have written since the last call. */
  refresh(): void {
    for (const author of this.#listed()) {
      const known = this.#others.get(author) ?? { claims: new Map(), readBytes: 0 };
      this.#others.set(author, known);
      const fd = openSync(listFile(this.home, this.run, author), "r");
      const { size, mtimeMs } = fstatSync(fd);
      const bytes = Buffer.alloc(size - known.readBytes);
      readSync(fd, bytes, 0, bytes.length, known.readBytes);
      closeSync(fd);
      // What follows the last line break is still being written.
      const whole = bytes.subarray(0, bytes.lastIndexOf("\n") + 1);
      known.readBytes += whole.length;
      for (const line of whole.toString().split("\n").slice(0, -1)) {
        const write: Write | undefined = orUndefined(() => JSON.parse(line));
        if (write) claim(author === this.run ? this.#own : known.claims, write, mtimeMs);
      }
    }
  }

  /** `writtenMs` is when a file's content last changed. */
  authorOf(path: string, writtenMs = 0): Author {
    const isOpen = !this.#isWatched || this.#unsettled.has(path);
    const ownMs = isOpen ? Number.POSITIVE_INFINITY : claimedAt(this.#own, path);
    const isOthers = this.#claimants(path).length > 0;
    if (ownMs === 0) return isOthers ? "other" : "unknown";
    const isUnclear = !this.#isWatched && this.otherRuns().length > 0;
    return isOthers || isUnclear || writtenMs > ownMs + SLACK_MS ? "both" : "own";
  }

  /** Whether another live run wrote an entry, and so judges it or has done so. */
  isJudgedElsewhere(path: string, changedMs: number): boolean {
    if (this.authorOf(path) !== "other") return false;
    const timeOf = (file: string): number => Number(statsAt(file)?.mtimeMs ?? 0);
    return this.#claimants(path).some(
      (other) =>
        timeOf(aliveFile(this.home, other)) > Date.now() - SILENT_MS ||
        timeOf(this.#endMark(this.run, other)) >= changedMs,
    );
  }

  /** Tells the others that all that it wrote before a time has been judged. */
  markJudged(timeMs: number): void {
    for (const other of this.otherLiveRuns()) {
      orUndefined(() => {
        appendFileSync(this.#endMark(other, this.run), "");
        utimesSync(this.#endMark(other, this.run), timeMs / 1000, timeMs / 1000);
      });
    }
  }

  #endMark(reader: string, author: string): string {
    return join(liveFolder(this.home, reader), `ended-${author}`);
  }

  #listed(): string[] {
    const names = readdirSync(liveFolder(this.home, this.run));
    return names.flatMap((name) => (name.startsWith(PREFIX) ? name.slice(PREFIX.length) : []));
  }

  #claimants(path: string): string[] {
    return [...this.#others].flatMap(([other, { claims }]) => (claimedAt(claims, path) > 0 ? other : []));
  }

  /** A file that the run keeps open, such as a log, may change at any time with no further report. */
  #settle(): void {
    const isBeingWritten = writerFinder();
    let left = SETTLED_PER_TURN;
    for (const [path, { write, timeMs }] of this.#unsettled) {
      if (left-- === 0 || timeMs > Date.now() - SETTLING_MS) break;
      this.#unsettled.delete(path);
      const stats = orUndefined(() => statsAt(path));
      const isOpen = isBeingWritten(path, stats);
      if (stats || this.wasSaved(path))
        claim(this.#own, write, isOpen ? Number.POSITIVE_INFINITY : Date.now());
      else for (const key of [path, `${path}/`]) this.#own.delete(key);
    }
    this.#timer =
      this.#unsettled.size > 0 ? setTimeout(() => this.#settle(), left < 0 ? 0 : SETTLING_MS) : undefined;
  }
}
