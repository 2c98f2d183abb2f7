// Reads the user's settings for an agent program, and makes the copies that it gets. No copy ever goes back.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { readBoundedFile } from "../config/index.js";
import { CordonError, messageOf, orUndefined } from "../errors.js";
import { stringifyJson } from "../json.js";
import { isWithin } from "../policy/index.js";
import { isRecord } from "../skill/index.js";
import { type Document, findAll, parseDocument, replaceAll, setAt } from "./documents.js";
import { FolderReader } from "./folder-reader.js";
import type { SettingsRules } from "./profile.js";
import type { Place } from "./templates.js";
import { expand, expandPath } from "./templates.js";

/** @limit An agent's settings file */
export const MAX_SETTINGS_BYTES = 64 * 2 ** 20;

export interface SettingsFile {
  rules: SettingsRules;
  /** The user's file. */
  source: string;
  /** Where the copy goes, relative to the program's folder. */
  path: string;
  /** It is edited until it is what the agent may see. */
  document: Document;
}

/** By place, a choice that was made inside, and the user's own value at that time. Both are JSON. */
export type Choices = Record<string, { own: string; chosen: string }>;

export function readDocument(file: string): Document {
  if (!existsSync(file)) return {};
  try {
    return parseDocument(
      file,
      readBoundedFile(file, MAX_SETTINGS_BYTES)
        .toString()
        .replace(/^\uFEFF/, ""),
    );
  } catch (error) {
    // The lines after the first quote the file, which may hold a key.
    const [reason] = messageOf(error).split("\n");
    throw new CordonError("INVALID_SETTINGS", `Nothing was run, since ${file} cannot be read: ${reason}.`, {
      fix: `Correct ${file}.`,
    });
  }
}

/** Applies arguments such as `-c key=value`, since they can name a provider as well as the file can. */
function applyOverrides(document: Document, flags: string[], args: string[]): void {
  for (const [index, word] of args.entries()) {
    const flag = flags.find((one) => word === one || word.startsWith(`${one}=`));
    const given = flag && (word === flag ? args[index + 1] : word.slice(flag.length + 1));
    const [, place, text] = /^([\w.-]+)\s*=(.*)$/s.exec(given ?? "") ?? [];
    const value = orUndefined(() => parseDocument(".toml", `value = ${text}`).value) ?? text;
    if (place) setAt(document, place.split("."), value);
  }
}

export function readSettings(
  folder: string,
  rules: SettingsRules,
  host: Place,
  args: string[],
): SettingsFile[] {
  const paths = rules.path.includes("*")
    ? new FolderReader(folder, "user").files(rules.path).map(({ path }) => path)
    : [rules.path];
  return paths.map((path) => {
    const source = rules.from && expand(rules.from, host) ? expandPath(rules.from, host) : join(folder, path);
    const document = readDocument(source);
    applyOverrides(document, rules.overrideFlags, args);
    return { rules, source, path, document };
  });
}

/** A switch or a count can name no project and hold no key, so those at the top are always kept. */
function keepOnly(document: Document, places: string[]): Document {
  const kept = Object.fromEntries(
    Object.entries(document).filter(([, value]) => ["boolean", "number", "bigint"].includes(typeof value)),
  );
  for (const place of places)
    for (const { keys, value } of findAll(document, place)) setAt(kept, keys, value);
  return kept;
}

/** Leaves this project's entries in a table by folder. Of a folder above it, only the `inherited` keys stay. */
function dropOtherProjects(document: Document, place: string, inherited: string[], project: string): void {
  for (const { keys, value } of findAll(document, place === "." ? "*" : `${place}.*`)) {
    const folder = keys.at(-1) ?? "";
    const isPath = folder.startsWith("/");
    if (isPath && isWithin(folder, project)) continue;
    const shared = isRecord(value)
      ? Object.fromEntries(Object.entries(value).filter(([key]) => inherited.includes(key)))
      : value;
    setAt(document, keys, isPath && isWithin(project, folder) ? shared : undefined);
  }
}

/** The user's settings without other projects, and with the changes that the program needs inside. */
export function settingsForAgent({ rules, document: whole }: SettingsFile, host: Place): Document {
  const document = rules.only ? keepOnly(whole, rules.only) : whole;
  for (const place of rules.omit) replaceAll(document, place, undefined);
  for (const [place, inherited] of Object.entries(rules.byProject))
    dropOtherProjects(document, place, inherited, host.project);
  const unset = Object.entries(rules.defaults).filter(([place]) => findAll(document, place).length === 0);
  for (const [place, given] of [...unset, ...Object.entries(rules.set)]) {
    const value = typeof given === "string" ? expand(given, host) : given;
    if (place.includes("*")) replaceAll(document, place, value);
    else if (value !== "") setAt(document, place.split("."), value);
  }
  return document;
}

/** The values that `remember` names, as JSON, by the JSON of their keys. */
export const rememberedValues = ({ remember }: Pick<SettingsRules, "remember">, document: Document) =>
  Object.fromEntries(
    remember
      .flatMap((place) => findAll(document, place))
      .map(({ keys, value }) => [JSON.stringify(keys), stringifyJson(value)]),
  );

/** A choice made inside holds until the user changes that setting outside. */
export function applyChoices(document: Document, own: Record<string, string>, choices: Choices): void {
  for (const [place, choice] of Object.entries(choices))
    if ((own[place] ?? "") === choice.own)
      setAt(document, JSON.parse(place), parseDocument(".json", `{"value":${choice.chosen}}`).value);
}
