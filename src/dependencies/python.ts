import { copyFileSync, lstatSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { parse as parseToml } from "smol-toml";
import * as z from "zod";
import { CordonError } from "../errors.js";
import { checkLocked, checkPackages, refuseMalicious } from "./checks.js";
import { findPip, INSIDE_PIP, pipFiles } from "./find-pip.js";
import { type InstallHost, installError, mayBuild, requireBuilder, withStaging } from "./installer.js";
import type { LockedPython } from "./locked.js";
import { resolveForThisPython, withOtherPythons } from "./other-pythons.js";
import { fileHash, installWheels, notLocked, resolveWheels, runPip, wheelRelease } from "./pip.js";
import { parseRequirement } from "./requirement.js";
import type { Download } from "./sizes.js";

const MAX_PYPROJECT_BYTES = 1024 * 1024;
const DEFAULT_BUILD_TOOLS = ["setuptools", "wheel"];
const SOURCE_ARCHIVE = "source.tar.gz";

const buildSystem = z.object({ "build-system": z.object({ requires: z.array(z.string()) }).optional() });

function newFolder(...path: string[]): string {
  mkdirSync(join(...path), { recursive: true });
  return join(...path);
}

/** What the archive says its build needs. The archive is only read, never unpacked, on the host. */
async function buildTools(archive: string): Promise<string[]> {
  const { list } = await import("tar");
  const chunks: Buffer[] = [];
  await list({
    file: archive,
    filter: (path, { size }) =>
      /^[^/]+\/pyproject\.toml$/.test(path) && size <= MAX_PYPROJECT_BYTES && chunks.length === 0,
    onReadEntry: (entry) => void entry.on("data", (chunk) => chunks.push(chunk)),
  });
  const declared = buildSystem.parse(parseToml(Buffer.concat(chunks).toString()))["build-system"]?.requires;
  const tools = (declared ?? DEFAULT_BUILD_TOOLS).flatMap((text) => parseRequirement("python", text) ?? []);
  refuseMalicious(checkPackages(tools));
  return tools.map(({ spec }) => spec);
}

/** Builds one package's wheel in the sandbox and puts it in `built`. Returns the hash of its source. */
function buildWheel(
  host: InstallHost,
  source: { name: string; spec: string; hashes?: string[] },
  built: string,
): Promise<string> {
  const runBuild = requireBuilder(host, "python", [source.name]);
  return withStaging(host, async (staging) => {
    const sourceOnly = ["--no-deps", "--no-binary", ":all:"];
    await runPip(host, staging, ["download", ...sourceOnly, "--", source.spec], { mode: "source" });
    const archive = join(staging, SOURCE_ARCHIVE);
    const hash = await fileHash(archive);
    if (source.hashes && !source.hashes.includes(hash)) throw notLocked(`The source of ${source.spec}`, true);

    const specs = await buildTools(archive);
    const python =
      specs.length > 0 ? await installPython(host, staging, await resolveTools(host, specs)) : undefined;
    const folder = newFolder(staging, "build");
    copyFileSync(archive, join(folder, SOURCE_ARCHIVE));
    const offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"];
    const command = [
      "python3",
      join(INSIDE_PIP, "pip"),
      "wheel",
      ...offline,
      "--wheel-dir",
      ".",
      SOURCE_ARCHIVE,
    ];
    await runBuild({
      label: source.name,
      command,
      folder,
      tools: { python },
      files: [pipFiles(await findPip(host))],
    });

    const isItsWheel = (file: string) =>
      file.endsWith(".whl") &&
      wheelRelease(file).name === source.name &&
      lstatSync(join(folder, file)).isFile();
    const wheel = readdirSync(folder).find(isItsWheel);
    if (!wheel)
      throw installError(`The build of ${source.name} made no wheel.`, "Use a release that has a wheel.");
    copyFileSync(join(folder, wheel), join(built, wheel));
    return hash;
  });
}

async function resolveTools(host: InstallHost, specs: string[]): Promise<LockedPython> {
  const { locked: python } = await withStaging(host, (staging) =>
    resolveWheels(host, staging, specs, newFolder(staging, "built"), {}),
  );
  refuseMalicious(checkLocked({ python }));
  return python;
}

/** Resolves to wheels. A package that has none is built if the user allows it, since only its wheel says what it needs. */
export function resolvePythonPackages(
  host: InstallHost,
  specs: string[],
): Promise<{ locked: LockedPython; downloads: Download[]; notes: string[] }> {
  return withStaging(host, async (staging) => {
    const built = newFolder(staging, "built");
    const sources = new Map<string, string>();
    for (;;) {
      try {
        const { locked, downloads, unfit } = await resolveForThisPython(host, staging, specs, built);
        for (const [name, hash] of sources) {
          const entry = locked.packages[name];
          if (entry) locked.packages[name] = { version: entry.version, hashes: [hash], build: true };
        }
        return { downloads, ...(await withOtherPythons(host, locked, unfit, built)) };
      } catch (error) {
        if (!(error instanceof CordonError)) throw error;
        const wanted = /No matching distribution found for ([^\s;]+)/.exec(error.message);
        const source = parseRequirement("python", wanted?.[1] ?? "");
        if (!source || !mayBuild(host, "python", source.name) || sources.has(source.name)) throw error;
        refuseMalicious(checkPackages([source]));
        sources.set(source.name, await buildWheel(host, source, built));
      }
    }
  });
}

/** Installs the locked set under `staging`, and returns the folder for the import path. */
export async function installPython(
  host: InstallHost,
  staging: string,
  locked: LockedPython,
): Promise<string> {
  const built = newFolder(staging, "built");
  for (const [name, { version, hashes, build }] of Object.entries(locked.packages)) {
    if (build) await buildWheel(host, { name, spec: `${name}==${version}`, hashes }, built);
  }
  return installWheels(host, staging, locked, built);
}
