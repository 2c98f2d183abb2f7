// The copies of a live workspace's files. Small files share one pack for each checkpoint. The store outlasts the run,
// with a manifest of its last checkpoint, so the next one copies only what has changed.
import { createHash, hash } from "node:crypto";
import {
  chmodSync,
  closeSync,
  fstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";
import { orUndefined } from "../../errors.js";
import { copyContent, tryLink } from "../attributes.js";
import { flushAll, writeDurably } from "../durable.js";
import { tryLock } from "../libc.js";
import { onDisk } from "../names.js";
import { type SavedEntry, sizeOf } from "./checkpoint.js";
import { byDescriptor } from "./tree.js";

/** A larger file gets a copy of its own, which is a reflink where the file system has those. */
export const MAX_PACKED_BYTES = 2 ** 18;
const BUFFER_BYTES = 2 ** 22;
/** A later version that changes the manifest's form gives it another name, and so starts with no copies. */
const MANIFEST = "manifest-1";
const RETRY_MS = 10;

type Entries = Map<string, SavedEntry>;
export type Copy = Pick<SavedEntry, "copy" | "at" | "isLinked">;

/** @stores checkpoints/ Copies of projects' files, to undo a server's or agent's run. */
export const storeOf = (home: string, root: string): string =>
  join(home, "checkpoints", hash("sha256", root).slice(0, 24));

/** The last checkpoint's entries whose copies are worth using again. A pack that is mostly out of date is not. */
function readReusable(store: string): Entries {
  const entries: Entries = orUndefined(() => deserialize(readFileSync(join(store, MANIFEST)))) ?? new Map();
  const used = new Map<string | undefined, number>();
  for (const entry of entries.values()) used.set(entry.copy, (used.get(entry.copy) ?? 0) + sizeOf(entry));
  const good = new Set<string | undefined>();
  for (const [copy, bytes] of used) {
    const size = copy && statSync(join(store, copy), { throwIfNoEntry: false })?.size;
    if (typeof size === "number" && size >= bytes && size <= 2 * bytes) good.add(copy);
  }
  for (const [path, { copy, isUnsettled }] of entries)
    if (isUnsettled || !good.has(copy)) entries.delete(path);
  return entries;
}

/** One run's use of a store. No copy is removed until every process that has opened the store has ended. */
export class Copies {
  readonly #buffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
  readonly #written: string[] = [];
  readonly #pack: string;
  #reusable: Entries;
  #packed = 0;
  #buffered = 0;

  private constructor(
    readonly store: string,
    private readonly run: string,
    private readonly lock: number,
  ) {
    this.#pack = `pack-${run}`;
    this.#reusable = readReusable(store);
  }

  static async open(home: string, root: string, run: string): Promise<Copies> {
    const store = storeOf(home, root);
    mkdirSync(store, { recursive: true, mode: 0o700 });
    utimesSync(store, new Date(), new Date());
    const lock = openSync(store, "r");
    while (!tryLock(lock, "shared")) await sleep(RETRY_MS);
    return new Copies(store, run, lock);
  }

  /** The entry from the last checkpoint, if the file is as it was then. */
  earlier(path: string, stamp: string): SavedEntry | undefined {
    const entry = this.#reusable.get(path);
    return entry?.stamp === stamp ? entry : undefined;
  }

  /** Copies an open file. Gives nothing if it no longer has that size. */
  add(fd: number, size: number): Copy | undefined {
    if (size > MAX_PACKED_BYTES) {
      const copy = this.#newName();
      copyContent(byDescriptor(fd), join(this.store, copy));
      chmodSync(join(this.store, copy), 0o600);
      return statSync(join(this.store, copy)).size === size ? { copy } : undefined;
    }
    if (this.#buffered + size > BUFFER_BYTES) this.flush();
    if (readSync(fd, this.#buffer, this.#buffered, size, 0) !== size) return undefined;
    const at = this.#packed + this.#buffered;
    this.#buffered += size;
    return { copy: this.#pack, at };
  }

  /** A second name takes no room, and keeps a file that is removed or replaced. */
  link(file: string): Copy | undefined {
    const copy = this.#newName();
    return tryLink(file, join(this.store, copy)) ? { copy, isLinked: true } : undefined;
  }

  /** Makes the copies readable. */
  flush(): void {
    const bytes = this.#buffer.subarray(0, this.#buffered);
    writeFileSync(join(this.store, this.#pack), bytes, { flag: "a", mode: 0o600 });
    this.#packed += this.#buffered;
    this.#buffered = 0;
  }

  /** Offers the copies to later checkpoints. If `mayRemove`, and no other run has the store open, the rest go. */
  async publish(entries: Entries, mayRemove: boolean): Promise<void> {
    const isSame = this.#packed === 0 && this.#written.length === 0;
    this.#reusable = new Map();
    if (!isSame) {
      // After a power cut, the manifest must not name a copy that never reached the disk.
      flushAll([this.#pack, ...this.#written].map((name) => join(this.store, name)));
      const files = new Map([...entries].filter(([, { copy }]) => copy !== undefined));
      writeDurably(join(this.store, MANIFEST), serialize(files), undefined, this.run);
    }
    if (mayRemove && tryLock(this.lock, "exclusive")) {
      const needed = new Set<string | undefined>([MANIFEST]);
      for (const { copy } of entries.values()) needed.add(copy);
      for (const name of readdirSync(this.store)) if (!needed.has(name)) rmSync(join(this.store, name));
    }
    while (!tryLock(this.lock, "shared")) await sleep(RETRY_MS);
  }

  #newName(): string {
    const name = `file-${this.run}-${this.#written.length}`;
    this.#written.push(name);
    return name;
  }
}

function readRange(fd: number, at: number, size: number): Buffer {
  const bytes = Buffer.allocUnsafe(size);
  if (readSync(fd, bytes, 0, size, at) !== size) throw new Error("A copy in the checkpoint is cut short.");
  return bytes;
}

function withCopy<T>(store: string, { copy = "" }: SavedEntry, work: (fd: number) => T): T {
  const fd = openSync(join(store, copy), "r");
  try {
    return work(fd);
  } finally {
    closeSync(fd);
  }
}

export const readCopy = (store: string, entry: SavedEntry): Buffer =>
  withCopy(store, entry, (fd) => readRange(fd, entry.at ?? 0, sizeOf(entry)));

/** Writes a saved file's content to a path where there is nothing. It follows no link there. */
export function restoreCopy(store: string, entry: SavedEntry, to: string): void {
  if (entry.at === undefined) copyContent(join(store, entry.copy ?? ""), to);
  else writeFileSync(onDisk(to), readCopy(store, entry), { flag: "wx", mode: 0o600 });
}

/** Each of git's pack files ends with a hash of the rest, in SHA-1 or SHA-256. */
export const hasGoodChecksum = (store: string, entry: SavedEntry): boolean =>
  withCopy(store, entry, (fd) =>
    Object.entries({ sha1: 20, sha256: 32 }).some(([algorithm, length]) => {
      const [digest, end] = [createHash(algorithm), sizeOf(entry) - length];
      if (end < 0 || fstatSync(fd).size !== sizeOf(entry)) return false;
      for (let at = 0; at < end; at += BUFFER_BYTES)
        digest.update(readRange(fd, at, Math.min(BUFFER_BYTES, end - at)));
      return digest.digest().equals(readRange(fd, end, length));
    }),
  );

/** Removes the copies that are kept for a folder's next checkpoint, or for every folder's, unless a run is using them. */
export function removeCheckpointCopies(home: string, root?: string): void {
  const all = orUndefined(() => readdirSync(join(home, "checkpoints"))) ?? [];
  for (const store of all.map((name) => join(home, "checkpoints", name))) {
    if (root !== undefined && store !== storeOf(home, root)) continue;
    const lock = openSync(store, "r");
    try {
      for (const name of tryLock(lock, "exclusive") ? readdirSync(store) : []) rmSync(join(store, name));
    } finally {
      closeSync(lock);
    }
  }
}
