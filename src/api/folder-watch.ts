// Notices added, removed and redefined skills. It polls, since most of the folders do not exist yet.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Caller } from "../consent/index.js";
import { isManifestName, SKIPPED_FOLDERS, skillFolders } from "../skill/index.js";

const POLL_MS = 1000;
/** @limit Folders watched for skills */
const MAX_WATCHED_FOLDERS = 5_000;

type Bases = Pick<Caller, "project" | "userHome" | "env">;

/** The manifests' names, sizes and times. It stops at each skill's top folder and reads no file. */
function fingerprint({ project, userHome, env }: Bases): string {
  const folders = skillFolders({ project, home: userHome, env }).filter((folder) => stampOf(folder) !== "");
  const stamps: string[] = [];
  for (let index = 0; index < Math.min(folders.length, MAX_WATCHED_FOLDERS); index++) {
    const folder = folders[index] ?? "";
    const entries = entriesOf(folder);
    const manifests = entries.filter(({ name }) => isManifestName(name));
    if (manifests.length > 0) manifests.push(...entries.filter(({ name }) => name === "prompts"));
    for (const { name } of manifests) stamps.push(stampOf(join(folder, name)));
    if (manifests.length > 0) continue;
    for (const entry of entries) {
      if (!entry.isFile() && !SKIPPED_FOLDERS.has(entry.name)) folders.push(join(folder, entry.name));
    }
  }
  return stamps.join("\n");
}

// Discovery reports what cannot be read. Here it only counts as absent.
function stampOf(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats ? `${path} ${stats.ino} ${stats.size} ${stats.ctimeMs}` : "";
  } catch {
    return "";
  }
}

function entriesOf(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** `check` looks at once, and calls `onChange` if anything differs from the last look. */
export function watchSkillFolders(bases: Bases, onChange: () => void): { check(): void; stop(): void } {
  let last = fingerprint(bases);
  function check(): void {
    const now = fingerprint(bases);
    if (now === last) return;
    last = now;
    onChange();
  }
  const timer = setInterval(check, POLL_MS).unref();
  return { check, stop: () => clearInterval(timer) };
}
