import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { devNull } from "node:os";
import { text } from "node:stream/consumers";
import { CordonError, systemCodeOf } from "../errors.js";
import { megabytes, SOURCE_LIMITS } from "./limits.js";

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;

/** The user's own settings stay, for credentials, proxies and mirrors. These override what could run code. */
const SETTINGS = [
  `core.hooksPath=${devNull}`,
  "core.fsmonitor=false",
  "protocol.ext.allow=never",
  "fetch.recurseSubmodules=false",
  "gc.auto=0",
  "maintenance.auto=false",
].flatMap((setting) => ["-c", setting]);

/** Set inside a git hook, where they would turn these commands on the user's own repository. */
const REPOSITORY_VARIABLES =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|SHALLOW_FILE|(ALTERNATE_)?OBJECT_DIRECTOR(Y|IES))$/;

export function startGit(
  args: string[],
  cwd: string,
  env: NodeJS.ProcessEnv,
): ChildProcessWithoutNullStreams {
  const inherited = Object.entries(env).filter(([name]) => !REPOSITORY_VARIABLES.test(name));
  return spawn("git", [...SETTINGS, "--literal-pathspecs", "--no-replace-objects", ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), GIT_TERMINAL_PROMPT: "0", GIT_NO_LAZY_FETCH: "1", LC_ALL: "C" },
    timeout: SOURCE_LIMITS.fetchSeconds * 1000,
  });
}

export interface GitResult {
  ok: boolean;
  stdout: string;
  /** Why it failed, in git's words. */
  complaint: string;
}

export async function runGit(args: string[], cwd: string, env: NodeJS.ProcessEnv): Promise<GitResult> {
  const git = startGit(args, cwd, env);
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
  const [code, stderr] = await Promise.all([
    new Promise<number | null>((resolve, reject) => git.on("error", reject).on("close", resolve)),
    text(git.stderr),
  ]).catch((error: unknown) => {
    if (systemCodeOf(error) !== "ENOENT") throw error;
    throw new CordonError("REQUIREMENT_MISSING", "This source needs git, which is not on PATH.", {
      fix: "Install git, or add the skill from an archive.",
    });
  });
  const said = /^(?:fatal|error): (.*)/m.exec(stderr)?.[1] ?? stderr.trim();
  const ok = code === 0 && size <= MAX_OUTPUT_BYTES;
  return { ok, stdout: Buffer.concat(chunks).toString(), complaint: git.killed ? stopped : said };
}
