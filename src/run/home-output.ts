// Keeps the files that a run leaves in its private home folder, which ends with the run.
import { chmodSync, lstatSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { CordonError } from "../errors.js";
import { INSIDE, type SandboxRequest } from "../sandbox/index.js";

const MAX_SEARCHED = 10_000;

export interface HomeFile {
  /** Relative to the home folder. */
  path: string;
  keptAt: string;
}

/** Dot files are programs' settings and caches. Links are not followed, since the run made them. */
function visibleFiles(home: string, top: string): string[] {
  const files: string[] = [];
  const pending = [top];
  try {
    for (const path of pending) {
      const stats = lstatSync(join(home, path), { throwIfNoEntry: false });
      if (stats?.isFile() && stats.size > 0) files.push(path);
      if (!stats?.isDirectory()) continue;
      chmodSync(join(home, path), stats.mode | 0o700);
      const names = readdirSync(join(home, path)).filter((name) => !name.startsWith("."));
      pending.push(...names.slice(0, MAX_SEARCHED - pending.length).map((name) => join(path, name)));
    }
  } catch {
    // What is too deep to search is kept whole.
    return [top];
  }
  return files;
}

/** Moves each entry of the home folder that is or holds a visible file to the run's output folder. */
export function keepHomeFiles({ homeFolder, outputFolder }: SandboxRequest): HomeFile[] {
  if (homeFolder === undefined || outputFolder === undefined) return [];
  const kept = `${outputFolder}-home`;
  chmodSync(homeFolder, 0o700);
  return readdirSync(homeFolder)
    .filter((name) => !name.startsWith("."))
    .slice(0, MAX_SEARCHED)
    .flatMap((name) => {
      const files = visibleFiles(homeFolder, name);
      if (files.length === 0) return [];
      mkdirSync(kept, { recursive: true });
      renameSync(join(homeFolder, name), join(kept, name));
      return files.map((path) => ({ path, keptAt: join(kept, path) }));
    });
}

const HOME_PREFIX = new RegExp(`^(?:~|\\$HOME|\\$\\{HOME\\}|.*${INSIDE.home})/(.+?)[/.:]?$`);

const whereKept = ({ path, keptAt }: HomeFile): string =>
  `~/${path} was written in the sandbox's private home folder, not in yours. It is kept at ${keptAt}.`;

/** A file that the command or its output names was the run's result, so the run has failed. Others get a warning. */
export function reportHomeFiles(
  files: HomeFile[],
  mentioned: string[],
): { error?: CordonError; warnings: string[] } {
  const named = mentioned.flatMap((word) => HOME_PREFIX.exec(word)?.[1] ?? []);
  const result = files.find(({ path }) => named.some((name) => `${path}/`.startsWith(`${name}/`)));
  const fix = "Copy it from there, or run the command again with an output path in the project.";
  const [first] = files;
  const others = files.length > 1 ? ` So are ${files.length - 1} more, in the same way.` : "";
  return {
    error: result && new CordonError("RUN_FAILED", whereKept(result), { fix }),
    warnings: first ? [whereKept(first) + others] : [],
  };
}
