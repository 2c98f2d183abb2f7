// Finds the user's own Python and npm.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { isProgram } from "../config/index.js";
import { onWindows } from "../policy/index.js";

const WINDOWS_FILES: Record<string, string[]> = { python3: ["python3.exe", "python.exe"], npm: ["npm.cmd"] };

/** The words that start a program from one of `folders`. */
export function commandFor(name: string, folders: string[]): string[] | undefined {
  const files = (onWindows() && WINDOWS_FILES[name]) || [name];
  const program = folders.flatMap((folder) => files.map((file) => join(folder, file))).find(isProgram);
  if (!program?.endsWith(".cmd")) return program ? [program] : undefined;
  // Only cmd.exe runs a batch file, and it would read the arguments as shell syntax. So Node runs what that file would.
  const script = join(dirname(program), "node_modules", "npm", "bin", "npm-cli.js");
  return existsSync(script) ? [process.execPath, script] : undefined;
}

/** Windows spells it `Path`, and a copy of the variables no longer ignores case. */
export const pathVariable = (env: NodeJS.ProcessEnv): string =>
  env.PATH ?? (onWindows() ? env.Path : "") ?? "";
