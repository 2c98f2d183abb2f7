// A SQLite database is up to four files. Even a query rewrites them, when it folds the write-ahead log into the rest.
import { hash } from "node:crypto";
import { closeSync, openSync, readSync } from "node:fs";
import { onDisk, statsAt } from "./names.js";

export const SIDE_FILES = ["-wal", "-shm", "-journal"];
const MAGIC = "SQLite format 3\0";
const LOG = { headerBytes: 32, frameHeaderBytes: 24 };

/** How far a write-ahead log had got. Its salt changes when it starts again. */
export interface LogPosition {
  salt: string;
  commits: number;
}

interface Commit {
  /** The hash of each page that it writes, by number. */
  pages: Map<number, string>;
  pageCount: number;
}

type Reader = (position: number, size: number) => Buffer | undefined;

/** `read` gives nothing past the end, or if there is no regular file. */
function reading<T>(path: string, work: (read: Reader) => T): T {
  if (!statsAt(path)?.isFile()) return work(() => undefined);
  const fd = openSync(onDisk(path), "r");
  try {
    return work((position, size) => {
      const bytes = Buffer.allocUnsafe(size);
      return readSync(fd, bytes, 0, size, position) === size ? bytes : undefined;
    });
  } finally {
    closeSync(fd);
  }
}

export const databaseNameOf = (path: string): string => path.replace(/(?<=[^/])-(wal|shm|journal)$/, "");

export const isDatabase = (path: string): boolean =>
  reading(path, (read) => read(0, MAGIC.length)?.toString("latin1") === MAGIC);

function readLog(path: string, withPages: boolean): { salt: string; commits: Commit[] } {
  return reading(path, (read) => {
    const header = read(0, LOG.headerBytes);
    const pageBytes = header?.readUInt32BE(8) ?? 0;
    const salt = header?.toString("hex", 16, 24) ?? "";
    const commits: Commit[] = [];
    let pages = new Map<number, string>();
    const frameBytes = LOG.frameHeaderBytes + pageBytes;
    for (let at = LOG.headerBytes; pageBytes >= 512 && pageBytes <= 65_536; at += frameBytes) {
      const frame = read(at, withPages ? frameBytes : LOG.frameHeaderBytes);
      if (frame?.toString("hex", 8, 16) !== salt) break;
      if (withPages) pages.set(frame.readUInt32BE(0), hash("sha256", frame.subarray(LOG.frameHeaderBytes)));
      if (frame.readUInt32BE(4) === 0) continue;
      commits.push({ pages, pageCount: frame.readUInt32BE(4) });
      pages = new Map();
    }
    return { salt, commits };
  });
}

/** SQLite takes no lock on the log, so reading it cannot release one that this process holds. */
export function readLogPosition(log: string): LogPosition {
  const { salt, commits } = readLog(log, false);
  return { salt, commits: commits.length };
}

function readPages(database: string): string[] {
  return reading(database, (read) => {
    const stated = read(0, 100)?.readUInt16BE(16) ?? 0;
    const pageBytes = stated === 1 ? 65_536 : Math.max(stated, 512);
    const pages: string[] = [];
    for (let page = read(0, pageBytes); page; page = read(pages.length * pageBytes, pageBytes))
      pages.push(hash("sha256", page));
    return pages;
  });
}

function replay(pages: string[], commit: Commit): void {
  for (const [number, page] of commit.pages) if (number <= commit.pageCount) pages[number - 1] = page;
  pages.length = commit.pageCount;
}

/** Whether a run's database holds exactly what the host's held at some moment since `start`, so that the run only read it. */
export function wasOnlyRead(
  host: string,
  run: { database: string; log?: string },
  start?: LogPosition,
): boolean {
  const ours = readPages(run.database);
  for (const commit of run.log ? readLog(run.log, true).commits : []) replay(ours, commit);
  const theirs = readPages(host);
  const { salt, commits } = readLog(`${host}-wal`, true);
  const earlier = salt === start?.salt ? start.commits : 0;
  const isSame = (): boolean =>
    ours.length === theirs.length && theirs.every((page, at) => page === ours[at]);
  for (const [index, commit] of commits.entries()) {
    if (index >= earlier && isSame()) return true;
    replay(theirs, commit);
  }
  return isSame();
}
