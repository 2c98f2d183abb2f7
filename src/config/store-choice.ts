import { readFileSync, statSync } from "node:fs";
import { homeFolders } from "./home-folders.js";
import { findYamlFile } from "./yaml-names.js";

/** Whether the user may have chosen a shared store. Every command asks, and most need no other setting. */
export function mayChooseStore(env: NodeJS.ProcessEnv): boolean {
  if (env.CORDON_STORE?.trim()) return true;
  try {
    const file = findYamlFile(homeFolders(env).userSettingsFile);
    const isFile = statSync(file, { throwIfNoEntry: false })?.isFile() ?? false;
    return isFile && readFileSync(file).includes("store");
  } catch {
    // Loading the settings says what is wrong with the file.
    return true;
  }
}
