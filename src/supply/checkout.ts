// Writes a commit's files byte for byte as they were committed. Submodules and files in Git LFS are fetched only for
// the folders that are asked for.
import { createHash } from "node:crypto";
import { createWriteStream, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { CordonError } from "../errors.js";
import { isWithin } from "../policy/index.js";
import { fetchCommit } from "./git.js";
import { LFS_POINTER_BYTES, type LfsPointer, parseLfsPointer } from "./lfs.js";
import { git, type Repository, runGit, startGit } from "./run-git.js";
import { type BadEntry, SOURCE_LIMITS, TreeWriter, unsafeSource } from "./tree-writer.js";

type Open = (url: string) => Promise<Repository>;

interface Origin {
  repository: Repository;
  commit: string;
  /** Where its files are in the tree. Empty for the top repository, and otherwise it ends in a slash. */
  prefix: string;
}

/** `path` is relative to the repository that lists it. */
type Pending = { origin: Origin; path: string } & ({ submodule: string } | { pointer: LfsPointer });

const REMOTE_ADDRESS = /^(https:\/\/|ssh:\/\/\w|\w[\w.-]*@\w[\w.-]*:(?!:))/;

export class Checkout {
  readonly bad: BadEntry[] = [];
  readonly #pending = new Set<Pending>();
  #submodules = 0;

  private constructor(
    private readonly root: string,
    private readonly tree: TreeWriter,
    private readonly open: Open,
  ) {}

  /** With `only`, it may leave out what is not under those paths. */
  static async of(repository: Repository, commit: string, root: string, open: Open, only: string[] = []) {
    const checkout = new Checkout(root, new TreeWriter(root), open);
    await checkout.#write({ repository, commit, prefix: "" }, only);
    checkout.bad.push(...checkout.tree.finish());
    return checkout;
  }

  /** The folders of the submodules that have not been fetched. */
  get submodules(): string[] {
    return [...this.#pending].flatMap((one) =>
      "submodule" in one ? join(this.root, one.origin.prefix, one.path) : [],
    );
  }

  /** Fetches what is missing in or above `folder`, and adds a note for each other repository that it took files from. */
  async complete(folder: string, notes: string[]): Promise<void> {
    for (const entry of this.#pending) {
      const place = join(this.root, entry.origin.prefix, entry.path);
      if (!isWithin(place, folder) && !isWithin(folder, place)) continue;
      if ("pointer" in entry) await this.#fetchLarge(entry.origin, entry.path, entry.pointer);
      else notes.push(await this.#fetchSubmodule(entry.origin, entry.path, entry.submodule));
      this.#pending.delete(entry);
    }
    this.bad.splice(0, this.bad.length, ...this.tree.finish());
  }

  async #write(origin: Origin, only: string[] = []): Promise<void> {
    const { repository, commit, prefix } = origin;
    const listing = await git(repository, ["ls-tree", "-rlz", commit, "--", ...only]);
    const entries = Array.from(
      listing.matchAll(/(\d+) (\w+) (\w+) +(\S+)\t([^\0]*)\0/g),
      ([, mode, type, id = "", size, path = ""]) => ({ mode, type, id, path, size: Number(size) || 0 }),
    );
    // A link may lead anywhere in the repository, and a path with no entries may be inside a submodule.
    if (only.length > 0 && (entries.length === 0 || entries.some(({ mode }) => mode === "120000")))
      return this.#write(origin);
    for (const { type, id, path, size } of entries) {
      this.tree.count(size);
      if (type === "blob") continue;
      this.tree.folder(prefix + path);
      this.#pending.add({ origin, path, submodule: id });
    }

    const blobs = entries.filter(({ type }) => type === "blob");
    const reader = startGit(repository, ["cat-file", "--batch"]);
    try {
      // If git dies, the short read below reports it.
      reader.stdin.on("error", () => {}).end(blobs.map(({ id }) => `${id}\n`).join(""));
      const take = byteTaker(reader.stdout);
      for (const { mode, id, path, size } of blobs) {
        const header = `${id} blob ${size}\n`;
        if ((await text(take(header.length))) !== header) throw new Error(`git could not read ${path}.`);
        if (mode === "120000")
          this.tree.link(prefix + path, (await text(take(size))).slice(0, SOURCE_LIMITS.linkTargetBytes - 1));
        else {
          const file = await this.tree.file(prefix + path, mode === "100755", take(size));
          const pointer = file && size < LFS_POINTER_BYTES && parseLfsPointer(readFileSync(file));
          if (pointer) this.#pending.add({ origin, path, pointer });
        }
        await text(take(1));
      }
    } finally {
      reader.kill();
    }
  }

  async #fetchSubmodule(origin: Origin, path: string, commit: string): Promise<string> {
    if (++this.#submodules > SOURCE_LIMITS.submodules)
      throw unsafeSource(`The source needs more than ${SOURCE_LIMITS.submodules} submodules.`);
    const url = await submoduleAddress(origin, path);
    const repository = await this.open(url);
    await this.#write({
      repository,
      commit: await fetchCommit(repository, commit),
      prefix: `${origin.prefix}${path}/`,
    });
    return `${origin.prefix}${path} is a submodule, from ${url} at ${commit.slice(0, 12)}.`;
  }

  /** The source's own LFS settings are not read, so its files come only from the repository's server. */
  async #fetchLarge(
    { repository, prefix }: Origin,
    path: string,
    { sha256, size }: LfsPointer,
  ): Promise<void> {
    const file = join(this.root, prefix, path);
    this.tree.count(size);
    const env = { ...repository.env, GIT_LFS_SKIP_SMUDGE: "0" };
    const settings = ["remote.origin.url", "lfs.fetchinclude", "lfs.fetchexclude"].flatMap((name, at) => [
      "-c",
      `${name}=${at === 0 ? repository.url : ""}`,
    ]);
    const smudge = startGit({ ...repository, env }, [...settings, "lfs", "smudge", "--", path]);
    smudge.stdin.on("error", () => {}).end(readFileSync(file));
    const [hash, said] = [createHash("sha256"), text(smudge.stderr)];
    let bytes = 0;
    smudge.stdout.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > size) smudge.kill();
      hash.update(chunk);
    });
    await pipeline(smudge.stdout, createWriteStream(file));
    if (hash.digest("hex") === sha256) return;
    const complaint = await said;
    const isMissing = complaint.includes("is not a git command");
    const cause = isMissing
      ? "git-lfs is not installed"
      : (complaint.match(/^Error.*/im)?.[0] ?? "other bytes arrived");
    throw new CordonError(
      "SOURCE_UNAVAILABLE",
      `${prefix}${path} is kept in Git LFS, and could not be fetched: ${cause}.`,
      {
        fix: isMissing ? "Install git-lfs, then try again." : "Try again later, or tell the publisher.",
      },
    );
  }
}

/** The address in `.gitmodules`. It names a place on this machine only as a neighbour of a repository that is here too. */
async function submoduleAddress({ repository, commit }: Origin, path: string): Promise<string> {
  const { stdout } = await runGit(repository, [
    "config",
    "--no-includes",
    "-z",
    "--list",
    "--blob",
    `${commit}:.gitmodules`,
  ]);
  const settings = new Map(stdout.split("\0").map((one) => one.split("\n", 2) as [string, string]));
  const [key = ""] = [...settings].find(([name, value]) => name.endsWith(".path") && value === path) ?? [];
  const written = settings.get(key.replace(/path$/, "url")) ?? "";
  if (REMOTE_ADDRESS.test(written)) return written;
  const [, server, folder = ""] = /^(\w+:\/\/[^/]*|[^:]*:)(.*)$/.exec(repository.url) ?? [];
  if (/^\.\.?\//.test(written) && server) return server + posix.join(folder, written);
  throw unsafeSource(`${path} is a submodule whose address is not an HTTPS, SSH or relative one.`);
}

function byteTaker(stream: Readable): (count: number) => AsyncGenerator<Buffer> {
  const chunks: AsyncIterator<Buffer> = stream[Symbol.asyncIterator]();
  let rest: Buffer = Buffer.alloc(0);
  return async function* (count) {
    for (let left = count; left > 0; ) {
      if (rest.length === 0) {
        const next = await chunks.next();
        if (next.done) throw new Error("git stopped before it had sent every file.");
        rest = next.value;
      }
      const piece = rest.subarray(0, left);
      rest = rest.subarray(piece.length);
      left -= piece.length;
      yield piece;
    }
  };
}
