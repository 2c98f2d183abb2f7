// Which paths in /tmp a command is handed, and which of those that it wrote there are its results.
import { lstatSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { CordonError, orUndefined } from "../errors.js";
import { isWithin, writesHost } from "../policy/index.js";
import { folderBehind } from "../sandbox/index.js";
import type { Authorization } from "./authorization.js";
import type { ProcessExit, TmpOutput } from "./events.js";
import { partsOf, printedParts } from "./stray-output.js";

/** @limit Paths in `/tmp` that a command names */
const MAX_PATHS = 1_000;
const MAX_WARNINGS = 5;
const MAX_SEARCHED = 10_000;
/** What may stand before a path in a word: a short option, curl's `@`, or the start of a URL. */
const BEFORE_A_PATH = /^(-\w|@|file:\/\/)(?=\/tmp\/)/;
/** Where a pattern or a variable starts, as in `/tmp/page-%d.png`. */
const PATTERN = /[*?$%{[].*/s;

type Facts = Pick<Authorization, "workload" | "host" | "permissions">;

/** Only a command that the caller wrote can ask for the user's files. A build's or an MCP server's is the skill's own. */
export const mayHandOver = ({ workload }: Facts): boolean =>
  workload.kind === "command" && !workload.trial && !workload.asks;

/** The path from /tmp, by that name or by its real one. */
function fromTmp(path: string): string | undefined {
  const root = ["/tmp", realpathSync.native("/tmp")].find((folder) => isWithin(path, folder));
  return root && relative(root, path);
}

const inside = (path: string, folder: string): boolean => isWithin(join("/", path), join("/", folder));

const sharedInTmp = ({ workload: { skill }, host, permissions }: Facts): string[] =>
  [
    host.project,
    ...(skill ? [skill.root, skill.path] : []),
    ...permissions.read,
    ...permissions.write,
  ].flatMap((path) => fromTmp(path) ?? []);

/** The paths from /tmp among `parts` that the sandbox's own /tmp answers for. /tmp itself is the empty one. */
function inPrivateTmp(parts: string[], facts: Facts): string[] {
  const paths = parts.flatMap(
    (part) => fromTmp(resolve(facts.host.cwd, part.replace(BEFORE_A_PATH, ""))) ?? [],
  );
  const shared = paths.length > 0 ? sharedInTmp(facts) : [];
  return [...new Set(paths)].filter((path) => !shared.some((folder) => inside(path, folder)));
}

export const namedInTmp = (facts: Facts): string[] =>
  facts.workload.tool ? [] : inPrivateTmp(partsOf(facts.workload.command), facts);

/** A folder that holds the project, the user's home or Cordon's own is never handed over, nor are the last two's neighbours. */
export function handoverTester(facts: Facts): (path: string) => boolean {
  const { userHome, cordonHome } = facts.host;
  const closed = [userHome, cordonHome].flatMap(
    (path) => fromTmp(orUndefined(() => realpathSync.native(path)) ?? path)?.split("/")[0] || [],
  );
  const shared = sharedInTmp(facts);
  return (path) =>
    path !== "" && !closed.some((top) => inside(path, top)) && !shared.some((folder) => inside(folder, path));
}

export function pathsToHandOver(facts: Facts, named: string[]): string[] {
  if (named.length > MAX_PATHS) {
    throw new CordonError(
      "LIMIT_EXCEEDED",
      `Nothing was run: the command names over ${MAX_PATHS} paths in /tmp.`,
      {
        fix: "Put them in a folder, and share that with --read or --write.",
      },
    );
  }
  return named.length > 0 ? named.filter(handoverTester(facts)) : [];
}

/** Whether `top` is, or holds, a file that has changed. The run made what is there, so no link is followed. */
function holdsNewFile(top: string, since: number): boolean {
  const pending = [top];
  try {
    if (realpathSync.native(top) !== top) return false;
    for (const path of pending) {
      const stats = lstatSync(path);
      if (stats.isFile() && stats.size > 0 && stats.ctimeMs >= since) return true;
      const names = stats.isDirectory() ? readdirSync(path) : [];
      pending.push(...names.slice(0, MAX_SEARCHED - pending.length).map((name) => join(path, name)));
    }
  } catch {
    // The run did not write there, or left nothing that can be read.
  }
  return false;
}

/** Finds the results in a run's /tmp that its command did not name in full. */
export function outputInTmp(facts: Facts, { request, sandbox, readyAt }: ProcessExit): TmpOutput {
  const folder = sandbox.plan && folderBehind(sandbox.plan, "/tmp");
  const { handedOver } = request;
  if (!folder || !handedOver) return { more: [], warnings: [] };
  const own = realpathSync.native(folder);
  const since = Math.max(readyAt, sandbox.inputsReadyAt ?? 0);
  const written = (paths: string[]): string[] =>
    [...new Set(paths)].filter(
      (path) =>
        path !== "" && !handedOver.some((name) => inside(path, name)) && holdsNewFile(join(own, path), since),
    );
  const startingWith = (parent: string, start: string): string[] =>
    (orUndefined(() => readdirSync(join(own, parent))) ?? [])
      .filter((name) => name.startsWith(start) && !name.startsWith("."))
      .slice(0, MAX_SEARCHED)
      .map((name) => join(parent, name));

  const named = namedInTmp(facts);
  // Many programs take the start of their outputs' names, as in `pdftoppm in.pdf /tmp/page`.
  const starts = named.map((path) => path.replace(PATTERN, ""));
  const asked = written([
    ...named,
    ...starts.flatMap((start) =>
      start === ""
        ? []
        : start.endsWith("/")
          ? startingWith(start, "")
          : startingWith(dirname(start), basename(start)),
    ),
  ]);
  const said = printedParts(sandbox).flatMap((part) =>
    part.startsWith("/tmp/") ? part.replace(/[.:]$/, "") : [],
  );
  const printed = written(inPrivateTmp(said, facts));
  // Programs keep folders of their own in /tmp, such as Node's compile cache, so a folder must have been mentioned.
  const isResult = (name: string): boolean =>
    orUndefined(() => lstatSync(join(own, name)).isFile()) === true ||
    [...request.command, ...printedParts(sandbox)].some((word) => word.includes(name));
  const anywhere = starts.includes("") ? written(startingWith(".", "").filter(isResult)) : [];

  // The skill chose these other names, so it must be one that may write the user's files.
  const chosen = writesHost(facts.permissions) ? [...printed, ...anywhere] : [];
  const more = [...new Set([...asked, ...chosen])].filter(handoverTester(facts));
  const isLeft = (path: string): boolean => !more.some((name) => inside(path, name));
  const whereKept = (path: string): string =>
    `/tmp/${path} was written in the sandbox's private /tmp, not in yours. It is kept at ${join(own, path)}.`;
  const result = [...asked, ...printed].find(isLeft);
  const fix = "Copy it from there, or give the command an output path of its own, in /tmp or in the project.";
  return {
    more,
    error: result === undefined ? undefined : new CordonError("RUN_FAILED", whereKept(result), { fix }),
    warnings: anywhere
      .filter((path) => isLeft(path) && path !== result)
      .slice(0, MAX_WARNINGS)
      .map(whereKept),
  };
}
