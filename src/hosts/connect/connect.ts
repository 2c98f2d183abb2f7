// `cordon connect`: works out the change to a host's files, and makes it once the person has seen it.

import { mkdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { createTwoFilesPatch } from "diff";
import yaml from "yaml";
import {
  type Api,
  connectionId,
  findYamlFile,
  openApi,
  redact,
  removeEmptyFolders,
  replaceFile,
} from "../../api/index.js";
import { CordonError } from "../../errors.js";
import { sha256Hex } from "../../hash.js";
import { HOST_NAMES, type HostName } from "../host-names.js";
import { LAUNCHER_MODE, launcherScripts } from "../launchers.js";
import { type Places, placesFor, realPath } from "../places.js";
import { type Connected, connectedHosts, connectionTo, SETUPS } from "./hosts.js";
import { editedText, readTextOrNull } from "./settings-file.js";
import type { HostFile } from "./setup.js";

export interface ConnectOptions {
  host: string;
  remove?: boolean;
  /** Nothing is written, not even a link. */
  dryRun?: boolean;
  /** Whether to set `approvals: interactive`. It is asked only when that is not set. */
  wantsInteractive(): Promise<boolean>;
  /** Shown the change. False leaves everything as it is. */
  confirm(changes: { path: string; diff: string }[]): Promise<boolean>;
}

function hostNamed({ host }: ConnectOptions): HostName {
  const known = HOST_NAMES.find((name) => name === host);
  if (known === undefined)
    throw new CordonError("BAD_INPUT", `Cordon knows no host called ${host}.`, {
      fix: `Use one of: ${HOST_NAMES.join(", ")}.`,
    });
  return known;
}

/** `null` is a file that does not exist. */
export interface SettingsChange {
  path: string;
  before: string | null;
  after: string | null;
}

/** Goes through a link, keeps the mode, and never leaves half a file. */
function writeText(path: string, text: string | null, mode?: number): void {
  const real = realPath(path);
  if (text === null) {
    rmSync(real, { force: true });
    return;
  }
  replaceFile(real, text, mode ?? statSync(real, { throwIfNoEntry: false })?.mode ?? 0o600);
}

const recordFile = (cordonHome: string, path: string): string =>
  join(cordonHome, "connections", `${sha256Hex(path)}.json`);

/** What a file held before it was connected, unless someone has edited it since. */
function originalOf(cordonHome: string, path: string, now: string | null): string | null | undefined {
  const record: SettingsChange | null = JSON.parse(readTextOrNull(recordFile(cordonHome, path)) ?? "null");
  return record?.after === now ? record.before : undefined;
}

interface Planned extends SettingsChange {
  /** What `--remove` gives back, if the file is not edited in between. */
  original?: string | null;
  isLauncher?: boolean;
}

function plan({ path, add, remove }: HostFile, cordonHome: string, removing: boolean): Planned {
  const before = readTextOrNull(path);
  const kept = originalOf(cordonHome, path, before);
  const without = kept === undefined ? editedText(path, before, remove) : kept;
  return removing
    ? { path, before, after: without }
    : { path, before, after: editedText(path, before, add), original: without };
}

function interactiveApprovals({ userSettingsFile }: Places): Planned {
  const path = findYamlFile(userSettingsFile);
  const before = readTextOrNull(path);
  const set = (text: string) => {
    // With this schema every value is text, and so is written back as it was.
    const document = yaml.parseDocument(text, { schema: "failsafe" });
    document.set("approvals", "interactive");
    return document.toString({ lineWidth: 0 });
  };
  return { path, before, after: editedText(path, before, set) };
}

/** What programs share is written first and removed last, so a hook never names a launcher that is not there. */
function planChanges(
  api: Api,
  { host, places, record }: Connected,
  { remove = false }: ConnectOptions,
): Planned[] {
  const own = SETUPS[host].files(places).map((file) => plan(file, places.cordonHome, remove));
  const others = connectedHosts(api, places).filter(
    (other) => connectionId(other.record) !== connectionId(record),
  );
  const launchers = Object.entries(launcherScripts(places)).map(([path, script]) => {
    const before = readTextOrNull(path);
    return { path, before, after: remove ? (others.length > 0 ? before : null) : script, isLauncher: true };
  });
  const isChange = ({ path, before, after, isLauncher }: Planned) =>
    before !== after || (isLauncher && !remove && !(statSync(path).mode & 0o100));
  return (remove ? [...own, ...launchers] : [...launchers, ...own]).filter(isChange);
}

/** The lines around a change may hold another server's key. */
function diffOf({ path, before, after, isLauncher }: Planned): string {
  if (isLauncher)
    return `${after === null ? "---" : "+++"} ${path}\n${after === null ? "-" : "+"}(a script that starts Cordon)\n`;
  const name = (text: string | null) => (text === null ? "/dev/null" : path);
  const patch = createTwoFilesPatch(name(before), name(after), before ?? "", after ?? "", "", "", {
    context: 2,
  });
  return patch
    .split(/\r?\n/)
    .slice(1)
    .map((line) => redact(line.trimEnd()))
    .join("\n");
}

async function write(api: Api, planned: Planned[], details: object): Promise<void> {
  const moved = planned.find(({ path, before }) => readTextOrNull(path) !== before);
  if (moved) {
    throw new CordonError("CONFLICT", `${moved.path} changed meanwhile. Nothing was written.`, {
      fix: "Close the host, and run this again.",
    });
  }
  await api.allowConfiguring(details);
  for (const { path, after, original, isLauncher } of planned) {
    const record = original === undefined ? null : JSON.stringify({ path, after, before: original });
    writeText(recordFile(api.cordonHome, path), record);
    // OpenClaw starts no program from a folder that a group may write, which is what some umasks make.
    if (isLauncher && after !== null) mkdirSync(dirname(path), { recursive: true, mode: LAUNCHER_MODE });
    writeText(path, after, isLauncher ? LAUNCHER_MODE : undefined);
    if (after === null) removeEmptyFolders(dirname(path), api.userHome);
  }
}

/** In the result, `problems` are what still keeps the connection from working. */
export async function connectAgent(options: ConnectOptions) {
  const host = hostNamed(options);
  const { remove = false, dryRun = false } = options;
  await using api = await openApi({}, "cli");
  const connected = connectionTo(host, placesFor(api.env, api.project));
  const { places, record } = connected;
  const isSet = (await api.settings()).approvals === "interactive";
  const planned = planChanges(api, connected, options);
  const sets = !isSet && !remove && (await options.wantsInteractive());
  if (sets) planned.push(interactiveApprovals(places));

  const changes = planned.map((change) => ({ path: change.path, diff: diffOf(change) }));
  const written = changes.length > 0 && (await options.confirm(changes)) && !dryRun;
  const { nextStep } = SETUPS[host];
  const result = { host, changes, written, interactiveApprovals: isSet || (sets && written), nextStep };
  if (dryRun || (changes.length > 0 && !written)) return { ...result, problems: [], warnings: [] };
  if (written) await write(api, planned, { host, remove, files: planned.map(({ path }) => path) });
  const warnings = await api.setConnection(record, !remove);
  const problems = remove ? [] : ((await SETUPS[host].problems?.(places)) ?? []);
  return { ...result, problems, warnings };
}
