import { mkdirSync, mkdtempSync, realpathSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { CordonError } from "../errors.js";
import { isWithin, slashedRelative } from "../policy/index.js";
import { installName, type LockedSkill, type LockedSource } from "../skill/index.js";
import { withStep } from "../steps.js";
import { unpackArchive } from "./archive.js";
import { Checkout } from "./checkout.js";
import { fetchFromClawHub, SKILL_CARD } from "./clawhub.js";
import { downloadFile } from "./download.js";
import { fetchCommit, openRepository, splitRefAndPath } from "./git.js";
import type { Repository } from "./run-git.js";
import { localPath, type Source } from "./source.js";
import type { BadEntry } from "./tree-writer.js";

export interface FetchPlace {
  /** Empty, private, and removed when the command ends. */
  folder: string;
  /** Where the files go, under `folder`. */
  tree: string;
  /** What `./` in a source is relative to. */
  root: string;
  env: NodeJS.ProcessEnv;
  clawhubUrl?: string;
}

/** A source's files on this disk, with the pin that fetches them again. */
export interface Fetched {
  root: string;
  /** For the whole of `root`. Each skill adds its own path. */
  source: LockedSource;
  /** The folder under `root` that the user named. */
  within?: string;
  bad: BadEntry[];
  /** The publisher itself serves these bytes under this name. Without that, the name earns no trust. */
  confirmed: boolean;
  notes: string[];
  /** Fetches what a repository keeps elsewhere for a folder under `root`: submodules, and files in Git LFS. */
  complete?(folder: string): Promise<void>;
  submodules?: string[];
}

type Setup = Omit<FetchPlace, "folder" | "tree">;

/** Fetches sources into a private folder, each at most once, for the length of one command. */
export class Fetcher {
  readonly #setup: Setup;
  readonly #done = new Map<string, Promise<unknown>>();
  #folder?: string;

  constructor(setup: Setup) {
    this.#setup = setup;
  }

  /** What the source holds now. `only` narrows a repository to those paths. */
  async fetch(source: Source, only?: string[]): Promise<Fetched> {
    const { skill: _, path, ...whole } = source;
    const fetched = await this.#once([whole, only], () =>
      withStep("Fetching the source", () => this.#fetch(whole, only)),
    );
    return { ...fetched, within: path ?? fetched.within };
  }

  /** What a lock pinned. The caller compares the bytes. */
  async fetchLocked({ source, files }: LockedSkill): Promise<Fetched> {
    if (source.type === "clawhub") {
      const { path, ...whole } = source;
      const download = () => fetchFromClawHub(whole, this.#place(source.slug), SKILL_CARD in files);
      return { ...(await withStep(`Fetching ${source.slug}`, download)), within: path };
    }
    const current = this.upstreamOf(source);
    if (source.type !== "git" || current.type !== "git") return this.fetch(current);
    return this.fetch({ ...current, ref: source.commit }, source.path ? [source.path] : undefined);
  }

  /** The source that a locked one follows. */
  upstreamOf(source: LockedSource): Source {
    if (source.type === "clawhub") {
      const { type, slug, owner, ref, path } = source;
      return { type, slug, owner, version: ref, path };
    }
    const url = source.url.startsWith("./")
      ? pathToFileURL(localPath(source.url, this.#setup.root)).href
      : source.url;
    if (source.type === "folder") return { type: "folder", folder: fileURLToPath(url) };
    if (source.type === "archive") return { type: "archive", url, path: source.path };
    return { type: "git", url, ref: source.ref, path: source.path };
  }

  /** A place inside the project is written relative to it, so the lock suits every checkout. */
  lockAddress(url: string): string {
    if (!url.startsWith("file:") || !isWithin(fileURLToPath(url), this.#setup.root)) return url;
    return `./${slashedRelative(this.#setup.root, fileURLToPath(url))}`;
  }

  close(): void {
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
  }

  async #fetch(source: Source, only?: string[]): Promise<Fetched> {
    if (source.type === "clawhub") {
      const { type, slug, owner, version } = source;
      return fetchFromClawHub({ type, slug, owner, ref: version, version }, this.#place(slug));
    }
    if (source.type === "folder") {
      const root = realpathSync.native(existing(source.folder, "folder"));
      const url = this.lockAddress(pathToFileURL(root).href);
      return { root, source: { type: "folder", url }, bad: [], confirmed: true, notes: [] };
    }

    const url = this.lockAddress(source.url);
    const { folder, tree, env } = this.#place(basename(source.url).replace(/(\.git|\.tar\.gz|\.\w+)$/, ""));
    const plain = /^(http|git):/.test(url);
    const notes = plain
      ? ["It was fetched without encryption, so anyone on the way could have changed it."]
      : [];
    if (source.type === "archive") {
      const local = source.url.startsWith("file:");
      const file = local ? existing(fileURLToPath(source.url), "file") : join(folder, "archive");
      if (!local) await downloadFile(source.url, file, env);
      const bad = await unpackArchive(file, tree, local ? file : url);
      // A forge serves any fork's commit as an archive of the parent, so the address proves no owner.
      return { root: tree, source: { type: "archive", url }, bad, confirmed: false, notes };
    }

    const repository = await this.#repository(source.url);
    const named = source.refAndPath ? splitRefAndPath(repository, source.refAndPath) : undefined;
    const ref = source.ref ?? named?.ref;
    const commit = await this.#once([source.url, ref], () => fetchCommit(repository, ref));
    const isCommitId = ref && commit.startsWith(ref) && ref.length >= 7;
    const checkout = await Checkout.of(repository, commit, tree, (other) => this.#repository(other), only);
    return {
      root: tree,
      source: { type: "git", url, ref: isCommitId ? commit : ref, commit },
      within: named?.path,
      bad: checkout.bad,
      submodules: checkout.submodules,
      complete: (folder) =>
        withStep("Fetching submodules and large files", () => checkout.complete(folder, notes)),
      // For the same reason, only a commit that a branch or tag names is known to be the owner's.
      confirmed: !plain && [...repository.refs.values()].includes(commit),
      notes,
    };
  }

  #repository(url: string): Promise<Repository> {
    return this.#once(url, () => openRepository(url, this.#place("git").folder, this.#setup.env));
  }

  /** The tree is named after the source, because a skill at its top with no name takes its folder's. */
  #place(name: string): FetchPlace {
    this.#folder ??= realpathSync.native(mkdtempSync(join(tmpdir(), "cordon-fetch-")));
    const folder = mkdtempSync(join(this.#folder, "source-"));
    mkdirSync(join(folder, "files"));
    const tree = join(folder, "files", installName.safeParse(name).data ?? "skill");
    return { ...this.#setup, folder, tree };
  }

  #once<T>(what: unknown, work: () => Promise<T>): Promise<T> {
    const key = JSON.stringify(what);
    if (!this.#done.has(key)) this.#done.set(key, work());
    return this.#done.get(key) as Promise<T>;
  }
}

function existing(path: string, kind: "file" | "folder"): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (kind === "file" ? stats?.isFile() : stats?.isDirectory()) return path;
  throw new CordonError("SOURCE_UNAVAILABLE", `There is no ${kind} at ${path}.`, {
    fix: "Put it back, or add the skill again from where it is now.",
  });
}
