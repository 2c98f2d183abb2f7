// Answers process 1 of a live sandbox: what the run may have of a file that the user has just made or saved, and whether
// git's new settings may be kept. It also makes the renames that the sandbox's mounts are in the way of.
// Nothing shows who opened a file, so a run is also ended if one of the user's programs reads a secret straight after
// its save while the run is opening files. With a run that never paused and a reader 2 ms after each save, that was
// about 1 save in 100, on 2 cores at a load of 20.
import { type BigIntStats, lstatSync, readFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { orUndefined, systemCodeOf } from "../../errors.js";
import { concealmentOf, isWithin, mayHoldSecrets } from "../../policy/index.js";
import {
  type FileVersion,
  type Protection,
  readLiveFile,
  renameLiveEntry,
  saveGitSettings,
} from "../../workspace/index.js";
import { concealerFor, type HostEntry } from "../host/concealment.js";
import type { HostFacts } from "../host/facts.js";
import type { Answer, FileQuestion, Question } from "../linux/pins.js";
import type { SandboxPlan } from "../plan.js";
import type { GitView } from "./git-view.js";

/** The name of the file of which this may be an editor's draft, backup or swap file. */
const nameBehind = (name: string): string =>
  name
    .replace(/^\.(.+)\.(sw[a-p]|kate-swp)$|^#(.+)#$/s, "$1$3")
    .replace(/(___jb_(tmp|old)___|\.~\d+~|~|\.(tmp|lock|new|bak|old|orig|save)([.-][\w.-]*)?)$/, "");

/** The run's own sockets are in another network namespace, so this table has only those of other programs. */
const isSocketOfHost = (path: string): boolean =>
  readFileSync("/proc/net/unix", "utf8")
    .split("\n")
    .some((row) => row.endsWith(`/${basename(path)}`) || row.endsWith(` ${basename(path)}`));

export interface GuardOptions {
  plan: SandboxPlan;
  facts: HostFacts;
  protection: Protection;
  /** What the run's git is shown, if the run may start one. */
  view?: GitView;
  onHidden(path: string): void;
  onRefused(path: string): void;
}

export class Guard {
  /** By path: each protected file as the user last saved it. */
  readonly #saved = new Map<string, FileVersion | undefined>();
  readonly #hidden: Set<string>;

  constructor(private readonly options: GuardOptions) {
    const pins = options.plan.live?.pins ?? [];
    const having = (...kinds: string[]) =>
      pins.flatMap(({ kind, path }) => (kinds.includes(kind) ? path : []));
    this.#hidden = new Set(having("hidden", "standIn", "forGit"));
    for (const path of having("readOnly", "reserved")) this.#saved.set(path, this.#read(path));
  }

  isProtected(path: string): boolean {
    return this.#saved.has(path);
  }

  /** A pipe is left until the run opens it, since only process 1 can tell whether it is the run's own. */
  mustHide(path: string, stats: BigIntStats): boolean {
    return !stats.isFIFO() && this.#concealmentOf(path, stats) !== undefined;
  }

  lastSaved(path: string): FileVersion | undefined {
    return this.#saved.get(path);
  }

  /** What the run would have had in place of an entry, had that been there at its start. */
  #concealmentOf(path: string, stats: BigIntStats): HostEntry | undefined {
    const { hiding, named } = this.options.facts;
    const whole = { path, folder: false };
    if (named.includes(path) || stats.isDirectory() || stats.isSymbolicLink()) return undefined;
    if (stats.isSocket()) return isSocketOfHost(path) ? whole : undefined;
    const original = join(dirname(path), nameBehind(basename(path)));
    if (original !== path && this.#hidden.has(original)) return whole;
    // A repository that the run may not see is hidden by name, and one that it makes is its own.
    return concealerFor(this.#rootOf(path), { ...hiding, gitAllowed: true })(path, stats);
  }

  answer(about: Question, path: string): Answer {
    if (about === "settings") return this.#saveSettings(path);
    if (about === "rename") return this.#rename(path);
    let answer: Answer;
    try {
      answer = this.#decide(about, path);
    } catch (error) {
      // A file that cannot be checked cannot be shown. One that has gone is asked about again if it comes back.
      const isMisnamed = path.includes("\uFFFD") && mayHoldSecrets(dirname(path), basename(path));
      answer = systemCodeOf(error) === "ENOENT" && !isMisnamed ? this.#asBefore(about) : { reply: "hidden" };
    }
    if (answer.reply !== "shown" && answer.reply !== "readOnly" && !this.#hidden.has(path)) {
      this.#hidden.add(path);
      this.options.onHidden(path);
    }
    return answer;
  }

  #asBefore(about: FileQuestion, content = ""): Answer {
    if (about === "standIn" || about === "forGit") return { reply: about, content };
    return { reply: about === "newcomer" ? "shown" : about };
  }

  #decide(about: FileQuestion, path: string): Answer {
    const { facts, view } = this.options;
    const excerpt = facts.hidden.find((entry) => entry.path === path && entry.standIn?.isExcerpt)?.standIn;
    if (about === "standIn" && excerpt) return { reply: about, content: excerpt.content };
    if (about === "forGit") return { reply: about, content: view?.stagedVersionOf(path) ?? "" };
    if (about === "readOnly") this.#saved.set(path, this.#read(path));
    const entry = this.#concealmentOf(path, lstatSync(path, { bigint: true }));
    if (entry === undefined && about !== "standIn") return this.#asBefore(about);

    // What the run is given comes from this reading alone, which no link can have led elsewhere.
    const text = this.#read(path)?.bytes.toString("latin1");
    if (text === undefined) return about === "standIn" ? this.#asBefore(about) : { reply: "hidden" };
    const staged = entry && !path.includes(".git/") ? view?.stagedVersionOf(path) : undefined;
    if (staged === text && entry?.secret) return this.#asBefore(about, text);
    if (staged !== undefined) return { reply: "forGit", content: staged };
    if (entry && !entry.standIn) return { reply: "hidden" };
    const { masked } = concealmentOf(path, () => text) ?? { masked: text };
    return masked === undefined ? { reply: "hidden" } : { reply: "standIn", content: masked };
  }

  #saveSettings(path: string): Answer {
    const root = this.#rootOf(path);
    if (orUndefined(() => saveGitSettings(root, relative(root, path), this.options.protection)))
      return { reply: "saved" };
    this.options.onRefused(path);
    return { reply: "refused" };
  }

  #rename(paths: string): Answer {
    const [from = "", to = ""] = paths.split("\0");
    const root = this.options.plan.live?.folders.find((one) => isWithin(from, one) && isWithin(to, one));
    // A name that is not UTF-8 was read wrongly.
    const isDone = root && !paths.includes("\uFFFD") && orUndefined(() => renameLiveEntry(from, to));
    return { reply: isDone ? "saved" : "refused" };
  }

  #rootOf(path: string): string {
    return this.options.plan.live?.folders.find((root) => isWithin(path, root)) ?? dirname(path);
  }

  #read(path: string): FileVersion | undefined {
    const root = this.#rootOf(path);
    return orUndefined(() => readLiveFile(root, relative(root, path)));
  }
}
