// Output that a command put where its caller will not find it: in the skill's own folder.
import { statSync } from "node:fs";
import { isAbsolute, relative, resolve } from "node:path";
import { CordonError, shellWord } from "../errors.js";
import { isWithin } from "../policy/index.js";
import type { Host, SandboxRequest } from "../sandbox/index.js";
import { allowLine, type Ended } from "./denials/observed.js";
import type { Workload } from "./workload.js";

/** @limit The end of each stream that is searched for results' paths */
const TAIL_CHARACTERS = 4_000;

/** Every part of some words that may be a path, inside a line for a shell too. */
export const partsOf = (words: string[]): string[] =>
  [...new Set(words.flatMap((word) => [word, ...word.split(/[\s'"`=,;()<>|&]+/)]))].filter(Boolean);

const argumentsOf = (workload: Workload): string[] =>
  workload.tool ? [] : partsOf(workload.command.slice(1));

export const printedParts = ({ outcome }: Pick<Ended, "outcome">): string[] =>
  partsOf([outcome.stdout, outcome.stderr, outcome.result].map((text) => text.slice(-TAIL_CHARACTERS)));

/** The words of a run's command or input. */
export const givenPaths = (workload: Workload): string[] => [
  ...argumentsOf(workload),
  ...(workload.kind === "tool" ? partsOf([workload.input.slice(0, TAIL_CHARACTERS)]) : []),
];

/** The words of a run's command or input and of the end of its output, any of which may name its result. */
export const mentionedPaths = (workload: Workload, run: Pick<Ended, "outcome">): string[] => [
  ...givenPaths(workload),
  ...printedParts(run),
];

/** When a run's home and lasting /tmp were made ready, on the file system's clock. Ask before the run starts. */
export const privateFoldersTime = ({ scratchFolder, homeFolder }: SandboxRequest): number =>
  Math.max(0, ...[scratchFolder, homeFolder].flatMap((folder) => (folder ? statSync(folder).ctimeMs : [])));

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
