import { accessSync, constants, existsSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";

/** Makes a folder and those above it. Left to itself, Node reports a read-only disk as a missing file. */
export function makeFolder(path: string, mode?: number): void {
  let parent = path;
  while (!existsSync(parent) && parent !== dirname(parent)) parent = dirname(parent);
  if (parent !== path) accessSync(parent, constants.W_OK);
  mkdirSync(path, { recursive: true, mode });
}
