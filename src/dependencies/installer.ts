// What pip and npm share: finding and running the user's own programs, in folders of Cordon's.
import { execFile } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
} from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { homeFolders, isProgram } from "../config/index.js";
import { CordonError } from "../errors.js";
import { type Ecosystem, isWithin, onWindows } from "../policy/index.js";
import { namesPackage } from "./requirement.js";

/** @limit One pip or npm command */
const INSTALLER_TIMEOUT_MS = 20 * 60_000;
/** @limit Its output */
const MAX_INSTALLER_OUTPUT_BYTES = 64 * 1024 * 1024;
const ABANDONED_AFTER_MS = 24 * 3_600_000;
const STAGING_PREFIX = ".staging-";

/** The folders of installed packages: one for Python's import path, and a `node_modules`. */
export interface Environment {
  python?: string;
  node?: string;
}

/** A file or folder of the host's, `source`, that a sandbox reads at `path`. */
export interface SharedFile {
  path: string;
  source: string;
}

/** A command that runs a package's own code. */
export interface BuildJob {
  /** The packages being built. */
  label: string;
  command: string[];
  /** The current folder, and the only one that the command may write. */
  folder: string;
  /** Build tools to put on the import path. */
  tools?: Environment;
  files?: SharedFile[];
}

/** One pip command, for a sandbox. */
export interface PipJob {
  /** The arguments of `guest/run_pip.py`. Paths in them are relative to `folder`. */
  args: string[];
  /** The only folder that pip may write. */
  folder: string;
  /** Absent if the Python that sandboxes use is the project's. The one on the `PATH` of `userEnv` then runs pip. */
  python?: string;
  /** pip's variables, and the host's files that they name. */
  env: Record<string, string>;
  files: SharedFile[];
  /** The indexes and other addresses in the user's settings. */
  urls: URL[];
  /** The user's variables, for their proxy and certificate authorities. pip does not get them. */
  userEnv: NodeJS.ProcessEnv;
  /** Shorter than the usual limit. */
  timeoutSeconds?: number;
}

export interface PipResult {
  ok: boolean;
  stderr: string;
  /** The first host that pip could not reach, and why. */
  unreached?: string;
}

export interface InstallHost {
  /** Where environments are cached. */
  folder: string;
  /** The user's variables, for their own index, proxy and certificate settings. */
  env: NodeJS.ProcessEnv;
  /** The current project. It may be a clone, so no program or setting of it is used. */
  project: string;
  /** The Python that sandboxes use, which the packages must fit. */
  python?: () => Promise<string | undefined>;
  /** Without this, Python packages can be found but not resolved or installed. */
  runPip?: (job: PipJob) => Promise<PipResult>;
  /** The packages whose build or install scripts the user has approved, and what runs those in the sandbox. */
  builds?: { allowed: readonly string[]; run: (job: BuildJob) => Promise<void> };
}

/** Run from the home folder or above it, "the project" would cover every program that the user installed. */
export const isProjects = (path: string, { env, project }: InstallHost): boolean =>
  isWithin(path, project) && !isWithin(homeFolders(env).userHome, project);

function searchPath(host: InstallHost): string[] {
  return pathVariable(host.env)
    .split(delimiter)
    .filter(
      (entry) =>
        isAbsolute(entry) && !/[/\\]node_modules[/\\]\.bin[/\\]?$/.test(entry) && !isProjects(entry, host),
    );
}

export const programsOnPath = (host: InstallHost, ...names: string[]): string[] =>
  searchPath(host)
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .filter(isProgram);

export function installerVariables(host: InstallHost): NodeJS.ProcessEnv {
  // `npx` and `npm run` export the settings of the project's .npmrc as lower-case variables.
  const launchedIn = host.env.npm_config_local_prefix;
  const inherited = launchedIn && launchedIn !== host.env.HOME && existsSync(join(launchedIn, ".npmrc"));
  const kept = Object.entries(host.env).filter(
    // pyenv would take its version from the project's .python-version, which may name a folder.
    ([name]) => name !== "PYENV_DIR" && !(inherited && name.startsWith("npm_config_")),
  );
  return { ...Object.fromEntries(kept), PATH: searchPath(host).join(delimiter) };
}

/** Runs keep their homes in Cordon's folder and can hand files over to /tmp, so a program there may be one of theirs. */
export const mayBeRunsOwn = (path: string, { folder, env }: InstallHost): boolean =>
  isWithin(path, dirname(folder)) ||
  (/^(\/private)?\/tmp\//.test(path) && !isWithin(path, homeFolders(env).userHome));

/** A virtual environment inside the project runs the project's code as it starts, so its base stands in for it. */
export async function sandboxPython(host: InstallHost): Promise<string | undefined> {
  const program = await host.python?.();
  if (program === undefined) return undefined;
  // An agent can change the project's link at any moment, so it is followed only once.
  const real = realpathSync(program);
  if (isProjects(real, host)) return undefined;
  if (!isProjects(program, host)) return program;
  return mayBeRunsOwn(real, host) ? undefined : real;
}

/** Runs the user's own `python3`, `npm` or `keyring` on the host, in a folder of Cordon's. */
export async function runInstaller(
  host: InstallHost,
  job: { program: string; args: string[]; cwd: string; env?: NodeJS.ProcessEnv },
): Promise<{ ok: boolean; stdout: string; stderr: string }> {
  const python = job.program === "python3" && (await sandboxPython(host));
  const [program, ...leading] = python ? [python] : (findProgram(job.program, searchPath(host)) ?? []);
  if (!program) {
    throw new CordonError(
      "REQUIREMENT_MISSING",
      `This skill's packages need ${job.program}, which is not on PATH.`,
      {
        fix: `Install ${job.program} outside this project, and add it to PATH.`,
      },
    );
  }
  const options = {
    cwd: job.cwd,
    env: { ...installerVariables(host), PWD: job.cwd, ...job.env },
    timeout: INSTALLER_TIMEOUT_MS,
    maxBuffer: MAX_INSTALLER_OUTPUT_BYTES,
  };
  return new Promise((resolve) => {
    execFile(program, [...leading, ...job.args], options, (error, stdout, stderr) => {
      resolve({
        ok: !error,
        stdout,
        stderr: error?.killed ? `${job.program} ran past its time or output limit` : stderr,
      });
    }).stdin?.end();
  });
}

/** The installer could not provide a set of packages. `culprit` is the package that it blamed. */
export function installError(
  message: string,
  fix: string,
  failure: { culprit?: string; unreachable?: boolean } = {},
): CordonError {
  const withoutPasswords = message.replace(/\/\/[^/\s@]+@/g, "//").slice(0, 1500);
  return new CordonError("PACKAGE_UNAVAILABLE", withoutPasswords, {
    fix,
    details: { unreachable: false, ...failure },
  });
}

export const mayBuild = ({ builds }: InstallHost, ecosystem: Ecosystem, name: string): boolean =>
  namesPackage(builds?.allowed ?? [], ecosystem, name);

/** A lock can say that a package is built, and only the user can let it be. */
export function requireBuilder(
  host: InstallHost,
  ecosystem: Ecosystem,
  names: string[],
): (job: BuildJob) => Promise<void> {
  if (host.builds && names.every((name) => mayBuild(host, ecosystem, name))) return host.builds.run;
  const label = names.join(",");
  throw new CordonError(
    "PACKAGE_NOT_ALLOWED",
    `Installing ${label} runs its own build code, which needs your approval.`,
    {
      fix: `To let it run in the sandbox, repeat the command with --allow-build=${label}`,
    },
  );
}

export const readJsonAt = (...path: string[]): unknown => JSON.parse(readFileSync(join(...path), "utf8"));

const WINDOWS_FILES: Record<string, string[]> = { python3: ["python3.exe", "python.exe"], npm: ["npm.cmd"] };

/** The words that start a program from one of `folders`. */
function findProgram(name: string, folders: string[]): string[] | undefined {
  const files = (onWindows() && WINDOWS_FILES[name]) || [name];
  const program = folders.flatMap((folder) => files.map((file) => join(folder, file))).find(isProgram);
  if (!program?.endsWith(".cmd")) return program ? [program] : undefined;
  // Only cmd.exe runs a batch file, and it would read the arguments as shell syntax. So Node runs what that file would.
  const script = join(dirname(program), "node_modules", "npm", "bin", "npm-cli.js");
  return existsSync(script) ? [process.execPath, script] : undefined;
}

/** Windows spells it `Path`, and a copy of the variables no longer ignores case. */
const pathVariable = (env: NodeJS.ProcessEnv): string => env.PATH ?? (onWindows() ? env.Path : "") ?? "";

/** Lends a new folder beside the environments, so that a rename can publish what is made in it. */
export async function withStaging<T>(host: InstallHost, work: (folder: string) => Promise<T>): Promise<T> {
  mkdirSync(host.folder, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(host.folder).filter((entry) => entry.startsWith(STAGING_PREFIX))) {
    const path = join(host.folder, name);
    const age = Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
    if (age > ABANDONED_AFTER_MS) rmSync(path, { recursive: true, force: true });
  }
  const folder = mkdtempSync(join(host.folder, STAGING_PREFIX));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
