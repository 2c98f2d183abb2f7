// Finds and reads files by pattern. In the agent's copy of a folder, which it may be changing now, no link is followed.
import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readSync,
  type Stats,
  statSync,
} from "node:fs";
import { join } from "node:path";
import picomatch from "picomatch";
import { orUndefined } from "../errors.js";

/** @limit Folder depth searched for one pattern */
const MAX_DEPTH = 8;
/** @limit Entries searched for one pattern */
const MAX_ENTRIES = 100_000;

export interface Entry {
  /** Relative to the folder. */
  path: string;
  stats: Stats;
}

/** Changes whenever the file does. */
export const stampOf = (stats: Stats | undefined): string =>
  stats ? `${stats.ino}:${stats.size}:${stats.mtimeMs}` : "";

export class FolderReader {
  constructor(
    readonly root: string,
    private readonly owner: "user" | "agent",
  ) {}

  /** The files and folders that match. `*` matches within a name, and `**` any number of folders. */
  find(pattern: string): Entry[] {
    const found = new Map<string, Stats>();
    let room = MAX_ENTRIES;
    const visit = (folder: string, prefix: string, steps: string[], depth: number): void => {
      const [step, ...rest] = steps;
      if (step === undefined || depth > MAX_DEPTH) return;
      if (step === "**") visit(folder, prefix, rest, depth);
      const next = step === "**" ? steps : rest;
      const matches = step.includes("*") ? picomatch(step, { dot: true }) : undefined;
      for (const name of matches ? readdirSync(folder).filter((one) => matches(one)) : [step]) {
        if (--room < 0) return;
        const stats = this.stat(join(folder, name));
        if (!stats?.isFile() && !stats?.isDirectory()) continue;
        if (next.length === 0) found.set(prefix + name, stats);
        else if (stats.isDirectory())
          orUndefined(() =>
            this.enter(join(folder, name), (at) => visit(at, `${prefix}${name}/`, next, depth + 1)),
          );
      }
    };
    orUndefined(() => visit(this.root, "", pattern.split("/"), 0));
    return [...found].map(([path, stats]) => ({ path, stats }));
  }

  files(pattern: string): Entry[] {
    return this.find(pattern).filter(({ stats }) => stats.isFile());
  }

  /** Up to `length` bytes of a regular file, from `start`. */
  read(path: string, start: number, length: number): Buffer {
    const descend = (folder: string, [name = "", ...rest]: string[]): Buffer => {
      if (rest.length > 0) return this.enter(join(folder, name), (at) => descend(at, rest));
      return this.opened(join(folder, name), 0, (fd) => {
        const stats = fstatSync(fd);
        if (!stats.isFile()) throw new Error("it is not a regular file");
        const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(length, stats.size - start)));
        return bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, start));
      });
    };
    return descend(this.root, path.split("/"));
  }

  private stat(path: string): Stats | undefined {
    return orUndefined(() => (this.owner === "user" ? statSync : lstatSync)(path, { throwIfNoEntry: false }));
  }

  private opened<T>(path: string, flags: number, work: (fd: number) => T): T {
    const noLink = this.owner === "agent" ? constants.O_NOFOLLOW : 0;
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | noLink | flags);
    try {
      return work(fd);
    } finally {
      closeSync(fd);
    }
  }

  /** `work` gets a path that leads to the folder that was opened, whatever has its name by then. */
  private enter<T>(path: string, work: (fixed: string) => T): T {
    if (this.owner === "user") return work(path);
    return this.opened(path, constants.O_DIRECTORY, (fd) => {
      if (process.platform !== "darwin") return work(`/proc/self/fd/${fd}`);
      const { dev, ino } = fstatSync(fd, { bigint: true });
      return work(`/.vol/${dev}/${ino}`);
    });
  }
}
