// The folder of Cordon's own in which one running agent has its copies. A run holds it by a lock, so a second agent in
// the same project takes the next, and what a killed Cordon left is found by the next start.
import {
  chmodSync,
  closeSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { replaceFile } from "../config/index.js";
import { orUndefined } from "../errors.js";
import { removeTree } from "../sandbox/index.js";
import { tryLock } from "../workspace/index.js";

/** What is known of the copy of one of the program's folders. Stamps are those of `stampOf`. */
export interface FolderRecord {
  /** For each log: its stamp on either side when they last agreed, how many bytes went out, and a digest of the last. */
  logs: Record<string, { user: string; agent: string; sent: number; tail: string }>;
  /** The user's conversations that are other projects', which need not be read again. */
  foreign: string[];
  /** The stamp of the user's file when it was copied in. */
  copied: Record<string, string>;
  /** By settings file, the values that may be remembered: the user's own, and those that the agent was given. */
  settings: Record<string, { own: Record<string, string>; given: Record<string, string> }>;
  /** By database, a digest of each row that both sides have. */
  databases: Record<string, string[]>;
}

export interface PrivateRecord {
  /** Where the latest run started, which names the folder of its conversations. */
  cwd?: string;
  /** By the path of the program's folder. */
  folders: Record<string, FolderRecord>;
}

export class PrivateFolder {
  readonly record: PrivateRecord;

  private constructor(
    readonly path: string,
    private readonly lock: number,
  ) {
    this.record = orUndefined(() => JSON.parse(readFileSync(join(path, "record.json"), "utf8"))) ?? {
      folders: {},
    };
  }

  /** Gives nothing while another run has it. */
  static take(path: string): PrivateFolder | undefined {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    const lock = openSync(join(path, "lock"), "a");
    if (tryLock(lock, "exclusive")) return new PrivateFolder(path, lock);
    closeSync(lock);
    return undefined;
  }

  recordOf(folder: string): FolderRecord {
    this.record.folders[folder] ??= { logs: {}, foreign: [], copied: {}, settings: {}, databases: {} };
    return this.record.folders[folder];
  }

  save(): void {
    replaceFile(join(this.path, "record.json"), JSON.stringify(this.record), 0o600);
  }

  release(): void {
    closeSync(this.lock);
  }
}

/** Frees a path in a copy that no sandbox has, with real folders above it, and gives it in full. */
export function clearPath(root: string, path: string): string {
  let folder = root;
  for (const name of path.split("/").slice(0, -1)) {
    folder = join(folder, name);
    if (lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) chmodSync(folder, 0o700);
    else {
      rmSync(folder, { force: true });
      mkdirSync(folder, { mode: 0o700 });
    }
  }
  rmSync(join(root, path), { force: true, recursive: true });
  return join(root, path);
}

/** Removes all but `kept` from a copy that no sandbox has, so that what one run planted is not there for the next. */
export async function removeAllBut(root: string, kept: string[]): Promise<void> {
  const [whole, above] = [new Set(kept), new Set<string>()];
  for (const path of kept) for (let at = dirname(path); at !== "."; at = dirname(at)) above.add(at);
  async function clean(folder: string): Promise<void> {
    chmodSync(join(root, folder), 0o700);
    for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
      const path = join(folder, entry.name);
      if (whole.has(path)) continue;
      if (!entry.isDirectory()) rmSync(join(root, path));
      else await (above.has(path) ? clean(path) : removeTree(join(root, path)));
    }
  }
  await clean("");
}
