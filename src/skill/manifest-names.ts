import { type Dirent, readdirSync } from "node:fs";
import { orUndefined } from "../errors.js";

const MARKDOWN = /^skill\.md$/i;
const YAML = /^skill\.ya?ml$/i;

export function isManifestName(name: string): boolean {
  return MARKDOWN.test(name) || YAML.test(name);
}

/** The manifests among a folder's entries. Sorting puts `SKILL.md` before its other spellings. */
export function manifestsAmong(names: string[]): { markdown?: string; yaml: string[] } {
  const sorted = names.filter(isManifestName).sort();
  return {
    markdown: sorted.find((name) => MARKDOWN.test(name)),
    yaml: sorted.filter((name) => YAML.test(name)),
  };
}

export function isManifest(entry: Dirent): boolean {
  return isManifestName(entry.name) && !entry.isDirectory();
}

/** False also for anything that is not a readable folder. */
export const holdsManifest = (folder: string): boolean =>
  orUndefined(() => readdirSync(folder, { withFileTypes: true }).some(isManifest)) ?? false;
