import type { Permissions } from "./permissions.js";
import { namedPrograms } from "./presets.js";

/** Even with `execute`, `git` (at level 3) and these programs stay masked until they are named: */
const MASKED_UNTIL_NAMED = ["curl", "wget", "ssh", "scp", "osascript"];

/** Programs that stay masked although `execute` is allowed. Without `execute`, no program starts at all. */
export function maskedPrograms(execute: Permissions["execute"], level: number): string[] {
  const named = namedPrograms(execute);
  return [...MASKED_UNTIL_NAMED, ...(level === 3 ? ["git"] : [])].filter((name) => !named.includes(name));
}
