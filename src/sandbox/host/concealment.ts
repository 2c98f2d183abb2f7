// What a run may not see of one entry in a shared folder.
import {
  closeSync,
  constants,
  type Dirent,
  existsSync,
  openSync,
  readSync,
  realpathSync,
  statSync,
} from "node:fs";
import { basename, dirname } from "node:path";
import { systemCodeOf } from "../../errors.js";
import {
  concealmentOf,
  hasAccountKeySize,
  isEnvFile,
  isJsonFile,
  isWithin,
  MAX_SECRET_FILE_BYTES,
  mayHoldSecrets,
  pathMatcher,
} from "../../policy/index.js";
import type { StandIn } from "../../workspace/index.js";

export interface HostEntry {
  path: string;
  folder: boolean;
  /** It is hidden for what it holds, and no rule of the user's names it. */
  secret?: true;
  /** What the run gets in its place. */
  standIn?: Omit<StandIn, "path">;
}

export interface Hiding {
  /** Level 3, which hides secrets. */
  strict: boolean;
  gitAllowed: boolean;
  /** Absolute glob patterns. */
  denied?: string[];
}

export type EntryKind = Pick<Dirent, "isFile" | "isDirectory" | "isSymbolicLink">;

let buffer: Buffer | undefined;

function readStart(file: string): string {
  buffer ??= Buffer.allocUnsafe(MAX_SECRET_FILE_BYTES);
  const fd = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    return buffer.toString("latin1", 0, readSync(fd, buffer));
  } finally {
    closeSync(fd);
  }
}

/** `name` is the path by which the file was found, which may be a link to it. */
function secretAt(name: string, path: string): HostEntry | undefined {
  const entry: HostEntry = { path, folder: false, secret: true };
  try {
    const found = concealmentOf(name, () => readStart(path));
    // A link's name says nothing about which parts of its target are harmless.
    const content = name === path ? found?.masked : undefined;
    return content === undefined ? found && entry : { ...entry, standIn: { content } };
  } catch (error) {
    // A file that cannot be checked cannot be shown.
    return systemCodeOf(error) === "ENOENT" ? undefined : entry;
  }
}

const mayBeAccountKey = (path: string, kind: EntryKind): boolean =>
  kind.isFile() &&
  isJsonFile(path) &&
  hasAccountKeySize(statSync(path, { throwIfNoEntry: false })?.size ?? 0);

const isEnvironment = (folder: string): boolean =>
  ["pyvenv.cfg", "conda-meta"].some((mark) => existsSync(`${folder}/${mark}`));

/** Gives a test of the entries below `root`. For a link, the entry to hide is the one that it leads to. */
export function concealerFor(root: string, { strict, gitAllowed, denied = [] }: Hiding) {
  const isDenied = pathMatcher(denied);
  return (path: string, kind: EntryKind): HostEntry | undefined => {
    const name = basename(path);
    // A read-only mount does not stop a run from talking to a host process through a socket or a FIFO.
    if (!kind.isFile() && !kind.isDirectory() && !kind.isSymbolicLink()) return { path, folder: false };
    const isNamed = isDenied(path) || (strict && !gitAllowed && /^\.git$/i.test(name));
    const isSuspect = strict && (mayHoldSecrets(dirname(path), name) || mayBeAccountKey(path, kind));
    if (!isNamed && !isSuspect) return undefined;

    if (kind.isSymbolicLink() && !existsSync(path)) return undefined;
    const real = kind.isSymbolicLink() ? realpathSync.native(path) : path;
    const target = kind.isSymbolicLink() ? statSync(real) : kind;
    if (!isWithin(real, root)) return undefined;
    if (isNamed) return { path: real, folder: target.isDirectory() };
    if (target.isFile()) return secretAt(path, real);
    const holdsVariables = name.startsWith(".") && isEnvFile(name) && !isEnvironment(real);
    return target.isDirectory() && holdsVariables ? { path: real, folder: true } : undefined;
  };
}
