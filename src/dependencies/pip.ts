import { createHash } from "node:crypto";
import { createReadStream, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import * as z from "zod";
import { CordonError } from "../errors.js";
import { normalisePackageName } from "../policy/index.js";
import { findPip, INSIDE_PIP, pipFiles } from "./find-pip.js";
import {
  type InstallHost,
  installError,
  type PipResult,
  readJsonAt,
  runInstaller,
  sandboxPython,
} from "./installer.js";
import type { LockedPython } from "./locked.js";
import { type PipSettings, readPipSettings } from "./pip-settings.js";
import { pythonVersion } from "./python-abi.js";
import type { Download } from "./sizes.js";

/** Stands for the latest release of a version of Python. */
const LATE_PATCH = 99;

/** The arguments that ask for `specs` as wheels, from the index or among those `built` in the sandbox. */
const asWheels = (specs: string[], built: string) => [
  "--find-links",
  built,
  "--only-binary",
  ":all:",
  "--",
  ...specs,
];

const reportSchema = z.object({
  install: z.array(
    z.object({
      metadata: z.object({ name: z.string(), version: z.string() }),
      download_info: z.object({ url: z.string(), archive_info: z.object({ hash: z.string().optional() }) }),
    }),
  ),
});

export async function fileHash(path: string): Promise<string> {
  const hash = createHash("sha256");
  await pipeline(createReadStream(path), hash);
  return `sha256:${hash.digest("hex")}`;
}

export function wheelRelease(file: string): { name: string; version: string } {
  const [name = "", version = ""] = file.split("-");
  return { name: normalisePackageName("python", name), version };
}

function pipError({ stderr, unreached }: Omit<PipResult, "ok">): CordonError {
  const lines = stderr.trim().split("\n");
  const errors = lines.filter(
    (line) => line.startsWith("ERROR: ") && !/\(from versions:|Ignored the following/.test(line),
  );
  const said = (errors.length > 0 ? errors : lines.slice(-1)).join(" ").replaceAll("ERROR: ", "");
  if (unreached || /Retrying \(Retry\(total=0|Max retries exceeded/.test(stderr)) {
    const message = `pip could not reach the package index${unreached ? ` (${unreached})` : ""}.`;
    return installError(message, "Check the network and `pip config list`, then try again.", {
      unreachable: true,
    });
  }
  const missing = /No matching distribution found for ([\w.-]+)/.exec(stderr)?.[1];
  const culprit = missing && normalisePackageName("python", missing);
  const fix = culprit
    ? `Check the name and version. If it is published without a wheel, --allow-build=${culprit} builds it in the sandbox.`
    : "Correct the skill's requirements, or check `pip config list`.";
  return installError(`pip: ${said}`, fix, { culprit });
}

/** Finding pip starts Python, and a keyring may ask the user, so each install does these once. */
const prepared = new WeakMap<object, Promise<PipSettings>>();

async function prepare(host: InstallHost): Promise<PipSettings> {
  const pip = pipFiles(await findPip(host));
  const settings = await readPipSettings(host);
  return { ...settings, files: [...settings.files, pip] };
}

/** `guest/run_pip.py` describes `mode` and `pythons`. */
export interface PipOptions {
  mode?: "portable" | "source";
  pythons?: string[];
  timeoutSeconds?: number;
}

/** Runs pip in a sandbox where it can write only `folder`. Paths in `args` are relative to that. */
export async function runPip(
  host: InstallHost,
  folder: string,
  args: string[],
  { mode, pythons = [], timeoutSeconds }: PipOptions = {},
): Promise<void> {
  if (!host.runPip) throw new Error("pip was given no sandbox");
  const settings = prepared.get(host) ?? prepare(host);
  prepared.set(host, settings);
  settings.catch(() => prepared.delete(host));
  const quiet = ["--no-input", "--no-color", "--no-cache-dir", "--disable-pip-version-check"];
  const words = [INSIDE_PIP, mode ?? "plain", pythons.join(","), ...quiet, ...args];
  const job = { ...(await settings), args: words, folder, timeoutSeconds, python: await sandboxPython(host) };
  const result = await host.runPip(job).catch((error: unknown) => {
    if (!(error instanceof CordonError && error.code === "SANDBOX_UNAVAILABLE")) throw error;
    const fix = `${error.fix} To do without the packages, use --skip-packages.`;
    throw installError(`pip runs only in the sandbox. ${error.message}`, fix, { unreachable: true });
  });
  if (!result.ok) throw pipError(result);
}

/** The index was reached, and has no set of wheels that meets the requirements. */
export const isUnsatisfiable = (error: unknown): error is CordonError =>
  error instanceof CordonError && error.details?.unreachable === false;

export interface Resolution {
  locked: LockedPython;
  downloads: Download[];
  /** Those of `pythons` that cannot install this set. */
  unfit: string[];
}

/** `built` is a folder of wheels that were made in the sandbox. `otherPython` is resolved for in place of this one. */
export async function resolveWheels(
  host: InstallHost,
  staging: string,
  specs: string[],
  built: string,
  { otherPython, ...options }: PipOptions & { otherPython?: string },
): Promise<Resolution> {
  const dryRun = ["--dry-run", "--ignore-installed", "--report", "report.json"];
  const target = otherPython
    ? ["--python-version", `${otherPython}.${LATE_PATCH}`, "--target", "unused"]
    : [];
  await runPip(
    host,
    staging,
    ["install", ...dryRun, ...target, ...asWheels(specs, relative(staging, built))],
    options,
  );
  const listed = Object.entries(z.record(z.string(), z.string()).parse(readJsonAt(staging, "hashes.json")));
  const { install } = reportSchema.parse(readJsonAt(staging, "report.json"));
  const entries = install.map(({ metadata, download_info: { url, archive_info } }) => {
    const chosen = wheelRelease(decodeURIComponent(basename(new URL(url).pathname)));
    const siblings = listed.filter(([file]) => {
      const { name, version } = wheelRelease(file);
      return file.endsWith(".whl") && name === chosen.name && version === chosen.version;
    });
    const reported = /^sha256=(.*)/.exec(archive_info.hash ?? "")?.slice(1) ?? [];
    const hashes = [...new Set([...reported, ...siblings.map(([, hash]) => hash)])].sort();
    return [
      chosen.name,
      { version: metadata.version, hashes: hashes.map((hash) => `sha256:${hash}`) },
    ] as const;
  });
  const sizes = z.record(z.string(), z.number().nullable()).parse(readJsonAt(staging, "sizes.json"));
  const downloads = install.map(({ metadata, download_info: { url } }) => ({
    name: normalisePackageName("python", metadata.name),
    bytes: sizes[decodeURIComponent(basename(new URL(url).pathname))] ?? undefined,
  }));
  const unfit = z.array(z.string()).parse(readJsonAt(staging, "unfit.json"));
  return {
    locked: { requested: [...specs].sort(), packages: Object.fromEntries(entries) },
    downloads,
    unfit,
  };
}

export function notLocked(file: string, known: boolean): CordonError {
  const reason = known
    ? "does not match any hash in the lock"
    : "is needed by this Python, and is not in the lock";
  return new CordonError("INTEGRITY_FAILED", `${file} ${reason}. Nothing was installed.`, {
    fix: "If you trust the index, `cordon update` resolves the skill's packages again.",
  });
}

/** Fetches what this Python needs of the locked set, checks every file, and only then unpacks them. */
export async function installWheels(
  host: InstallHost,
  staging: string,
  locked: LockedPython,
  built: string,
): Promise<string> {
  const pins = Object.entries(locked.packages).map(([name, { version }]) => `${name}==${version}\n`);
  writeFileSync(join(staging, "pins.txt"), pins.join(""));
  const [wheels, target] = [join(staging, "wheels"), join(staging, "site-packages")];
  for (const folder of [wheels, target]) mkdirSync(folder);
  const download = ["download", "--dest", basename(wheels), "--constraint", "pins.txt"];
  await runPip(host, staging, [...download, ...asWheels(locked.requested, relative(staging, built))]).catch(
    async (error: unknown) => {
      if (!isUnsatisfiable(error)) throw error;
      throw installError(
        `The locked packages cannot be installed for Python ${await pythonVersion(host)} on this machine. ${error.message}`,
        "`cordon update` resolves them again, for this Python and the others.",
      );
    },
  );

  const files = readdirSync(wheels);
  const builtHere = await Promise.all(readdirSync(built).map((file) => fileHash(join(built, file))));
  for (const file of files) {
    const entry = new Map(Object.entries(locked.packages)).get(wheelRelease(file).name);
    const accepted = entry?.build ? builtHere : (entry?.hashes ?? []);
    if (!accepted.includes(await fileHash(join(wheels, file)))) throw notLocked(file, entry !== undefined);
  }
  const paths = files.map((file) => join(basename(wheels), file));
  if (paths.length === 0) return target;
  const unpackOnly = ["--no-index", "--no-deps", "--no-compile"];
  await runPip(host, staging, ["install", ...unpackOnly, "--target", basename(target), ...paths]);
  // The folder will be read-only, so bytecode is made now. Unlike pip, this uses every core and skips test
  // suites, which are half of some packages. It only parses, and a file that does not parse does no harm.
  const compile = ["-I", "-S", "-m", "compileall", "-qq", "-j0", "-x", "/tests/", basename(target)];
  await runInstaller(host, { program: "python3", args: compile, cwd: staging });
  return target;
}
