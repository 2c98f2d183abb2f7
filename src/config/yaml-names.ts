// A file that Cordon looks for as NAME.yaml may also be called NAME.yml.
import { existsSync } from "node:fs";
import { CordonError } from "../errors.js";

export const yamlSpellings = (path: string): [string, string] => [path, path.replace(/\.yaml$/, ".yml")];

/** The spelling that exists, or with neither, the one given. */
export function findYamlFile(path: string): string {
  const [long, short] = yamlSpellings(path);
  if (!existsSync(short)) return long;
  if (!existsSync(long)) return short;
  throw new CordonError("INVALID_SETTINGS", `Both ${long} and ${short} exist, and only one can be read.`, {
    fix: `Move what you need from ${short} to ${long}, and delete it.`,
  });
}
