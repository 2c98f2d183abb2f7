// Keeps git in a live workspace from stumbling over hidden files. It is told to ignore those that it does not track, and
// finds in the place of each one that it does the version that is staged, which it could have read anyway.
import { existsSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isWithin, MAX_SECRET_FILE_BYTES } from "../../policy/index.js";
import { askGit, followPointer, inEmptyFolder, readLiveFile } from "../../workspace/index.js";
import type { HostEntry } from "../host/concealment.js";
import { byDepth, INSIDE, type Mount, type SandboxPlan } from "../plan.js";

export const IGNORE_FILE = join(INSIDE.git, "ignore");
const SETTINGS_FILE = "/etc/gitconfig";
/** @limit A git index that is read for hidden files */
const MAX_INDEX_BYTES = 2 ** 28;
/**
 * Each stand-in takes a descriptor while the sandbox starts.
 * @limit Hidden files whose staged version git is shown
 */
const MAX_STAGED_FILES = 500;

export function checkoutAround(path: string, root: string): string | undefined {
  for (let folder = dirname(path); isWithin(folder, root); folder = dirname(folder))
    if (existsSync(join(folder, ".git"))) return folder;
  return undefined;
}

/**
 * What `git cat-file` says of these objects. The index must be a plain file in one of `roots`, so that a run cannot have
 * another repository's files read for it.
 */
function lookUp(
  program: string,
  roots: string[],
  checkout: string,
  how: string,
  names: string[],
): string | undefined {
  const repository = followPointer(join(checkout, ".git")) ?? join(checkout, ".git");
  const root = roots.find((one) => isWithin(repository, one));
  const index = root && readLiveFile(root, relative(root, join(repository, "index")), MAX_INDEX_BYTES);
  if (!index) return undefined;
  return inEmptyFolder((folder) => {
    const env = { GIT_INDEX_FILE: join(folder, "index") };
    writeFileSync(env.GIT_INDEX_FILE, index.bytes);
    const input = names.map((name) => `${name}\n`).join("");
    return askGit({ program, repository }, ["cat-file", how], { env, input });
  })?.toString("latin1");
}

/** By absolute path, the staged content of those of a checkout's files that git tracks. */
function readStaged(
  program: string,
  roots: string[],
  checkout: string,
  paths: string[],
): Map<string, string> {
  const staged = new Map<string, string>();
  const asked = paths.filter((path) => !path.includes("\n"));
  const names = asked.map((path) => `:0:${relative(checkout, path)}`);
  const output = lookUp(program, roots, checkout, "--batch", names);
  if (output === undefined) return staged;
  let at = 0;
  for (const path of asked) {
    const start = output.indexOf("\n", at) + 1;
    const [, type, size] = /^\w+ (\w+) (\d+)\n$/.exec(output.slice(at, start)) ?? [];
    at = size === undefined ? start : start + Number(size) + 1;
    if (type === "blob" && Number(size) <= MAX_SECRET_FILE_BYTES)
      staged.set(path, output.slice(start, at - 1));
  }
  return staged;
}

export class GitView {
  /** The hidden files that had a staged version at the start. */
  readonly staged = new Map<string, string>();
  #ignored = "";

  constructor(
    private readonly program: string,
    private readonly roots: string[],
    hidden: HostEntry[],
  ) {
    for (const { standIn } of hidden) {
      const { checkout, skipped = [] } = standIn ?? {};
      const paths = skipped.slice(0, MAX_STAGED_FILES).map((name) => resolve(checkout ?? "", name));
      for (const [path, content] of checkout ? readStaged(program, roots, checkout, paths) : [])
        if (this.#rootOf(path)) this.staged.set(path, content);
    }
  }

  /** What git has staged for a file now, if it tracks it. */
  stagedVersionOf(path: string): string | undefined {
    const checkout = checkoutAround(path, this.#rootOf(path) ?? path);
    return checkout && readStaged(this.program, this.roots, checkout, [path]).get(path);
  }

  /** Those of these objects that a checkout is known to lack. Each is an id, or `:0:PATH` for a staged file. */
  lacking(checkout: string, names: string[]): Set<string> {
    const asked = names.filter((name) => !name.includes("\n"));
    const lines = lookUp(this.program, this.roots, checkout, "--batch-check", asked)?.split("\n");
    return new Set(asked.filter((_, index) => lines?.[index]?.endsWith(" missing")));
  }

  /** Gives the new content of `IGNORE_FILE`. */
  ignore(path: string): string {
    const root = this.#rootOf(path);
    if (root === undefined || /\n|\.git(\/|$)/.test(path)) return this.#ignored;
    const line = `\n/${relative(checkoutAround(path, root) ?? root, path).replace(/[\\*?[ ]/g, "\\$&")}\n`;
    if (!this.#ignored.includes(line)) this.#ignored += line;
    return this.#ignored;
  }

  addTo(plan: SandboxPlan): SandboxPlan {
    const contentOf = (path: string): string =>
      plan.mounts
        .flatMap((mount) => (mount.kind === "file" && mount.path === path ? mount.content : []))
        .join("");
    this.#ignored = contentOf(IGNORE_FILE);
    for (const { kind, path } of plan.mounts) if (kind === "hide") this.ignore(path);
    const added: Mount[] = [
      { kind: "file", path: IGNORE_FILE, content: this.#ignored },
      {
        kind: "file",
        path: SETTINGS_FILE,
        content: `[core]\n\texcludesFile = ${IGNORE_FILE}\n${contentOf(SETTINGS_FILE)}`,
      },
      ...[...this.staged].map(
        ([path, content]): Mount => ({ kind: "hide", path, folder: false, standIn: { content } }),
      ),
    ];
    const replaced = new Set(added.map(({ path }) => path));
    return {
      ...plan,
      mounts: byDepth([...plan.mounts.filter(({ path }) => !replaced.has(path)), ...added]),
      env: { ...plan.env, GIT_CONFIG_SYSTEM: SETTINGS_FILE, GIT_CONFIG_NOSYSTEM: "0" },
    };
  }

  #rootOf(path: string): string | undefined {
    return this.roots.find((root) => isWithin(path, root));
  }
}
