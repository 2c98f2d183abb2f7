import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";

/** Every path under a folder, with its kind, mode and content. No link is followed. */
export function treeState(root, folder = "") {
  const entries = readdirSync(join(root, folder)).flatMap((name) => {
    const path = join(folder, name);
    const stats = lstatSync(join(root, path));
    const mode = (stats.mode & 0o7777).toString(8);
    if (stats.isSymbolicLink()) return [[path, `link ${readlinkSync(join(root, path))}`]];
    if (stats.isFile()) return [[path, `file ${mode} ${readFileSync(join(root, path), "utf8")}`]];
    return [[path, `folder ${mode}`], ...Object.entries(treeState(root, path))];
  });
  return Object.fromEntries(entries);
}
