import { accessSync, constants, existsSync, statSync } from "node:fs";

export function isProgram(path: string): boolean {
  // Most candidates are missing, and an exception for each would be slow.
  if (!existsSync(path) || !statSync(path).isFile()) return false;
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
