// The names under which agent programs file a project's conversations.
import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { systemCodeOf } from "../errors.js";
import { FolderReader } from "./folder-reader.js";

const MAX_SLUG_LENGTH = 200;
const MAX_MARKER_BYTES = 4096;

/** Claude Code's name for a folder. It cuts a long one and adds a digest, so that is given as a pattern. */
export function slugOf(cwd: string): string {
  const slug = cwd.replace(/[^a-zA-Z0-9]/g, "-");
  return slug.length > MAX_SLUG_LENGTH ? `${slug.slice(0, MAX_SLUG_LENGTH)}-*` : slug;
}

/** Gemini CLI gives each folder a short name, and claims it with a marker file that holds the folder's path. */
export function claimName(folder: string, marker: string, cwd: string): string {
  const reader = new FolderReader(folder, "user");
  const own = reader
    .files(marker.replace("{name}", "*"))
    .find(({ path }) => reader.read(path, 0, MAX_MARKER_BYTES).toString().trim() === cwd);
  if (own) return basename(dirname(own.path));
  const usual =
    basename(cwd)
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join("-") ?? "project";
  for (let count = 0; ; count += 1) {
    const name = count === 0 ? usual : `${usual}-${count}`;
    const file = join(folder, marker.replace("{name}", name));
    mkdirSync(dirname(dirname(file)), { recursive: true, mode: 0o700 });
    try {
      mkdirSync(dirname(file), { mode: 0o700 });
    } catch (error) {
      if (systemCodeOf(error) === "EEXIST") continue;
      throw error;
    }
    writeFileSync(file, cwd);
    return name;
  }
}
