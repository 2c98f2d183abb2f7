// Writes what a source holds to the disk, within the limits on a source.
import { existsSync, mkdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { open } from "node:fs/promises";
import { dirname, isAbsolute, join, posix, sep } from "node:path";
import { CordonError } from "../errors.js";
import { onWindows, unwritableName } from "../policy/index.js";

const MB = 1024 * 1024;

/** Bounds on a whole source, which may hold thousands of skills. One skill's bounds are the loader's. */
export const SOURCE_LIMITS = {
  /** @limit A download, or a fetch from one repository */
  downloadBytes: 256 * MB,
  /** @limit A source, unpacked */
  unpackedBytes: 1024 * MB,
  /** @limit Entries in a source */
  entries: 100_000,
  /** @limit Folder depth in a source */
  pathDepth: 64,
  /** @limit Times its own size that an archive may unpack to */
  compressionRatio: 200,
  /** @limit Unpacked size from which that ratio applies */
  ratioFloorBytes: 32 * MB,
  linkTargetBytes: 4096,
  replyBytes: 4 * MB,
  /** @limit A download or git command */
  fetchSeconds: 300,
  /** @limit Submodules in a source */
  submodules: 20,
  /** @limit Retries after status 429 */
  rateLimitRetries: 3,
  /** @limit The wait before each */
  rateLimitWaitSeconds: 60,
} as const;

export const megabytes = (bytes: number): string => `${Math.round(bytes / MB)} MB`;

/** An entry that was left out. It stops the skill that holds it, but not the others in the source. */
export interface BadEntry {
  path: string;
  reason: string;
}

/** Making one needs a privilege there, and a copy in its place would have another digest. */
export const LINK_ON_WINDOWS = "a link, which Cordon does not make on Windows";

export function unsafeSource(message: string): CordonError {
  return new CordonError("UNSAFE_SOURCE", message, {
    fix: "Nothing was installed. Ask the publisher for a copy without this fault.",
  });
}

/** Finds names that are one file on a disk that ignores case or accents' encoding, as macOS does. */
export function collisionFinder(): (path: string) => string | undefined {
  const spellings = new Map<string, string>();
  return (path) => {
    let prefix = "";
    for (const segment of path.split("/")) {
      prefix = prefix ? `${prefix}/${segment}` : segment;
      const folded = prefix.normalize("NFC").toLowerCase();
      const first = spellings.get(folded) ?? prefix;
      if (first !== prefix) return `${first} and ${prefix} are the same name on a disk that ignores case`;
      spellings.set(folded, prefix);
    }
    return undefined;
  };
}

/** The only way that a repository's or an archive's entries reach the disk. */
export class TreeWriter {
  readonly #root: string;
  readonly #maxBytes: number;
  readonly #collision = collisionFinder();
  readonly #kinds = new Map<string, "folder" | "leaf">();
  readonly #links = new Map<string, string>();
  readonly #bad: BadEntry[] = [];
  #bytes = 0;
  #entries = 0;

  constructor(root: string, maxBytes: number = SOURCE_LIMITS.unpackedBytes) {
    mkdirSync(root, { recursive: true });
    this.#root = realpathSync.native(root);
    this.#maxBytes = maxBytes;
  }

  /** Counts an entry by its header, so that a bomb is refused before it is inflated. */
  count(size: number): void {
    this.#bytes += size;
    if (++this.#entries > SOURCE_LIMITS.entries) {
      throw unsafeSource(`The source holds more than ${SOURCE_LIMITS.entries} entries.`);
    }
    if (this.#bytes > this.#maxBytes) {
      throw unsafeSource(
        `The source unpacks to more than ${megabytes(this.#maxBytes)}, the limit for one of its size.`,
      );
    }
  }

  /** Gives the file's path on the disk, unless it was left out. */
  async file(name: string, executable: boolean, chunks: AsyncIterable<Buffer>): Promise<string | undefined> {
    const path = this.#claim(name);
    const file =
      path === undefined ? undefined : await open(this.#place(path), "wx", executable ? 0o755 : 0o644);
    try {
      for await (const chunk of chunks) await file?.appendFile(chunk);
    } finally {
      await file?.close();
    }
    return path && join(this.#root, path);
  }

  /** Makes a folder that is filled later. No link can take its place. */
  folder(name: string): void {
    const inside = this.#claim(`${name}/placeholder`);
    if (inside === undefined) return;
    this.#kinds.delete(inside);
    this.#place(inside);
  }

  link(name: string, target: string): void {
    const path = this.#claim(name);
    if (path === undefined) return;
    if (onWindows()) this.reject(path, LINK_ON_WINDOWS);
    else this.#links.set(path, target);
  }

  reject(name: string, what: string): void {
    const path = safePath(name);
    this.#bad.push({ path, reason: `${path} is ${what}` });
  }

  /** Makes the links that were given since the last call. No entry may be written through one. */
  finish(): BadEntry[] {
    const outward = (path: string, target: string) =>
      this.reject(path, `a link to ${target}, which is missing or outside the source`);
    for (const [path, target] of this.#links) {
      const lands = posix.join(posix.dirname(path), target);
      if (!target || target.includes("\0") || isAbsolute(target) || /^\.\.(\/|$)/.test(lands)) {
        outward(path, target);
        this.#links.delete(path);
      } else symlinkSync(target, this.#place(path));
    }
    // Links that look harmless one by one can still leave together: a -> . and b -> a/..
    const strays = [...this.#links].filter(([path]) => {
      const link = join(this.#root, path);
      return !existsSync(link) || !(realpathSync.native(link) + sep).startsWith(this.#root + sep);
    });
    for (const [path, target] of strays) {
      rmSync(join(this.#root, path));
      outward(path, target);
    }
    this.#links.clear();
    return this.#bad;
  }

  #place(path: string): string {
    const place = join(this.#root, path);
    mkdirSync(dirname(place), { recursive: true });
    return place;
  }

  #claim(name: string): string | undefined {
    const path = safePath(name);
    const segments = path.split("/");
    // A planted .git folder would run its hooks at the user's next git command there.
    if (segments.some((segment) => /^(\.git|__MACOSX)$/i.test(segment))) return undefined;
    const parents = segments.slice(1).map((_, index) => segments.slice(0, index + 1).join("/"));
    if (!path || this.#kinds.has(path) || parents.some((parent) => this.#kinds.get(parent) === "leaf")) {
      throw unsafeSource(`The entry ${name} would replace, or be written through, another entry.`);
    }
    const reason = unwritableName(path) ?? this.#collision(path);
    if (reason) {
      this.#bad.push({ path, reason });
      return undefined;
    }
    for (const parent of parents) this.#kinds.set(parent, "folder");
    this.#kinds.set(path, "leaf");
    return path;
  }
}

export function safePath(name: string): string {
  const segments = name.split("/").filter((segment) => segment && segment !== ".");
  if (/^([/\\]|[a-z]:[/\\])/i.test(name) || name.split(/[/\\]/).includes("..") || name.includes("\0")) {
    throw unsafeSource(`The entry ${name} points outside the source.`);
  }
  if (segments.length > SOURCE_LIMITS.pathDepth) {
    throw unsafeSource(`An entry is nested more than ${SOURCE_LIMITS.pathDepth} folders deep.`);
  }
  return segments.join("/");
}
