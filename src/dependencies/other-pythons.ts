// Makes a lock that other versions of Python can install too, with every release and hash in it from the start.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { withStep } from "../steps.js";
import { type InstallHost, withStaging } from "./installer.js";
import type { LockedPython } from "./locked.js";
import { isUnsatisfiable, type PipOptions, type Resolution, resolveWheels } from "./pip.js";
import { pythonVersion } from "./python-abi.js";

const LOCKED_PYTHONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"];
/** @limit One try at resolving a skill's packages for another version of Python */
const OTHER_PYTHON_SECONDS = 45;

/** What another platform needs may have no wheel for this one. The lock then covers this platform only. */
function portably(resolve: (mode: PipOptions["mode"]) => Promise<Resolution>): Promise<Resolution> {
  return resolve("portable").catch((error: unknown) => {
    if (!isUnsatisfiable(error)) throw error;
    return resolve(undefined);
  });
}

export async function resolveForThisPython(
  host: InstallHost,
  staging: string,
  specs: string[],
  built: string,
): Promise<Resolution> {
  const pythons = [...new Set([await pythonVersion(host), ...LOCKED_PYTHONS])];
  return portably((mode) => resolveWheels(host, staging, specs, built, { mode, pythons }));
}

type Packages = LockedPython["packages"];

function differing(packages: Packages, base: Packages): Packages {
  const isCovered = (name: string, { version, hashes }: Packages[string]): boolean => {
    const known = Object.hasOwn(base, name) ? base[name] : undefined;
    return known?.version === version && (known.build ?? hashes.every((hash) => known.hashes.includes(hash)));
  };
  return Object.fromEntries(Object.entries(packages).filter(([name, entry]) => !isCovered(name, entry)));
}

/** Adds to `locked` what each of `versions` gets instead. `notes` says so, and names those for which nothing fits. */
export async function withOtherPythons(
  host: InstallHost,
  locked: LockedPython,
  versions: string[],
  built: string,
): Promise<{ locked: LockedPython; notes: string[] }> {
  const resolveFor = (otherPython: string) =>
    withStaging(host, async (staging) => {
      const copy = join(staging, "built");
      cpSync(built, copy, { recursive: true });
      const options = { otherPython, pythons: [otherPython], timeoutSeconds: OTHER_PYTHON_SECONDS };
      const found = await portably((mode) =>
        resolveWheels(host, staging, locked.requested, copy, { mode, ...options }),
      );
      return differing(found.locked.packages, locked.packages);
    });
  const results = await withStep(`Locking packages for Python ${versions.join(", ")} too`, () =>
    Promise.allSettled(versions.map(resolveFor)),
  );
  const byPython: Record<string, Packages> = {};
  const notes: string[] = [];
  for (const [at, result] of results.entries()) {
    const version = versions[at] ?? "";
    if (result.status === "rejected") {
      if (!isUnsatisfiable(result.reason)) throw result.reason;
      const lacking = result.reason.details?.culprit ?? "some package";
      notes.push(`No wheel of ${lacking} was found for Python ${version}, where this lock may not install.`);
    } else if (Object.keys(result.value).length > 0) {
      byPython[version] = result.value;
      const releases = Object.entries(result.value).map(([name, entry]) => `${name} ${entry.version}`);
      notes.push(`Locked for Python ${version}: ${releases.join(", ")}`);
    }
  }
  return { locked: Object.keys(byPython).length > 0 ? { ...locked, byPython } : locked, notes };
}
