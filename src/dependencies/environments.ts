import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { sha256Hex } from "../hash.js";
import { sortedJson } from "../skill/index.js";
import { checkLocked, refuseMalicious } from "./checks.js";
import { type Environment, type InstallHost, withStaging } from "./installer.js";
import { forPython, type LockedDependencies, parseLockedDependencies } from "./locked.js";
import { installNode } from "./npm.js";
import { installPython } from "./python.js";
import { pythonAbi, pythonVersion } from "./python-abi.js";

const shortHash = (content: unknown): string => sha256Hex(sortedJson(content)).slice(0, 32);

/** A tree of hundreds of packages takes milliseconds to hash, and a long-lived host asks at every run. */
const hashes = new WeakMap<object, string>();

/** A folder is named for what is in it, so skills with the same packages share one and none is ever changed. */
async function foldersFor(locked: LockedDependencies, host: InstallHost): Promise<Environment> {
  const named = (kind: string, set: object, ...platform: unknown[]) => {
    if (!hashes.has(set)) hashes.set(set, shortHash(set));
    return join(host.folder, `${kind}-${shortHash([hashes.get(set), ...platform])}`);
  };
  return {
    python: locked.python && named("python", locked.python, await pythonAbi(host)),
    node: locked.node && named("node", locked.node, process.platform, process.arch, process.versions.modules),
  };
}

const environmentIn = ({ python, node }: Environment): Environment => ({
  ...(python && { python }),
  ...(node && { node: join(node, "node_modules") }),
});

/** The environment of a locked set, if all of it is installed. It downloads nothing. */
export async function findEnvironment(
  locked: LockedDependencies,
  host: InstallHost,
): Promise<Environment | undefined> {
  const folders = await foldersFor(locked, host);
  return Object.values(folders).every((folder) => !folder || existsSync(folder))
    ? environmentIn(folders)
    : undefined;
}

async function publish(host: InstallHost, folder: string, make: (staging: string) => Promise<string>) {
  if (existsSync(folder)) return;
  await withStaging(host, async (staging) => {
    const made = await make(staging);
    try {
      renameSync(made, folder);
    } catch (error) {
      // Another install of the same set finished first, and its result is as good.
      if (!existsSync(folder)) throw error;
    }
  });
}

/** Installs exactly the locked set, unless it is there already. A folder appears whole or not at all. */
export async function installPackages(
  dependencies: LockedDependencies,
  host: InstallHost,
): Promise<Environment> {
  const locked = parseLockedDependencies(dependencies);
  refuseMalicious(checkLocked(locked));
  const folders = await foldersFor(locked, host);
  const { python, node } = locked;
  if (python && folders.python)
    await publish(host, folders.python, async (staging) =>
      installPython(host, staging, forPython(python, await pythonVersion(host))),
    );
  if (node && folders.node) await publish(host, folders.node, (staging) => installNode(host, staging, node));
  return environmentIn(folders);
}
