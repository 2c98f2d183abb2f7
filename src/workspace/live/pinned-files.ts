// Reads and writes single files of a live workspace on behalf of its sandbox. No link is followed on the way, since
// the run could have put it there.
import { randomUUID } from "node:crypto";
import {
  closeSync,
  fchmodSync,
  fstatSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname } from "node:path";
import { hasMask, MAX_SECRET_FILE_BYTES, unmaskSettings } from "../../policy/index.js";
import type { FileState } from "../file-state.js";
import { statsAt } from "../names.js";
import { gitJudge } from "../protection/git-changes.js";
import { fixedPathTester, type Protection } from "../protection/index.js";
import { outcomeOf } from "../protection/outcome.js";
import { layerOf } from "./read-only.js";
import { atEntry, inFolder, openEntry } from "./tree.js";

export interface FileVersion {
  bytes: Buffer;
  mode: number;
}

/** Gives nothing unless a plain file of at most that size is there. */
export function readLiveFile(
  root: string,
  path: string,
  most = MAX_SECRET_FILE_BYTES,
): FileVersion | undefined {
  return atEntry(root, path, (file) => {
    const fd = openEntry(file);
    if (fd === undefined) return undefined;
    try {
      const stats = fstatSync(fd);
      return stats.isFile() && stats.size <= most
        ? { bytes: readFileSync(fd), mode: stats.mode & 0o777 }
        : undefined;
    } finally {
      closeSync(fd);
    }
  });
}

/** Replaces the entry in one step, with a file that no other process has open. */
export function writeLiveFile(root: string, path: string, { bytes, mode }: FileVersion): void {
  atEntry(root, path, (file) => {
    // By this name, other live runs know it for a draft of the same file.
    const draft = `${file}.tmp-${randomUUID()}.lock`;
    const fd = openSync(draft, "wx", 0o600);
    try {
      writeFileSync(fd, bytes, { flush: true });
      fchmodSync(fd, mode);
      renameSync(draft, file);
    } finally {
      closeSync(fd);
      rmSync(draft, { force: true });
    }
  });
}

/** Takes absolute paths. Gives nothing if a folder on the way has gone, or has become a link. */
export function renameLiveEntry(from: string, to: string): true | undefined {
  return inFolder(dirname(from), (source) =>
    inFolder(dirname(to), (target) => {
      renameSync(`${source}/${basename(from)}`, `${target}/${basename(to)}`);
      return true as const;
    }),
  );
}

/**
 * Does what git's rename of `PATH.lock` would, with the secrets put back that the run saw masked. Returns false, and
 * changes nothing, if a staged run's change to those settings would have been held back.
 */
export function saveGitSettings(root: string, path: string, protection: Protection): boolean {
  if (fixedPathTester(root, protection)(path, "file")) return false;
  const [before, wanted] = [readLiveFile(root, path), readLiveFile(root, `${path}.lock`)];
  if (wanted === undefined || (before === undefined && atEntry(root, path, statsAt))) return false;
  const original = before?.bytes.toString("latin1") ?? "";
  const text = unmaskSettings(wanted.bytes.toString("latin1"), original);
  if (hasMask(text) && !hasMask(original)) return false;

  const bytes = Buffer.from(text, "latin1");
  const outcome = {
    ...outcomeOf(layerOf(root), []),
    bytesBefore: () => before?.bytes,
    bytesAfter: () => bytes,
  };
  const state: FileState = { type: "other" };
  if (
    !gitJudge(outcome, protection.git).settingsAreInert({
      path,
      before: before ? state : null,
      after: state,
      touched: false,
    })
  )
    return false;
  writeLiveFile(root, path, { bytes, mode: before?.mode ?? wanted.mode & 0o666 });
  atEntry(root, `${path}.lock`, (lock) => rmSync(lock, { force: true }));
  return true;
}
