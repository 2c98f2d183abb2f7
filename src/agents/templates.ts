// Fills in the variables of a data file's paths and values.
import { isAbsolute, resolve } from "node:path";
import { CordonError } from "../errors.js";
import type { Host } from "../sandbox/index.js";

/** The user, and where they start the agent. */
export type Place = Pick<Host, "env" | "userHome" | "cordonHome" | "project" | "cwd">;

const VARIABLE = /\$\{(\w+)(?::-([^}]*))?\}/g;

/** Fills in `${NAME}`, `${NAME:-DEFAULT}`, a leading `~` and `{project}`. */
export const expand = (template: string, { env, userHome, project }: Place): string =>
  template
    .replace(VARIABLE, (_, name: string, usual = "") => env[name] || usual)
    .replace(/^~(?=\/|$)/, () => userHome)
    .replaceAll("{project}", () => project);

export const variablesIn = (template: string): string[] =>
  [...template.matchAll(VARIABLE)].flatMap(([, name]) => name ?? []);

export function expandPath(template: string, host: Place): string {
  const path = expand(template, host);
  if (isAbsolute(path)) return resolve(path);
  throw new CordonError(
    "INVALID_SETTINGS",
    `${template} is ${JSON.stringify(path)}, which is not a full path.`,
    {
      fix: `Set ${variablesIn(template).join(" or ")} to a full path, or unset it.`,
    },
  );
}
