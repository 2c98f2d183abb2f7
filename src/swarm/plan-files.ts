// The files that a plan gives its agents: those that it names, and those that match a pattern.

import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import picomatch from "picomatch";
import { MAX_VALUE_BYTES } from "../coordination/index.js";
import { CordonError, messageOf } from "../errors.js";
import { concealmentOf, isWithin, slashedRelative } from "../policy/index.js";

/** @limit Entries searched for a `forEach` pattern */
const MAX_WALKED_ENTRIES = 100_000;

export function readInputFile(folder: string, name: string): { path: string; text: string } {
  try {
    const path = resolve(folder, name);
    if (!isWithin(path, folder)) throw new Error(`it is outside ${folder}`);
    // A person who has read the plan must know which file that is.
    if (realpathSync(path) !== path) throw new Error("it is reached through a link");
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error("it is not a regular file");
    if (stats.size > MAX_VALUE_BYTES) throw new Error("it is over 1 MB");
    return { path, text: new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)) };
  } catch (error) {
    throw new CordonError("BAD_INPUT", `The plan's file ${name} cannot be used: ${messageOf(error)}.`, {
      fix: "Name a UTF-8 file in the plan's folder, or have a skill with `filesystem: read` open it.",
    });
  }
}

/** The entries below `base`, which are not folders. It follows no link, and enters no hidden or packages folder. */
function* entriesBelow(base: string, depth: number) {
  const folders = [{ path: base, depth }];
  let walked = 0;
  for (const folder of folders) {
    for (const entry of readdirSync(folder.path, { withFileTypes: true })) {
      if (++walked > MAX_WALKED_ENTRIES) throw new Error(`it searches over ${MAX_WALKED_ENTRIES} entries`);
      const path = join(folder.path, entry.name);
      if (!entry.isDirectory()) yield { path, isFile: entry.isFile() };
      else if (folder.depth > 1 && !/^(\.|node_modules$)/.test(entry.name))
        folders.push({ path, depth: folder.depth - 1 });
    }
  }
}

/** The real paths of the files in `folder` that match, in order, and a warning for each match that is left out. */
export function filesMatching(folder: string, pattern: string): { paths: string[]; warnings: string[] } {
  try {
    const { base: start, glob, negated } = picomatch.scan(pattern, { unescape: true });
    if (negated || !glob) throw new Error("expected a pattern such as docs/*.md");
    const base = resolve(folder, start);
    if (!isWithin(base, folder)) throw new Error(`it is outside ${folder}`);
    if (realpathSync(base) !== base) throw new Error("it is reached through a link");
    const matches = picomatch(glob, { flags: "s" });
    const depth = glob.includes("**") ? Number.POSITIVE_INFINITY : glob.split("/").length;
    const [paths, warnings]: [string[], string[]] = [[], []];
    for (const { path, isFile } of entriesBelow(base, depth)) {
      if (!matches(slashedRelative(base, path))) continue;
      const leaveOut = (why: string) => warnings.push(`${slashedRelative(folder, path)} ${why}`);
      if (!isFile) leaveOut("is not a regular file");
      else if (concealmentOf(path, () => readFileSync(path, "latin1"))) leaveOut("may hold a secret");
      else paths.push(path);
    }
    if (paths.length === 0) throw new Error(warnings[0] ?? "no file matches it");
    return { paths: paths.sort(), warnings };
  } catch (error) {
    throw new CordonError("BAD_INPUT", `The plan's pattern ${pattern} cannot be used: ${messageOf(error)}.`, {
      fix: "Give forEach a pattern that matches files in the plan's folder.",
    });
  }
}
