// Output that a command put where its caller will not find it: in the skill's own folder, or in a private one.
import { lstatSync, readdirSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, join, relative, resolve } from "node:path";
import { CordonError, shellWord } from "../errors.js";
import { isWithin, type Permissions } from "../policy/index.js";
import type { Host, SandboxRequest } from "../sandbox/index.js";
import { allowLine, type Ended } from "./denials/observed.js";
import type { Workload } from "./workload.js";

type EndedWithTmp = Ended & Pick<SandboxRequest, "scratchFolder">;

const MAX_NAMED = 5;
const MAX_SEARCHED = 10_000;
const TAIL_CHARACTERS = 4_000;

/** Every part of some words that may be a path, inside a line for a shell too. */
const partsOf = (words: string[]): string[] =>
  [...new Set(words.flatMap((word) => [word, ...word.split(/[\s'"`=,;()<>|&]+/)]))].filter(Boolean);

const argumentsOf = (workload: Workload): string[] =>
  workload.tool ? [] : partsOf(workload.command.slice(1));

const printedParts = ({ outcome }: Ended): string[] =>
  partsOf([outcome.stdout, outcome.stderr, outcome.result].map((text) => text.slice(-TAIL_CHARACTERS)));

/** The words of a run's command or input and of the end of its output, any of which may name its result. */
export const mentionedPaths = (workload: Workload, run: Ended): string[] => [
  ...argumentsOf(workload),
  ...(workload.kind === "tool" ? partsOf([workload.input.slice(0, TAIL_CHARACTERS)]) : []),
  ...printedParts(run),
];

/** The paths among `parts` that the sandbox's own /tmp answers for. */
function inPrivateTmp(
  parts: string[],
  workload: Workload,
  { cwd, project }: Host,
  { read, write }: Permissions,
) {
  const inView = [
    project,
    ...(workload.skill ? [workload.skill.root, workload.skill.path] : []),
    ...read,
    ...write,
  ];
  return parts
    .map((part) => resolve(cwd, part))
    .filter((path) => isWithin(path, "/tmp") && !inView.some((folder) => isWithin(path, folder)));
}

export const namesTemporaryPath = (workload: Workload, host: Host, permissions: Permissions): boolean =>
  workload.skill !== undefined && inPrivateTmp(argumentsOf(workload), workload, host, permissions).length > 0;

/** When a run's home and lasting /tmp were made ready, on the file system's clock. Ask before the run starts. */
export const privateFoldersTime = ({ scratchFolder, homeFolder }: SandboxRequest): number =>
  Math.max(0, ...[scratchFolder, homeFolder].flatMap((folder) => (folder ? statSync(folder).ctimeMs : [])));

/** Whether `top` is, or holds, a file that has changed. The run made what is there, so no link is followed. */
function holdsNewFile(top: string, since: number): boolean {
  const pending = [top];
  try {
    if (realpathSync.native(top) !== top) return false;
    for (const path of pending) {
      const stats = lstatSync(path);
      if (stats.isFile() && stats.ctimeMs >= since) return true;
      const names = stats.isDirectory() ? readdirSync(path) : [];
      pending.push(...names.slice(0, MAX_SEARCHED - pending.length).map((name) => join(path, name)));
    }
  } catch {
    // The run did not write there, or left nothing that can be read.
  }
  return false;
}

function entriesOfTmp(scratch: string): string[] {
  try {
    return readdirSync(scratch)
      .filter((name) => !name.startsWith("."))
      .slice(0, MAX_SEARCHED)
      .map((name) => join("/tmp", name));
  } catch {
    // The run may have made its /tmp unreadable.
    return [];
  }
}

/** The paths in the skill's /tmp that the run wrote, and that its command or the end of its output named. */
function temporaryOutput(workload: Workload, run: EndedWithTmp, host: Host, since: number): string[] {
  const { scratchFolder, permissions } = run;
  if (scratchFolder === undefined) return [];
  const scratch = realpathSync.native(scratchFolder);
  const printed = printedParts(run)
    .filter((part) => part.startsWith("/tmp/"))
    .map((part) => part.replace(/[.:]$/, ""));
  const named = inPrivateTmp([...argumentsOf(workload), ...printed], workload, host, permissions);
  const paths = new Set(named.flatMap((path) => (path === "/tmp" ? entriesOfTmp(scratch) : path)));
  return [...paths].filter((path) => holdsNewFile(join(scratch, relative("/tmp", path)), since));
}

/** Says which paths of the run's are in its private /tmp, and how to get at them. */
export function privateOutputWarnings(
  workload: Workload,
  run: EndedWithTmp,
  host: Host,
  since: number,
): string[] {
  if (workload.trial || run.level === 1) return [];
  const exec = ["cordon exec", ...(workload.reference ? [shellWord(workload.reference)] : []), "--"].join(
    " ",
  );
  return temporaryOutput(workload, run, host, since)
    .slice(0, MAX_NAMED)
    .map((path) => {
      const fetch =
        run.permissions.filesystem === "write" ? `cp -R ${shellWord(path)} .` : `cat ${shellWord(path)}`;
      return `What was written to ${path} is in the sandbox's private /tmp, and not in yours. To get it: ${exec} ${fetch}`;
    });
}

/** The folders that a line for a shell changes to. */
function foldersEntered(command: string[], start: string): string[] {
  const targets = command.join(" ").matchAll(/(?:^|[\s;&(])cd\s+(?:"([^"]+)"|'([^']+)'|([^\s;&)]+))/g);
  return Array.from(targets, ([, double, single, bare]) => resolve(start, double ?? single ?? bare ?? "."));
}

function adviceFor(run: Ended, root: string, { project }: Host): string {
  if (isWithin(project, root))
    return `Copy it from there, or run the skill from the folder that should get the file, naming it as ${shellWord(root)}.`;
  return run.permissions.filesystem === "write"
    ? "Copy it from there, or run the command again with an output path in the project."
    : allowLine(run, "filesystem=write");
}

/** Programs keep such files for themselves. */
const CACHE = /(^|\/)(\.|__pycache__\/)/;

/**
 * A skill's folder never changes, so what a run wrote there is kept aside. The run has failed if that was its
 * result: the command named the file, or the caller chose that folder to work in and nothing else changed.
 * `start` is where the command started, which is the skill's folder for one with no workspace.
 */
export function misplacedOutput(
  workload: Workload,
  run: Ended,
  start: string,
  host: Host,
): CordonError | undefined {
  const { skill } = workload;
  const { discarded, changes } = run.changeReport;
  const kept = discarded.filter(({ keptAt }) => keptAt !== undefined);
  if (skill === undefined || kept.length === 0) return undefined;
  const inSkill = (path: string): string[] =>
    [skill.root, skill.path].flatMap((root) => (isWithin(path, root) ? relative(root, path) : []));
  // Unlike the workload's own words, these have their placeholders filled in.
  const command = workload.tool ? [] : run.command;
  const parts = partsOf(command.slice(1));
  const entered = foldersEntered(command, start);
  const named = new Set(
    [start, ...entered].flatMap((folder) => parts.flatMap((part) => inSkill(resolve(folder, part)))),
  );
  // A bare word may match a folder's name by chance.
  const folders = parts.filter((part) => isAbsolute(part)).flatMap((part) => inSkill(resolve(part)));
  const workedInside = [host.cwd, ...entered].flatMap(inSkill).length > 0 && changes.length === 0;
  const outputs = kept.filter(({ path }) => !CACHE.test(path));
  const result =
    kept.find(({ path }) => named.has(path)) ??
    outputs.find(({ path }) => workedInside || folders.some((folder) => path.startsWith(`${folder}/`)));
  if (result === undefined) return undefined;
  return new CordonError(
    "RUN_FAILED",
    `${result.path} was written in the skill's own folder, which never changes. It is kept at ${result.keptAt}.`,
    { fix: adviceFor(run, skill.root, host) },
  );
}
