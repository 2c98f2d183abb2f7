// Carries this project's conversations and history between the user's folder and the agent's copy of it. Both are logs
// of JSON lines. Whole lines are added to the user's files, and nothing there is ever changed or removed.
import { appendFileSync, mkdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { messageOf, orUndefined } from "../errors.js";
import { sha256Hex } from "../hash.js";
import { parseJson, stringifyJson } from "../json.js";
import { isWithin } from "../policy/index.js";
import { isRecord } from "../skill/index.js";
import { type Document, findAll, replaceAll, textAt } from "./documents.js";
import { type Entry, type FolderReader, stampOf } from "./folder-reader.js";
import { clearPath, type FolderRecord } from "./private-folder.js";
import type { FolderRules } from "./profile.js";

/** @limit A conversation's growth between saves, and the history that is read */
const MAX_LOG_BYTES = 256 * 2 ** 20;
/** A conversation names its folder within one of these first parts. */
const HEAD_BYTES = [2 ** 16, 2 ** 24];
/** So much of what was sent is compared, to tell a log that grew from one that was rewritten. */
const TAIL_BYTES = 1024;
const MIN_ID_LENGTH = 16;
const NEWLINE = 0x0a;

type HistoryRules = FolderRules["history"][number];

const linesOf = (bytes: Buffer): string[] => bytes.toString().split("\n").filter(Boolean);
const textOf = (lines: string[]): string => lines.map((line) => `${line}\n`).join("");
const statOf = (path: string) => statSync(path, { throwIfNoEntry: false });

function parseLine(line: string): Document | undefined {
  const value = orUndefined(() => parseJson(line));
  return isRecord(value) ? value : undefined;
}

/**
 * A conversation also records settings, which the program takes up again when it is resumed. Gives false for a line
 * with a list on the way to one, since some parsers read a list as an object's fields in order.
 */
function resetIn(line: Document, reset: Record<string, unknown>): boolean {
  for (const [place, value] of Object.entries(reset)) {
    const steps = place.split(".");
    const above = steps.slice(1).flatMap((_, depth) => findAll(line, steps.slice(0, depth + 1).join(".")));
    if (above.some((found) => Array.isArray(found.value))) return false;
    replaceAll(line, place, value);
  }
  return true;
}

export class Conversations {
  /** The file names of the conversations that are this project's. */
  private readonly names = new Set<string>();
  /** The stamp of each file when it was last dealt with, also if it had to stay inside. */
  private readonly seen = new Map<string, string>();
  /** The conversations that are too large to be copied in. */
  readonly leftOut: string[] = [];
  /** Why a file could not be saved, by its path. Its copy is left as it is. */
  readonly failures = new Map<string, string>();

  constructor(
    private readonly rules: Pick<FolderRules, "conversations" | "history">,
    private readonly user: FolderReader,
    private readonly agent: FolderReader,
    private readonly record: FolderRecord,
    private readonly project: string,
  ) {}

  /** Call it only while no sandbox has the agent's copy. */
  bringIn(withoutKeys: (text: string) => string): void {
    const { logs, foreign } = this.record;
    const [wasForeign, present] = [new Set(foreign.splice(0)), new Set<string>()];
    this.names.clear();
    for (const { path: pattern, folderAt } of this.rules.conversations)
      for (const { path, stats } of this.user.files(pattern)) {
        const isOurs = !wasForeign.has(path) && (path in logs || this.belongs(this.user, path, folderAt));
        if (isOurs === false) foreign.push(path);
        if (!isOurs) continue;
        present.add(path);
        this.names.add(basename(path));
        const isCurrent = logs[path]?.user === stampOf(stats) && this.agent.files(path).length > 0;
        if (isCurrent || this.failures.has(path)) continue;
        if (stats.size > MAX_LOG_BYTES) {
          this.leftOut.push(path);
          continue;
        }
        const copy = clearPath(this.agent.root, path);
        // A command that ran outside may have printed the key into the conversation.
        const bytes = this.user.read(path, 0, MAX_LOG_BYTES).toString("latin1");
        writeFileSync(copy, withoutKeys(bytes), { encoding: "latin1", mode: 0o600 });
        // Programs find the latest conversation by its date.
        utimesSync(copy, stats.atime, stats.mtime);
        this.noteCopy(path, stampOf(stats));
      }
    for (const rules of this.rules.history) {
      present.add(rules.path);
      if (this.failures.has(rules.path)) continue;
      const size = this.user.files(rules.path)[0]?.stats.size ?? 0;
      const all = size
        ? this.user.read(rules.path, Math.max(0, size - MAX_LOG_BYTES), MAX_LOG_BYTES)
        : Buffer.of();
      const own = linesOf(all).filter((line) => this.isOwnHistory(parseLine(line), rules));
      writeFileSync(clearPath(this.agent.root, rules.path), withoutKeys(textOf(own)), { mode: 0o600 });
      this.noteCopy(rules.path, "");
    }
    // What the user has deleted is not kept here.
    for (const path of Object.keys(logs).filter((one) => !present.has(one) && !this.failures.has(one))) {
      // The agent chose this name, and may have made a folder in it a link since.
      if (this.agent.files(path).length > 0) clearPath(this.agent.root, path);
      delete logs[path];
    }
  }

  /** Adds what is new inside to the user's files, and tells whether there was anything. The agent may be running. */
  sendOut(): boolean {
    let changed = false;
    const attempt = (entry: Entry, send: () => void): void => {
      const stamp = stampOf(entry.stats);
      if ((this.seen.get(entry.path) ?? this.record.logs[entry.path]?.agent) === stamp) return;
      changed = true;
      try {
        send();
        this.seen.set(entry.path, stamp);
        this.failures.delete(entry.path);
      } catch (error) {
        this.failures.set(entry.path, messageOf(error));
      }
    };
    for (const { path: pattern, folderAt, reset } of this.rules.conversations)
      for (const entry of this.agent.files(pattern)) {
        const { path } = entry;
        attempt(entry, () => {
          const holder = statOf(join(this.user.root, path)) ? this.user : this.agent;
          if (!(path in this.record.logs) && !this.belongs(holder, path, folderAt)) return;
          this.send(entry, (line) => resetIn(line, reset));
        });
        if (path in this.record.logs) this.names.add(basename(path));
      }
    for (const rules of this.rules.history)
      for (const entry of this.agent.files(rules.path))
        attempt(entry, () => this.send(entry, (line) => this.isOwnHistory(line, rules)));
    return changed;
  }

  /** Whether the first folder that a conversation names is in the project. Gives nothing if it names none yet. */
  private belongs(holder: FolderReader, path: string, folderAt: string | undefined): boolean | undefined {
    if (folderAt === undefined) return true;
    for (const bytes of HEAD_BYTES)
      for (const line of linesOf(orUndefined(() => holder.read(path, 0, bytes)) ?? Buffer.of())) {
        const folder = textAt(parseLine(line), folderAt);
        if (folder) return this.isInProject(folder);
      }
    return undefined;
  }

  private isInProject(folder: string | undefined): boolean {
    return folder?.startsWith("/") === true && isWithin(folder, this.project);
  }

  private isOwnHistory(line: Document | undefined, { folderAt, conversationAt }: HistoryRules): boolean {
    if (folderAt) return this.isInProject(textAt(line, folderAt));
    const id = textAt(line, conversationAt) ?? "";
    return id.length >= MIN_ID_LENGTH && [...this.names].some((name) => name.includes(id));
  }

  private tailBefore(path: string, offset: number): string {
    const start = Math.max(0, offset - TAIL_BYTES);
    return sha256Hex(this.agent.read(path, start, offset - start));
  }

  private noteCopy(path: string, user: string): void {
    const stats = statSync(join(this.agent.root, path));
    this.record.logs[path] = {
      user,
      agent: stampOf(stats),
      sent: stats.size,
      tail: this.tailBefore(path, stats.size),
    };
  }

  /** `admit` may edit a line, and tells whether it may go out. */
  private send({ path, stats }: Entry, admit: (line: Document) => boolean): void {
    const known = this.record.logs[path];
    const start = known && known.tail === this.tailBefore(path, known.sent) ? known.sent : 0;
    if (stats.size - start > MAX_LOG_BYTES)
      throw new Error(`it grew by more than ${MAX_LOG_BYTES / 2 ** 20} MB at once`);
    const added = this.agent.read(path, start, stats.size - start);
    const whole = added.subarray(0, added.lastIndexOf(NEWLINE) + 1);
    // Each line is written afresh, so that the program cannot read it otherwise than Cordon did.
    let lines = linesOf(whole).flatMap((given) => {
      const line = parseLine(given);
      return line && admit(line) ? { given, text: stringifyJson(line) } : [];
    });

    const file = join(this.user.root, path);
    const before = statOf(file);
    const isInStep = start > 0 ? known?.user === stampOf(before) : before === undefined;
    if (before && !isInStep) {
      // Either side was rewritten, or Cordon was killed before it noted what it had sent.
      const had = new Set(linesOf(this.user.read(path, 0, MAX_LOG_BYTES)));
      lines = lines.filter(({ given, text }) => !had.has(given) && !had.has(text));
    }
    if (lines.length > 0) {
      const isCut = before?.size && this.user.read(path, before.size - 1, 1)[0] !== NEWLINE;
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      appendFileSync(file, (isCut ? "\n" : "") + textOf(lines.map(({ text }) => text)), { mode: 0o600 });
    }
    const sent = start + whole.length;
    const user = isInStep ? stampOf(statOf(file)) : "";
    this.record.logs[path] = { user, agent: stampOf(stats), sent, tail: this.tailBefore(path, sent) };
  }
}
