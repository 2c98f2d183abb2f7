// Finds the files that a run wrote in its private home folder, where its caller will not look for them.
import { chmodSync, existsSync, lstatSync, mkdirSync, readdirSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { CordonError, orUndefined, shellWord } from "../errors.js";
import { isProtectedName, isWithin } from "../policy/index.js";
import { folderBehind, type Host, type SandboxPlan } from "../sandbox/index.js";
import type { Denial, Ended } from "./denials/observed.js";
import type { ProcessExit } from "./events.js";
import { givenPaths, mentionedPaths, printedParts } from "./stray-output.js";
import type { Workload } from "./workload.js";

/** @limit Entries searched for results under each folder of a skill's home */
const MAX_SEARCHED = 10_000;
/** Programs keep their caches in these, as they do in dot folders. */
const PROGRAMS_OWN = ["Library", "go", "snap", "node_modules"];

/** A script that names a file in one of these means its own cache or settings, and finds them again in its next run. */
const KEPT_FOR_ITSELF = /^\.(cache|config|local|npm|bun|m2|gradle|cargo)$/;

export interface HomeFile {
  /** Relative to the home folder. */
  path: string;
  keptAt: string;
  /** The user has the folder at the top of its path, so it was meant to go there. */
  isInUsersFolder: boolean;
  /** It is a cache or a setting that the skill keeps for itself, so it is never the run's result. */
  isSkillData?: boolean;
}

const isAtOrBelow = (path: string, folder: string): boolean => `${path}/`.startsWith(`${folder}/`);

/** The paths from the home folder that some words name. */
function namedInHome(mentioned: string[], home: string): string[] {
  const prefix = new RegExp(
    String.raw`^(?:~|\$HOME|\$\{HOME\}|.*${home.replace(/\W/g, "\\$&")})/(.+?)[/.:]?$`,
  );
  return mentioned.flatMap((word) => prefix.exec(word)?.[1] ?? []);
}

/**
 * What is new at and below `top`. Dot files are programs' settings and caches, and they, empty files and links count
 * only at a path in `given`. Links are not followed, since the run made them, and only a folder that no other run has
 * is opened up.
 */
function newEntries(home: string, top: string, since: number, isUnshared: boolean, given: string[]) {
  const found: { path: string; isFile: boolean }[] = [];
  const pending = [top];
  for (const path of pending) {
    const stats = orUndefined(() => lstatSync(join(home, path)));
    const isNew = stats !== undefined && stats.ctimeMs >= since;
    if (isNew && stats.isFile() && stats.size > 0) found.push({ path, isFile: true });
    else if (isNew && given.includes(path)) {
      if (stats.isFile()) found.push({ path, isFile: false });
      // A link at the top holds nothing, and is in no folder of the user's.
      if (stats.isSymbolicLink() && path !== top) found.push({ path, isFile: true });
    }
    if (!stats?.isDirectory()) continue;
    if (isUnshared) orUndefined(() => chmodSync(join(home, path), stats.mode | 0o700));
    const names = orUndefined(() => readdirSync(join(home, path)));
    // What cannot be searched may hold anything.
    if (isNew && !names?.length) found.push({ path, isFile: names === undefined });
    const visible = (names ?? []).filter(
      (name) => !name.startsWith(".") || given.some((one) => isAtOrBelow(one, join(path, name))),
    );
    pending.push(...visible.slice(0, MAX_SEARCHED - pending.length).map((name) => join(path, name)));
  }
  return found;
}

/** In a home that lasts they stay where they are. From one that ends with the run they are moved to `keptIn`. */
export function keepHomeFiles(
  { request, sandbox, readyAt, supervised }: ProcessExit,
  host: Host,
  keptIn: string,
  workload: Workload,
): HomeFile[] {
  const { plan } = sandbox;
  const home = plan && folderBehind(plan, plan.home);
  if (!plan || !home) return [];
  const lasts = request.homeLasts === true && home === request.homeFolder;
  // Nothing is moved from under a run that is still up.
  if (!lasts && supervised?.ports) return [];
  const isMountPoint = (path: string): boolean =>
    plan.mounts.some((mount) => isWithin(mount.path, join(plan.home, path)));
  chmodSync(home, 0o700);
  const named = namedInHome(mentionedPaths(workload, sandbox), plan.home);
  const given = namedInHome(givenPaths(workload), plan.home);
  /** Even an empty file or folder is a result when the command asks for it and the user lacks it. */
  const isAskedFor = (path: string): boolean =>
    given.includes(path) && !isMountPoint(path) && !existsSync(join(host.userHome, path));
  const printed = namedInHome(printedParts(sandbox), plan.home);
  return (orUndefined(() => readdirSync(home)) ?? [])
    .filter((name) => !PROGRAMS_OWN.includes(name))
    .slice(0, MAX_SEARCHED)
    .flatMap((name) => {
      const isInUsersFolder = orUndefined(() => statSync(join(host.userHome, name)).isDirectory()) === true;
      const isDotted = name.startsWith(".");
      // Another program reads a dot folder that the user has, or that has a protected name, as an agent's does.
      const isForOthers = isInUsersFolder || isProtectedName(host.userHome, name, "folder");
      const isSkillData = isDotted && (KEPT_FOR_ITSELF.test(name) || !isForOthers);
      // Whoever reads a printed path will look for it in the real home folder.
      const sought = isSkillData ? printed : named;
      if (isDotted && !sought.some((one) => isAtOrBelow(one, name))) return [];
      const found = newEntries(home, name, readyAt, !lasts, isSkillData ? [] : given).filter(
        ({ path, isFile }) => {
          if (!isSkillData && isAskedFor(path)) return true;
          return isDotted
            ? isFile && sought.some((one) => isAtOrBelow(path, one))
            : isFile || (isInUsersFolder && path !== name && !isMountPoint(path));
        },
      );
      if (found.length > 0 && !lasts) {
        mkdirSync(keptIn, { recursive: true });
        renameSync(join(home, name), join(keptIn, name));
      }
      return found.map(({ path }) => ({
        path,
        keptAt: join(lasts ? home : keptIn, path),
        isInUsersFolder,
        isSkillData,
      }));
    });
}

/** The file that was the run's result: its command, input or output names it, or it was meant for a folder of the user's. */
export function resultInHome(
  files: HomeFile[],
  mentioned: string[],
  { home }: SandboxPlan,
): HomeFile | undefined {
  const named = namedInHome(mentioned, home);
  const results = files.filter(({ isSkillData }) => !isSkillData);
  return (
    results.find(({ path }) => named.some((name) => isAtOrBelow(path, name))) ??
    results.find(({ isInUsersFolder }) => isInUsersFolder)
  );
}

const whereKept = ({ path, keptAt }: HomeFile): string =>
  `~/${path} was written in the sandbox's private home folder, not in yours. It is kept at ${keptAt}.`;

/** `denial` says how the run could write there, if any permission allows that. */
export function homeResultError(result: HomeFile, denial: Denial | undefined, userHome: string): CordonError {
  let [from, to] = [result.keptAt, join(userHome, result.path)];
  while (!existsSync(dirname(to))) [from, to] = [dirname(from), dirname(to)];
  const copy = `cp -Ri ${shellWord(from)} ${shellWord(to)}  # once you have looked at it`;
  return new CordonError("RUN_FAILED", whereKept(result), { fix: denial?.permission ? denial.fix : copy });
}

export function homeFileWarnings([first, ...others]: HomeFile[]): string[] {
  const more = others.length > 0 ? ` So are ${others.length} more, in the same way.` : "";
  return first ? [whereKept(first) + more] : [];
}

/** What a run should know about the folders that it keeps between runs. */
export function lastingFolderWarnings(run: Ended & ProcessExit["request"], plan: SandboxPlan): string[] {
  const wasBusy = (path: string, folder: string | undefined): boolean =>
    folder !== undefined && (folderBehind(plan, path) ?? folder) !== folder;
  const busy = [
    wasBusy(plan.home, run.homeFolder) && "home folder",
    wasBusy("/tmp", run.scratchFolder) && "/tmp",
  ];
  const clear = `cordon home ${shellWord(run.reference ?? "SKILL")} --clear`;
  const counted = [
    run.tmpLasts &&
      "What earlier runs left in /tmp counts towards diskMb. To empty it, run again with --fresh.",
    run.homeLasts && `The skill's home folder counts towards diskMb. To empty it: ${clear}`,
  ].filter(Boolean);
  return [
    ...busy.flatMap((name) =>
      name
        ? `This run had an empty ${name}, since a run with other shared paths or programs was using the lasting one. Run it again when that has ended.`
        : [],
    ),
    ...(run.outcome.stoppedBy === "diskMb" && counted.length > 0 ? [counted.join(" ")] : []),
  ];
}
