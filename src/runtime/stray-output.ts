// Output that a command put where its caller will not find it: in the skill's own folder, or in the private /tmp.
import { lstatSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { CordonError, shellWord } from "../errors.js";
import { isWithin } from "../policy/index.js";
import type { Host, SandboxRequest, Settlement } from "../sandbox/index.js";
import type { Job } from "./jobs/job.js";

const MAX_NAMED = 5;
/** A file's time comes from a coarser clock than the process's. */
const CLOCK_SLACK_MS = 50;

/** Every path that a command's words may name, inside a line for a shell too. */
function pathsNamed(job: Job, cwd: string): string[] {
  const words = job.tool ? [] : job.command.slice(1);
  const parts = new Set(words.flatMap((word) => [word, ...word.split(/[\s'"`=,;()<>|&]+/)]));
  return [...parts].flatMap((part) => (part === "" ? [] : resolve(cwd, part)));
}

/** The paths in a skill's command that the sandbox's own /tmp answers for. */
export function temporaryPathsNamed(job: Job, { cwd, project }: Host, shared: string[]): string[] {
  if (job.skill === undefined) return [];
  const inView = [project, job.skill.root, job.skill.path, ...shared];
  return pathsNamed(job, cwd).filter(
    (path) => isWithin(path, "/tmp") && !inView.some((folder) => isWithin(path, folder)),
  );
}

function changedSince(path: string, time: number): boolean {
  try {
    return lstatSync(path).ctimeMs >= time - CLOCK_SLACK_MS;
  } catch {
    return false;
  }
}

/** Says which of the paths that the command named are now in the skill's /tmp, and how to get at them. */
export function temporaryOutputWarnings(
  job: Job,
  request: SandboxRequest,
  host: Host,
  startedAt: number,
): string[] {
  const { scratchFolder, permissions } = request;
  if (scratchFolder === undefined || job.reference === undefined) return [];
  const exec = `cordon exec ${shellWord(job.reference)} --`;
  return temporaryPathsNamed(job, host, [...permissions.read, ...permissions.write])
    .filter((path) => changedSince(join(scratchFolder, relative("/tmp", path)), startedAt))
    .slice(0, MAX_NAMED)
    .map((path) => {
      const fetch =
        permissions.filesystem === "write" ? `cp -R ${shellWord(path)} .` : `cat ${shellWord(path)}`;
      return `What was written to ${path} is in the skill's private /tmp, which only its own commands see. To get it: ${exec} ${fetch}`;
    });
}

/**
 * A skill's folder never changes, so what a command wrote there is kept aside. The run has failed if that was its
 * result: the command named the file, or it started in that folder and changed nothing else.
 */
export function misplacedOutput(job: Job, settlement: Settlement, { cwd }: Host): CordonError | undefined {
  const { skill } = job;
  const kept = settlement.discarded.flatMap(({ path, keptAt }) => (keptAt ? { path, keptAt } : []));
  if (skill === undefined || kept.length === 0) return undefined;
  const starts = job.tool || isWithin(cwd, skill.root) ? [cwd] : [cwd, ...foldersEntered(job, cwd)];
  const named = new Set(starts.flatMap((start) => pathsNamed(job, start)));
  const isInside = (path: string) => [skill.root, skill.path].some((root) => isWithin(path, root));
  const result =
    kept.find(({ path }) => named.has(join(skill.root, path)) || named.has(join(skill.path, path))) ??
    (starts.some(isInside) && settlement.changes.length === 0 ? kept[0] : undefined);
  if (result === undefined) return undefined;
  return new CordonError(
    "RUN_FAILED",
    `${result.path} was written in the skill's own folder, which never changes. It is kept at ${result.keptAt}.`,
    { fix: "Copy it from there, or run the command again with an output path in the project." },
  );
}

/** The folders that a line for a shell changes to. */
function foldersEntered({ command }: { command: string[] }, cwd: string): string[] {
  const targets = command.join(" ").matchAll(/(?:^|[\s;&(])cd\s+(?:"([^"]+)"|'([^']+)'|([^\s;&)]+))/g);
  return Array.from(targets, ([, double, single, bare]) => resolve(cwd, double ?? single ?? bare ?? "."));
}
