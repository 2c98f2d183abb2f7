import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { systemCodeOf } from "../errors.js";
import { readContent, readSkillFile, type SkillContent } from "../skill/index.js";

/** Snapshots that this process has made or checked. */
const verified = new Set<string>();

function copyVerified(content: SkillContent, folder: string): void {
  mkdirSync(folder, { recursive: true });
  for (const file of content.files) {
    const target = join(folder, file.path);
    mkdirSync(dirname(target), { recursive: true });
    if (file.link !== undefined) {
      symlinkSync(file.link, target);
      continue;
    }
    const bytes = readSkillFile(content, file);
    // Half of all real scripts lack the executable bit, and the digest does not cover it.
    const runnable = file.executable || bytes.subarray(0, 2).toString() === "#!";
    writeFileSync(target, bytes, { mode: runnable ? 0o755 : 0o644, flag: "wx" });
  }
}

/**
 * The folder holding exactly the bytes of `content.digest`. This, never the skill's own folder, is what runs.
 * @stores snapshots/ Skills' content, by digest.
 */
export function snapshotOf(content: SkillContent, cordonHome: string): string {
  const folder = join(cordonHome, "snapshots", content.digest.replace(":", "-"));
  const stored = existsSync(folder);
  if (stored && (verified.has(folder) || readContent(folder).digest === content.digest)) {
    verified.add(folder);
    // Marks it as in use, so that it is not cleaned up.
    utimesSync(folder, new Date(), new Date());
    return folder;
  }

  const partial = `${folder}.${randomUUID()}`;
  try {
    copyVerified(content, partial);
    if (stored) rmSync(folder, { recursive: true, force: true });
    renameSync(partial, folder);
  } catch (error) {
    // Another process stored the same digest first.
    if (systemCodeOf(error) !== "ENOTEMPTY") throw error;
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
  verified.add(folder);
  return folder;
}
