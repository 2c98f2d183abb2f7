// Runs git on a bare repository of Cordon's own, within the limits on a source and with none of the source's code run.
import { spawn } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { CordonError, orUndefined, systemCodeOf } from "../errors.js";
import { megabytes, SOURCE_LIMITS } from "./tree-writer.js";

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;
const SIZE_CHECK_MS = 100;

/** The user's own settings stay, for credentials, proxies and mirrors. These override what could run code. */
const SETTINGS = [
  `core.hooksPath=${devNull}`,
  "core.fsmonitor=false",
  "protocol.ext.allow=never",
  "fetch.recurseSubmodules=false",
  // Objects then stay in packs, whose size can be watched.
  "fetch.unpackLimit=1",
  "gc.auto=0",
  "maintenance.auto=false",
].flatMap((setting) => ["-c", setting]);

/** Set inside a git hook, where they would turn these commands on the user's own repository. */
const REPOSITORY_VARIABLES =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|SHALLOW_FILE|(ALTERNATE_)?OBJECT_DIRECTOR(Y|IES))$/;

/** A bare repository of Cordon's own. Nothing is ever checked out, so no hook, filter or submodule runs. */
export interface Repository {
  url: string;
  folder: string;
  env: NodeJS.ProcessEnv;
  /** More options for git, which say how this remote is reached. */
  settings: string[];
  /** The remote's HEAD, branches and tags, with the commit of each. */
  refs: Map<string, string>;
}

export async function git(repository: Repository, args: string[]): Promise<string> {
  const { url } = repository;
  const { ok, stdout, complaint } = await runGit(repository, args);
  if (ok) return stdout;
  throw new CordonError("SOURCE_UNAVAILABLE", `Could not read ${url}: ${complaint}`, {
    fix: `Check the address and your access with \`git ls-remote ${url}\`.`,
  });
}

export function startGit({ folder, env, settings }: Repository, args: string[]) {
  const inherited = Object.entries(env).filter(([name]) => !REPOSITORY_VARIABLES.test(name));
  return spawn(
    "git",
    [...SETTINGS, ...settings, "--literal-pathspecs", "--no-replace-objects", "--git-dir=.", ...args],
    {
      cwd: folder,
      env: {
        ...Object.fromEntries(inherited),
        GIT_TERMINAL_PROMPT: "0",
        GIT_NO_LAZY_FETCH: "1",
        LC_ALL: "C",
      },
      timeout: SOURCE_LIMITS.fetchSeconds * 1000,
    },
  );
}

/** `complaint` is why it failed, in git's words. */
export async function runGit(repository: Repository, args: string[]) {
  const git = startGit(repository, args);
  git.stdin.end();
  let stopped = `no answer in ${SOURCE_LIMITS.fetchSeconds} seconds`;
  const chunks: Buffer[] = [];
  let size = 0;
  git.stdout.on("data", (chunk: Buffer) => {
    size += chunk.length;
    if (size <= MAX_OUTPUT_BYTES) chunks.push(chunk);
    else {
      stopped = `its listing is over ${megabytes(MAX_OUTPUT_BYTES)}`;
      git.kill();
    }
  });
  let isTooLarge = false;
  const sizeCheck = setInterval(() => {
    isTooLarge ||= objectBytes(repository) > SOURCE_LIMITS.downloadBytes;
    if (isTooLarge) git.kill();
  }, SIZE_CHECK_MS);
  const [code, stderr] = await Promise.all([
    new Promise<number | null>((resolve, reject) => git.on("error", reject).on("close", resolve)),
    text(git.stderr),
  ])
    .finally(() => clearInterval(sizeCheck))
    .catch((error: unknown) => {
      if (systemCodeOf(error) !== "ENOENT") throw error;
      throw new CordonError("REQUIREMENT_MISSING", "This source needs git, which is not on PATH.", {
        fix: "Install git, or add the skill from an archive.",
      });
    });
  if (isTooLarge || objectBytes(repository) > SOURCE_LIMITS.downloadBytes) {
    const message = `${repository.url} is over ${megabytes(SOURCE_LIMITS.downloadBytes)}, the most that Cordon fetches.`;
    throw new CordonError("LIMIT_EXCEEDED", message, {
      fix: "Clone it yourself, and add the skill's folder.",
    });
  }
  const said = /^(?:fatal|error): (.*)/m.exec(stderr)?.[1] ?? stderr.trim();
  const ok = code === 0 && size <= MAX_OUTPUT_BYTES;
  return { ok, stdout: Buffer.concat(chunks).toString(), complaint: git.killed ? stopped : said };
}

function objectBytes({ folder }: Repository): number {
  const packs = join(folder, "objects/pack");
  const sizeOf = (name: string) => statSync(join(packs, name), { throwIfNoEntry: false })?.size ?? 0;
  return (orUndefined(() => readdirSync(packs)) ?? []).reduce((sum, name) => sum + sizeOf(name), 0);
}
