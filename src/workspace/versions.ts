// The text of a changed file before and after a run, from wherever it can still be had.
import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { redact } from "../audit/index.js";
import { type Change, type Journal, type Side, savedCopy } from "./journal.js";
import { onDisk } from "./names.js";

const MAX_TEXT_BYTES = 512 * 1024;
/** Applying a change gives its new version away, so a redacted copy is kept of a run's first small ones. */
const KEPT = { files: 20, bytes: 128 * 1024 };

export type Unshown = "binary" | "too large" | "gone";
type FileVersion = { text: string; redacted?: true } | { unshown: Unshown };

const keptCopy = (folder: string, change: Change): string => join(folder, `redacted-${change.id}`);

/** The hash proves that this is the run's version, whatever has happened to the path since. */
function versionAt(path: string, sha256: string, maxBytes: number): FileVersion {
  try {
    const stats = statSync(onDisk(path));
    if (!stats.isFile()) return { unshown: "gone" };
    if (stats.size > maxBytes) return { unshown: "too large" };
    const bytes = readFileSync(onDisk(path));
    if (hash("sha256", bytes) !== sha256) return { unshown: "gone" };
    return isUtf8(bytes) && !bytes.includes(0) ? { text: bytes.toString() } : { unshown: "binary" };
  } catch {
    return { unshown: "gone" };
  }
}

export function readVersion(folder: string, change: Change, side: Side): FileVersion {
  const state = change[side];
  if (state?.type === "link") return { text: `link to ${state.target}\n` };
  if (state?.type === "other") return { unshown: "binary" };
  if (state?.type !== "file") return { text: "" };
  const saved = savedCopy(folder, change, side);
  const path = existsSync(saved) ? saved : join(change.root, change.path);
  const version = versionAt(path, state.sha256, MAX_TEXT_BYTES);
  if ("text" in version || side === "before" || !existsSync(keptCopy(folder, change))) return version;
  return { text: readFileSync(keptCopy(folder, change), "utf8"), redacted: true };
}

/** Lets a run's changes be read after they are overwritten. Call it before they are applied. */
export function keepVersions(folder: string, journal: Journal): void {
  let left = KEPT.bytes;
  for (const change of journal.changes.filter(({ after }) => after?.type === "file").slice(0, KEPT.files)) {
    if (change.after?.type !== "file") continue;
    const version = versionAt(savedCopy(folder, change, "after"), change.after.sha256, left);
    if (!("text" in version)) continue;
    left -= Buffer.byteLength(version.text);
    writeFileSync(keptCopy(folder, change), redact(version.text));
  }
}
