// Works out all that one agent program needs in a sandbox. Until `open`, it only reads.
import { existsSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { parseEnv } from "node:util";
import { readBoundedFile } from "../config/index.js";
import type { ModelAccess } from "../egress/index.js";
import { CordonError, orUndefined, shellWord } from "../errors.js";
import { formatTarget, isWithin, targetOfUrl } from "../policy/index.js";
import { type Addition, findProgram, pathFolders } from "../sandbox/index.js";
import { type AgentState, openState } from "./agent-state.js";
import { textAt } from "./documents.js";
import type { ProgramFolder } from "./folder-copy.js";
import { FolderReader } from "./folder-reader.js";
import { gatherModels } from "./model-access.js";
import { loadProfile, type Profile, plainProfile } from "./profile.js";
import { readOnlyMounts } from "./read-only.js";
import { MAX_SETTINGS_BYTES, readSettings, type SettingsFile } from "./settings-files.js";
import type { Place } from "./templates.js";
import { expand, expandPath, variablesIn } from "./templates.js";

const USUAL_FOLDERS = [".local/bin", ".npm-global/bin", ".bun/bin", ".nvm/versions/node/*/bin"];
const SECRET_NAME = /(^|_)(KEY|TOKEN|SECRET|PASSWORD|PASSPHRASE|HEADERS)(_|$)/;

export interface AgentSetup {
  title: string;
  command: string[];
  /** The name or the path of the program that its data file names. */
  program?: string;
  /** The hosts that it needs, as network permissions. */
  hosts: string[];
  /** Its model endpoints, with the keys that stay outside. */
  models: ModelAccess[];
  /** Its variables, and the user's files that it may read. */
  addition: Addition;
  /** The user's own copies of its settings and programs, for when a writable folder holds them. */
  protectedPaths: string[];
  /** The user chose the program's own read-only sandbox, whose job Cordon then takes over. */
  isReadOnly: boolean;
  warnings: string[];
  /** Makes its copies of the program's folders. */
  open(): Promise<AgentState>;
}

/** The program's name if it is on PATH, and otherwise its path in a folder that installers use. */
function findInstalled({ title, program }: Profile, { env, userHome }: Place): string {
  if (findProgram(program, pathFolders(env))) return program;
  const folders = [...USUAL_FOLDERS, `.${program}/bin`, `.${program}/local`].flatMap((pattern) =>
    new FolderReader(userHome, "user")
      .find(pattern)
      .sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs)
      .map(({ path }) => join(userHome, path)),
  );
  const found = findProgram(program, folders);
  if (found) return found;
  throw new CordonError(
    "REQUIREMENT_MISSING",
    `${title} was not found: no folder on PATH holds ${program}.`,
    {
      fix: `Install ${title}, or add its folder to PATH.`,
    },
  );
}

/** Each key of the table is one word, or a flag and its value. Words after `--` are left alone. */
function replaceArguments(args: string[], table: Record<string, string[]>): string[] {
  const replaced: string[] = [];
  const rules = new Map(Object.entries(table));
  for (let index = 0; index < args.length; index += 1) {
    const word = args[index] ?? "";
    if (word === "--") return [...replaced, ...args.slice(index)];
    const pair = word.startsWith("-") ? rules.get(`${word} ${args[index + 1]}`) : undefined;
    if (pair) index += 1;
    replaced.push(...(pair ?? rules.get(word.replace("=", " ")) ?? [word]));
  }
  return replaced;
}

/** A flag comes before the setting. */
function choseReadOnly({ readOnlyMode }: Profile, args: string[], files: SettingsFile[]): boolean {
  if (!readOnlyMode) return false;
  const { value, flags, setting } = readOnlyMode;
  const words = args.flatMap((word) => (word.startsWith("--") ? word.split("=") : word));
  const at = words.findLastIndex((word) => flags.includes(word));
  return (at < 0 ? textAt(files[0]?.document, setting) : words[at + 1]) === value;
}

function programFolders(profile: Profile, host: Place, args: string[]): ProgramFolder[] {
  return profile.folders.map((rules) => {
    const path = expandPath(rules.path, host);
    const real = orUndefined(() => realpathSync.native(path)) ?? path;
    if (isWithin(real, host.project) || isWithin(host.userHome, path))
      throw new CordonError(
        "PROTECTED_PATH",
        `Nothing was run: ${profile.title} keeps its keys and conversations in ${path}, which ${isWithin(real, host.project) ? "is in this project" : "holds your home folder"}.`,
        { fix: "Run it from a project that does not hold that folder, or keep that folder elsewhere." },
      );
    return { path, rules, settings: rules.settings.flatMap((one) => readSettings(path, one, host, args)) };
  });
}

/** The variables that move the program's folders, and those that the data file passes on, without any secret. */
function passedVariables(profile: Profile, variables: NodeJS.ProcessEnv): Record<string, string> {
  const wanted = [...profile.passVariables, ...profile.folders.flatMap(({ path }) => variablesIn(path))];
  const isWanted = (name: string) =>
    wanted.some((one) => (one.endsWith("*") ? name.startsWith(one.slice(0, -1)) : name === one));
  return Object.fromEntries(
    Object.entries(variables).flatMap(([name, value]) =>
      value && isWanted(name) && !SECRET_NAME.test(name) ? [[name, value]] : [],
    ),
  );
}

/** With a `name`, `words` are further arguments for that program. Without one, they are a whole command. */
export async function setUpAgent(
  given: Place,
  name: string | undefined,
  words: string[],
): Promise<AgentSetup> {
  // The sandbox has the home folder at its real path.
  const host = {
    ...given,
    userHome: orUndefined(() => realpathSync.native(given.userHome)) ?? given.userHome,
  };
  const profile = name === undefined ? plainProfile(basename(words[0] ?? "")) : await loadProfile(name, host);
  const program = name === undefined ? [] : [findInstalled(profile, host)];
  const args = replaceArguments(words, profile.replaceArguments);
  const folders = programFolders(profile, host, args);
  const files = folders.flatMap(({ settings }) => settings);
  const fromFiles = folders
    .flatMap(({ path, rules }) => rules.variableFiles.map((file) => join(path, file)))
    .filter(existsSync)
    .map((file) => parseEnv(readBoundedFile(file, MAX_SETTINGS_BYTES).toString()));
  const variables: NodeJS.ProcessEnv = Object.assign({}, ...fromFiles, host.env);
  const { access, env, withoutKeys } = gatherModels(profile.providers, files, variables, host);

  const readOnly = [
    ...profile.readOnly.map((path) => expandPath(path, host)),
    ...folders.flatMap(({ path, rules }) => rules.readOnly.map((pattern) => join(path, pattern))),
  ];
  const shown = readOnlyMounts(
    readOnly,
    folders.map(({ path }) => path),
    host,
  );
  const made = Object.entries(profile.files).map(([path, content]) => ({
    kind: "file" as const,
    path: expandPath(path, host),
    content,
  }));
  const mounts = [...shown, ...made];
  const own = Object.entries(profile.env).map(([variable, value]) => [variable, expand(value, host)]);
  const guarded = [
    ...readOnly.filter((path) => !path.includes("*")),
    ...shown.map((mount) => (mount.kind === "link" ? mount.target : mount.path)),
    ...files.map(({ source }) => source),
    ...folders.flatMap(({ path, rules }) => rules.protected.map((name) => join(path, name))),
  ];
  const targets = access.flatMap(({ url }) => targetOfUrl(new URL(url)) ?? []);
  const advice = `Set its key in a variable, or log in with \`${shellWord(profile.program)}\` outside Cordon.`;
  return {
    title: profile.title,
    command: [...program, ...profile.arguments, ...args],
    program: program[0],
    hosts: [...new Set([...targets.map(formatTarget), ...profile.hosts])],
    models: access,
    isReadOnly: choseReadOnly(profile, words, files),
    addition: { mounts, env: { ...passedVariables(profile, variables), ...Object.fromEntries(own), ...env } },
    protectedPaths: [...new Set(guarded.map((path) => orUndefined(() => realpathSync.native(path)) ?? path))],
    warnings:
      name !== undefined && access.length === 0
        ? [`${profile.title} has no model key or login. ${advice}`]
        : [],
    open: () =>
      openState(
        { name: name ?? "", folders, mountPoints: mounts.map(({ path }) => path), withoutKeys },
        host,
      ),
  };
}
