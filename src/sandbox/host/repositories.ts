// What a run that may use git needs besides the files in view.
import { existsSync, lstatSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { CordonError } from "../../errors.js";
import { isWithin, MAX_SECRET_FILE_BYTES } from "../../policy/index.js";
import { askGit, followPointer, type Git, objectId, withSkipBits } from "../../workspace/index.js";
import type { HostEntry } from "./concealment.js";

const real = (path: string | undefined): string | undefined =>
  path !== undefined && existsSync(path) ? realpathSync.native(path) : undefined;

/**
 * The repository of a linked worktree or a submodule, which lies outside it. A project could hold a `.git` file that
 * names any repository, so that one must name the project in turn.
 */
export function linkedRepository(project: string): string | undefined {
  const own = real(followPointer(join(project, ".git")));
  if (own === undefined || !existsSync(join(own, "HEAD"))) return undefined;
  const isWorktree = real(followPointer(join(own, "gitdir"))) === join(project, ".git");
  const config = isWorktree ? undefined : real(join(own, "config"));
  const checkout = config && /^\s*worktree\s*=\s*"?(.*?)"?\s*$/m.exec(readFileSync(config, "utf8"))?.[1];
  const isSubmodule = checkout !== undefined && real(resolve(own, checkout)) === project;
  const common = real(followPointer(join(own, "commondir")));
  // A run that can write `own` could otherwise name whichever folder is two above it.
  const isListed = common !== undefined && dirname(own) === join(common, "worktrees");
  const repository = isWorktree && isListed ? common : isSubmodule ? own : undefined;
  return repository && !isWithin(project, repository) && !isWithin(repository, project)
    ? repository
    : undefined;
}

function checkoutAround(path: string, roots: string[]): string | undefined {
  const folder = dirname(path);
  if (folder === path || !roots.some((root) => isWithin(folder, root))) return undefined;
  return existsSync(join(folder, ".git")) ? folder : checkoutAround(folder, roots);
}

function hasContent(file: string, id: string): boolean {
  try {
    const stats = lstatSync(file);
    return (
      stats.isFile() &&
      stats.size < MAX_SECRET_FILE_BYTES &&
      objectId("blob", readFileSync(file), id.length) === id
    );
  } catch {
    return false;
  }
}

/** `git add -A` would commit a masked file that git neither tracks nor ignores, so such a file is hidden whole. */
const withoutStandIn = ({ standIn: _, ...entry }: HostEntry): HostEntry => entry;

function accountInCheckout(git: Git, checkout: string, hidden: HostEntry[]): HostEntry[] {
  const nameOf = ({ path }: HostEntry): string => relative(checkout, path);
  const list = (flags: string[], entries: HostEntry[]): string | undefined =>
    askGit(git, ["ls-files", "-z", ...flags, "--", ...entries.map(nameOf)], {
      env: { GIT_WORK_TREE: checkout },
    })?.toString();
  const listed = list(["--stage", "-t"], hidden) ?? "";
  const tracked = new Map(
    [...listed.matchAll(/H \d+ (\w+) 0\t([^\0]+)\0/g)].map(([, id = "", name = ""]) => [name, id]),
  );
  const committed = hidden.filter(
    (entry) =>
      entry.secret && tracked.has(nameOf(entry)) && hasContent(entry.path, tracked.get(nameOf(entry)) ?? ""),
  );
  const skipped = [...tracked.keys()].filter((name) => !committed.map(nameOf).includes(name));

  const masked = hidden.filter(({ standIn }) => standIn);
  const addable = masked.length > 0 ? list(["--others", "--exclude-standard"], masked)?.split("\0") : [];
  const rest = hidden
    .filter((entry) => !committed.includes(entry))
    .map((entry) => (addable?.includes(nameOf(entry)) === false ? entry : withoutStandIn(entry)));
  if (skipped.length === 0) return rest;

  const path = join(git.repository, "index");
  const content = withSkipBits(git, readFileSync(path), skipped, true)?.toString("latin1");
  if (content !== undefined)
    return [...rest, { path, folder: false, standIn: { content, skipped, checkout } }];
  throw new CordonError("RUN_FAILED", `Nothing was run: git could not rewrite a copy of ${path}.`, {
    fix: `Run \`git status\` in ${checkout} to see what is wrong with it.`,
  });
}

/**
 * Git takes a tracked file that is absent for deleted. So one whose content git would give the run anyway stays in
 * view, and the run gets an index that tells git to leave each of the others as it was staged.
 */
export function accountForTracked(hidden: HostEntry[], roots: string[], program: string): HostEntry[] {
  const byCheckout = new Map<string | undefined, HostEntry[]>();
  const inGit = hidden.filter(({ path }) => path.includes(".git/"));
  for (const entry of hidden.filter((each) => !inGit.includes(each))) {
    const checkout = checkoutAround(entry.path, roots);
    byCheckout.set(checkout, [...(byCheckout.get(checkout) ?? []), entry]);
  }
  const accounted = [...byCheckout].flatMap(([checkout, entries]) => {
    const repository = checkout && real(followPointer(join(checkout, ".git")) ?? join(checkout, ".git"));
    const isInView = (path: string): boolean =>
      roots.some((root) => isWithin(path, root)) && !hidden.some((entry) => isWithin(path, entry.path));
    return checkout && repository && isInView(repository)
      ? accountInCheckout({ program, repository }, checkout, entries)
      : // No `git init` can commit a secret from an excerpt, which holds none.
        entries.map((entry) => (entry.standIn?.isExcerpt && !checkout ? entry : withoutStandIn(entry)));
  });
  return [...inGit, ...accounted];
}
