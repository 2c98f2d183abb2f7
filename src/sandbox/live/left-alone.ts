// The protected files that git changed only in a live run's view, and the command that brings the user's up to date.
import { lstatSync } from "node:fs";
import { relative } from "node:path";
import { orUndefined, shellWord } from "../../errors.js";
import { objectId, readLiveFile } from "../../workspace/index.js";
import type { GitChange } from "../linux/pins.js";
import { checkoutAround, type GitView } from "./git-view.js";

/** @limit Files listed as left alone by git */
const MAX_FILES = 2_000;
const MAX_LOGGED = 100;
const ID_LENGTHS = [40, 64];

const exists = (path: string): boolean => orUndefined(() => lstatSync(path)) !== undefined;
const wordFor = (path: string): string => shellWord(/^[-:]/.test(path) ? `./${path}` : path);

export class LeftAlone {
  readonly #changes = new Map<string, GitChange>();
  readonly #logged = new Set<string>();

  constructor(
    private readonly project: string,
    private readonly view: GitView | undefined,
  ) {}

  /** Returns whether the run's log should tell of it. Git removes a file before each new version, so that says little yet. */
  note(path: string, change: GitChange): boolean {
    if (change === "none") this.#changes.delete(path);
    else if (this.#changes.has(path) || this.#changes.size < MAX_FILES) this.#changes.set(path, change);
    if (change !== "written" || this.#logged.has(path) || this.#logged.size >= MAX_LOGGED) return false;
    this.#logged.add(path);
    return true;
  }

  /** It is for a shell in the project's folder. */
  commandFor(paths: string[]): string {
    const wordsByCommand = new Map<string, string[]>();
    for (const path of paths) {
      const isRemoved = this.#changes.get(path) === "removed";
      const checkout = isRemoved ? undefined : checkoutAround(path, this.project);
      const inner = relative(this.project, checkout ?? this.project);
      const command = isRemoved ? "rm" : inner ? `git -C ${wordFor(inner)} restore` : "git restore";
      const word = wordFor(relative(checkout ?? this.project, path));
      wordsByCommand.set(command, [...(wordsByCommand.get(command) ?? []), word]);
    }
    return [...wordsByCommand]
      .map(([command, words]) => `${command} ${words.sort().join(" ")}`)
      .sort()
      .join(" && ");
  }

  /** Without it, the user's next `git commit -a` would take back what the run pulled. */
  warnings(): string[] {
    const stale = [...this.#changes].flatMap(([path, change]) =>
      change === "written" || exists(path) === (change === "removed") ? path : [],
    );
    const checkouts = new Set(stale.map((path) => checkoutAround(path, this.project)));
    const paths = [...checkouts].flatMap((checkout) => {
      const own = stale.filter((path) => checkoutAround(path, this.project) === checkout);
      return checkout === undefined ? own : this.#knownToGit(checkout, own);
    });
    if (paths.length === 0) return [];
    return [
      `Git changed protected files only in the run's view, so your next commit could take that back. Check \`git status\` for edits of your own, then bring yours up to date: ${this.commandFor(paths)}`,
    ];
  }

  /** Git cannot restore a file that it does not track, and nobody is told to remove content of which it has no copy. */
  #knownToGit(checkout: string, paths: string[]): string[] {
    const objects = paths.map((path) => {
      const name = relative(checkout, path);
      if (this.#changes.get(path) !== "removed") return [`:0:${name}`];
      const bytes = orUndefined(() => readLiveFile(checkout, name))?.bytes;
      return bytes ? ID_LENGTHS.map((length) => objectId("blob", bytes, length)) : [];
    });
    const lacking = this.view?.lacking(checkout, objects.flat());
    return paths.filter((_, index) => objects[index]?.some((name) => !lacking?.has(name)));
  }
}
