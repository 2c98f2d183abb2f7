// Hands the paths that a command names in /tmp from an agent's private /tmp to a skill's, and back. The agent keeps
// running meanwhile, so both sides are reached only through open folders. Neither is the user's, so nothing is journalled.
import { randomBytes } from "node:crypto";
import {
  type BigIntStats,
  mkdirSync,
  readdirSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  symlinkSync,
  unlinkSync,
  utimesSync,
} from "node:fs";
import { join } from "node:path";
import { CordonError, orUndefined } from "../../errors.js";
import { isWithin } from "../../policy/index.js";
import { concerns } from "../../workspace/index.js";
import type { Host, SandboxRequest } from "../request.js";
import { copyRegularFile, entryAt, inFolder } from "./open-folder.js";

/** @limit Entries in `/tmp` that an agent hands to a skill */
const MAX_ENTRIES = 100_000;
/** @limit Their depth */
const MAX_DEPTH = 100;

const versionOf = (stats: BigIntStats | undefined): string =>
  !stats
    ? "none"
    : stats.isDirectory()
      ? "folder"
      : `${stats.ino} ${stats.size} ${stats.mtimeNs} ${stats.mode}`;

/** One direction of copying. `from` and `to` are open folders, and `path` is theirs from /tmp. */
interface Pass {
  paths: string[];
  /** Whether to bring an entry over, or to remove it if the source lacks it. A folder is entered either way. */
  isWanted(path: string, source: BigIntStats | undefined, target: BigIntStats | undefined): boolean;
  /** Is told of each entry that has been looked at, with what is there now. */
  note?(path: string, source: BigIntStats | undefined, target: BigIntStats | undefined): void;
}

export class AgentHandover {
  /** When the inputs were in place, on the file system's clock. 0 if there were none. */
  readyMs = 0;
  readonly #agentTmp: string;
  readonly #request: SandboxRequest;
  readonly #named: string[];
  readonly #limitMb: number;
  /** The version of each entry on the two sides when the run started. */
  readonly #atStart = new Map<string, { agent: string; own: string }>();
  #own = "";
  #left = { entries: 0, bytes: 0 };

  constructor({ agentTmp = "", copyLimitMb }: Host, request: SandboxRequest) {
    this.#agentTmp = agentTmp;
    this.#request = request;
    this.#named = request.handedOver ?? [];
    this.#limitMb = Math.min(copyLimitMb, request.permissions.limits.diskMb);
  }

  /** Makes the named paths in `own`, the folder behind the run's /tmp, as the agent has them. */
  async bringIn(own: string): Promise<void> {
    this.#own = own;
    if (this.#named.length === 0) return;
    await this.#copy(this.#agentTmp, own, {
      paths: this.#named,
      isWanted: () => true,
      note: (path, agent, copy) => this.#atStart.set(path, { agent: versionOf(agent), own: versionOf(copy) }),
    });
    utimesSync(this.#request.folder, new Date(), new Date());
    this.readyMs = Number(statSync(this.#request.folder, { bigint: true }).ctimeNs) / 1e6 + 0.001;
  }

  movedTo(own: string): void {
    this.#own = own;
  }

  /** Gives the agent what the run changed of the named paths, and its files at and below `more`. */
  async takeOut(more: string[], apply: boolean): Promise<undefined> {
    const paths = [...this.#named, ...more];
    if (!apply || paths.length === 0 || this.#own === "") return;
    await this.#copy(this.#own, this.#agentTmp, {
      paths,
      isWanted: (path, own, agent) => {
        const before = this.#atStart.get(path) ?? { agent: "none", own: "none" };
        // The run may remove or replace only what it was given, and only if the agent has left that alone.
        return (
          versionOf(own) !== before.own &&
          (versionOf(agent) === before.agent || (!!own && this.#isEarlierOutput(path)))
        );
      },
    });
  }

  async dispose(): Promise<void> {}

  /** A name that the command only begins, as in `/tmp/page`, is written again when the command is repeated. */
  #isEarlierOutput = (path: string): boolean =>
    !this.#atStart.has(path) &&
    this.#named.some((start) => path.startsWith(start.replace(/[*?$%{[].*/s, "")));

  async #copy(from: string, to: string, pass: Pass): Promise<void> {
    this.#left = { entries: MAX_ENTRIES, bytes: this.#limitMb * 2 ** 20 };
    await this.#copyFolder(from, to, "", pass);
  }

  async #copyFolder(from: string | undefined, to: string, folder: string, pass: Pass): Promise<void> {
    for (const name of new Set([...(from ? readdirSync(from) : []), ...readdirSync(to)])) {
      const path = join(folder, name);
      if (!concerns(pass.paths, path)) continue;
      const [source, target] = [from && join(from, name), join(to, name)];
      const stats = source ? entryAt(source) : undefined;
      this.#count(path, stats);
      const isNamed = pass.paths.some((named) => isWithin(`/${path}`, `/${named}`));
      if (source && stats?.isDirectory()) await this.#enter(source, target, path, pass);
      else if (isNamed)
        await this.#replace(source && stats ? { source, stats } : undefined, target, path, pass);
      pass.note?.(path, stats, entryAt(target));
    }
  }

  async #enter(source: string, target: string, path: string, pass: Pass): Promise<void> {
    const present = entryAt(target);
    if (!present?.isDirectory()) {
      if (!pass.isWanted(path, entryAt(source), present)) return;
      if (present) unlinkSync(target);
      mkdirSync(target);
    }
    await inFolder(source, (from) => inFolder(target, (to) => this.#copyFolder(from, to, path, pass)));
  }

  async #replace(
    entry: { source: string; stats: BigIntStats } | undefined,
    target: string,
    path: string,
    pass: Pass,
  ): Promise<void> {
    const present = entryAt(target);
    if (!pass.isWanted(path, entry?.stats, present)) return;
    if (present?.isDirectory()) {
      await inFolder(target, (to) => this.#copyFolder(undefined, to, path, pass));
      orUndefined(() => rmdirSync(target));
    } else if (present && !entry) unlinkSync(target);
    if (!entry?.stats.isFile() && !entry?.stats.isSymbolicLink()) return;
    // The copy is made where neither side can reach it, and only then gets its name.
    const staged = join(this.#request.folder, `handed-${randomBytes(4).toString("hex")}`);
    try {
      if (entry.stats.isFile()) await copyRegularFile(entry.source, staged);
      else symlinkSync(readlinkSync(entry.source, "buffer"), staged);
      renameSync(staged, target);
    } finally {
      rmSync(staged, { force: true });
    }
  }

  #count(path: string, stats: BigIntStats | undefined): void {
    this.#left.bytes -= stats?.isFile() ? Number(stats.size) : 0;
    if (--this.#left.entries >= 0 && this.#left.bytes >= 0 && path.split("/").length <= MAX_DEPTH) return;
    const message = `The paths in /tmp hold more than ${this.#limitMb} MB, ${MAX_ENTRIES} entries or ${MAX_DEPTH} levels`;
    throw new CordonError("LIMIT_EXCEEDED", message, { fix: "Keep them in the project." });
  }
}
