// Combines the settings that files, variables and flags give.

import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { shellWord } from "../errors.js";
import { homeFolders, SETTINGS_FILE } from "./home-folders.js";
import { type Choice, fileChoices, flagChoices, variableChoices } from "./setting-choices.js";
import { ROWS, SETTINGS, type SettingFlags, type SettingSource, type Settings } from "./settings-table.js";
import { findYamlFile } from "./yaml-names.js";

interface SettingsSources {
  flags: SettingFlags;
  env: NodeJS.ProcessEnv;
  /** The folder whose `cordon.yaml` is the project's. */
  project: string;
  /** Whether the user has trusted this content of the project's file. */
  isTrusted(file: string, sha256: string): Promise<boolean>;
  /** Whether the project's file may be the work of an agent that is calling, and so a link to anything. */
  isIgnored?(file: string): boolean;
}

export interface LoadedSettings {
  settings: Settings;
  warnings: string[];
  /** The flags and variables in force that are looser than the files and defaults. */
  loosenedBy: string[];
}

const LIMIT_PREFIX = "limits.";
const SOURCE_NAMES: Record<SettingSource, string> = {
  user: "your own settings file",
  project: "a project's file",
  variable: "a variable",
  flag: "a flag",
};

let latest: { sources: string; loaded: LoadedSettings } | undefined;

/**
 * Each setting comes from the first source that gives it: a flag, a variable, the project's `cordon.yaml`,
 * the user's own `cordon.yaml`, then the default. A bad value or unknown key stops the command. The package's
 * `dist/schemas/cordon.json` is the files' JSON Schema.
 */
export async function loadSettings({ flags, env, project, isTrusted, isIgnored }: SettingsSources) {
  const userSettingsFile = findYamlFile(homeFolders(env).userSettingsFile);
  const projectFile = findYamlFile(resolve(project, SETTINGS_FILE));
  const fromUser = await fileChoices(userSettingsFile, "user");
  const fromProject =
    projectFile === userSettingsFile || isIgnored?.(projectFile)
      ? undefined
      : await fileChoices(projectFile, "project");
  const trusted = fromProject !== undefined && (await isTrusted(projectFile, fromProject.sha256));
  const choices = {
    inFiles: [...(fromUser?.choices ?? []), ...(fromProject?.choices ?? [])],
    given: [...variableChoices(env), ...flagChoices(flags)],
  };

  // A long-lived host asks for every call, and the answer seldom changes.
  const sources = JSON.stringify([
    trusted,
    [...choices.inFiles, ...choices.given].map(({ row: _, ...choice }) => choice),
  ]);
  if (latest?.sources !== sources) latest = { sources, loaded: combine(choices, projectFile, trusted) };
  return {
    ...latest.loaded,
    warnings: [...(fromUser?.warnings ?? []), ...(fromProject?.warnings ?? []), ...latest.loaded.warnings],
  };
}

/**
 * A project's file can only tighten settings until you run `cordon trust cordon.yaml`, and any edit ends that
 * trust. Until then a looser value is ignored with a warning, and a limit is only a ceiling, which a flag or
 * variable lifts.
 */
function combine(choices: Record<"inFiles" | "given", Choice[]>, projectFile: string, trusted: boolean) {
  const values = new Map([...ROWS].map(([key, row]) => [key, row.default]));
  const ceilings = new Map<string, unknown>();
  const warnings: string[] = [];
  const apply = ({ key, row, value }: Choice) =>
    values.set(key, row.merge?.(value, values.get(key)) ?? value);
  const ignore = ({ origin, key }: Choice, why: string) =>
    warnings.push(`${origin}: ${key} is ignored: ${why}.`);

  const untrusted = `this file can only tighten settings until you run \`cordon trust ${shellWord(projectFile)}\``;
  for (const choice of choices.inFiles) {
    const { key, value } = choice;
    const forbidden = whyForbidden(choice, values.get(key));
    const onlyTightens = choice.source === "project" && !trusted;
    if (forbidden) ignore(choice, forbidden);
    else if (onlyTightens && key.startsWith(LIMIT_PREFIX)) ceilings.set(key, value);
    else if (onlyTightens && !isAsTight(choice, values.get(key))) ignore(choice, untrusted);
    else apply(choice);
  }

  const fromFiles = new Map(values);
  const overrides = new Map<string, Choice>();
  for (const choice of choices.given) {
    const forbidden = whyForbidden(choice, values.get(choice.key));
    if (forbidden) ignore(choice, forbidden);
    else {
      apply(choice);
      overrides.set(choice.key, choice);
    }
  }
  const loosenedBy = [...overrides.values()]
    .filter(({ key, row, value }) => {
      // A ceiling never vouches for a value: a high one must not hide that a flag passes the baseline.
      const passesCeiling = ceilings.has(key) && row.loosens?.(value, ceilings.get(key));
      return passesCeiling || row.loosens?.(value, fromFiles.get(key));
    })
    .map(({ origin }) => origin);
  for (const key of overrides.keys()) ceilings.delete(key);

  const plain = Object.fromEntries(Object.keys(SETTINGS).map((key) => [key, values.get(key)]));
  // Each value has passed the schema of the row that gives it its type.
  const settings = { ...plain, limits: limitsIn(values), ceilings: limitsIn(ceilings) } as Settings;
  return { settings, warnings, loosenedBy };
}

function whyForbidden({ row, value, source }: Choice, current: unknown): string | undefined {
  if (row.sources && !row.sources.includes(source)) {
    return `only ${row.sources.map((allowed) => SOURCE_NAMES[allowed]).join(" or ")} can set it`;
  }
  return row.forbids?.(value, current, source);
}

function isAsTight({ row, value }: Choice, current: unknown): boolean {
  return row.loosens ? !row.loosens(value, current) : value === current;
}

function limitsIn(values: Map<string, unknown>): Record<string, unknown> {
  const set = [...values].filter(([key, value]) => key.startsWith(LIMIT_PREFIX) && value !== undefined);
  return Object.fromEntries(set.map(([key, value]) => [key.slice(LIMIT_PREFIX.length), value]));
}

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
