import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** The path of a file that the build puts in `dist/`. This code runs from there, from `dist/chunks/` or from source. */
export function builtFile(...segments: string[]): string {
  const here = dirname(fileURLToPath(import.meta.url));
  return join(basename(here) === "dist" ? here : join(here, "../../dist"), ...segments);
}

export function packageVersion(): string {
  return JSON.parse(readFileSync(builtFile("../package.json"), "utf8")).version;
}
