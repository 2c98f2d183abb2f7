// Resolves and installs npm packages, and checks the installed tree against their own manifests.

import { existsSync, lstatSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { CordonError } from "../errors.js";
import {
  type InstallHost,
  installError,
  mayBuild,
  readJsonAt,
  requireBuilder,
  runInstaller,
  withStaging,
} from "./installer.js";
import {
  type LockedNode,
  lockedPackages,
  lockedRequirements,
  nodeNameAt,
  nodePackageSchema,
  parentOf,
} from "./locked.js";
import { isDistTag, parseRequirement } from "./requirement.js";

const EDGE_FIELDS = new Set(["dependencies", "optionalDependencies", "peerDependencies"]);
const NO_PROGRAM = join(devNull, "not-allowed-by-cordon");

/** Flags outrank every .npmrc. Older releases of npm pass over the ones they do not know. */
const FLAGS = [
  "--ignore-scripts",
  // npm before 11 clones a git dependency and runs its `prepare` script in spite of --ignore-scripts.
  `--git=${NO_PROGRAM}`,
  `--script-shell=${NO_PROGRAM}`,
  ...["git", "remote", "file", "directory"].map((kind) => `--allow-${kind}=none`),
  // Otherwise npm looks in the folders above for a project and its .npmrc.
  "--workspaces=false",
  "--global=false",
  "--install-strategy=hoisted",
  "--include=optional",
  "--include=peer",
  "--legacy-peer-deps=false",
  "--package-lock",
  "--save",
  "--lockfile-version=3",
  "--omit-lockfile-registry-resolved",
  "--no-audit",
  "--no-fund",
  "--no-update-notifier",
  "--no-color",
  "--loglevel=error",
];

const packageLock = z.object({
  packages: z.record(z.string(), z.looseObject({ resolved: z.string().optional() })),
});

const ranges = z.record(z.string(), z.string()).catch({});

const names = z.array(z.string()).catch([]);

const manifestSchema = z.object({
  bundleDependencies: names,
  bundledDependencies: names,
  peerDependencies: ranges,
  dependencies: ranges,
  optionalDependencies: ranges,
});

function npmError(stderr: string): CordonError {
  const lines = stderr.split("\n").map((line) => line.replace(/^npm (error|ERR!) ?/, "").trim());
  const said = lines
    .filter((line) => line && !/^(code |npm warn|A complete log|\d+$)/.test(line))
    .slice(0, 3)
    .join(" ");
  if (stderr.includes("EINTEGRITY")) {
    return new CordonError(
      "INTEGRITY_FAILED",
      `A package does not match its hash in the lock. npm: ${said}`,
      {
        fix: "If you trust the registry, `cordon update` resolves the skill's packages again.",
      },
    );
  }
  const unreachable = /code (ECONN\w+|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|ENETUNREACH)/.test(stderr);
  const culprit = /(?:'|version found for )((?:@[\w.-]+\/)?[\w.-]+)@/.exec(stderr)?.[1];
  const fix = unreachable
    ? "Check the network and `npm config get registry`, then try again."
    : "Check the package's name and version.";
  return installError(`npm: ${said}`, fix, { culprit, unreachable });
}

async function runNpm(host: InstallHost, cwd: string, args: string[]): Promise<void> {
  const { ok, stderr } = await runInstaller(host, { program: "npm", args: [...args, ...FLAGS], cwd });
  if (!ok) throw npmError(stderr);
}

function manifestFor(requested: string[], optional: string[] = []) {
  const requirements = lockedRequirements({ node: { requested, packages: {} } });
  const rangesOf = (isOptional: boolean) =>
    Object.fromEntries(
      requirements
        .filter(({ name }) => optional.includes(name) === isOptional)
        .map(({ name, range }) => [name, range || "*"]),
    );
  return { dependencies: rangesOf(false), optionalDependencies: rangesOf(true) };
}

/** npm would look a tag such as `latest` up again. Any version will do, as the lock says which. */
function withoutTags(key: string, value: unknown): unknown {
  if (!EDGE_FIELDS.has(key) || typeof value !== "object") return value;
  const edges = Object.entries(z.record(z.string(), z.string()).parse(value));
  return Object.fromEntries(edges.map(([name, range]) => [name, isDistTag(range) ? "*" : range]));
}

export function resolveNodePackages(
  host: InstallHost,
  specs: string[],
  optional: string[],
): Promise<LockedNode> {
  return withStaging(host, async (staging) => {
    writeFileSync(join(staging, "package.json"), JSON.stringify(manifestFor(specs, optional)));
    await runNpm(host, staging, ["install", "--package-lock-only"]);
    const { packages } = packageLock.parse(readJsonAt(staging, "package-lock.json"));
    const entries = Object.entries(packages)
      .filter(([path]) => path !== "")
      .map(([path, written]) => {
        const { data } = nodePackageSchema.safeParse({ ...written, build: undefined });
        const name = nodeNameAt(path, data);
        if (!data || written.resolved || !(data.integrity || data.inBundle)) {
          const message = `${name} has no hash, or it or one of its dependencies does not come from the registry.`;
          throw installError(message, "Use a release that depends only on registry packages.", {
            culprit: name,
          });
        }
        // A registry does not always mark a package that has only a binding.gyp, which npm builds too.
        const isBuilt = mayBuild(host, "node", name);
        return [path, isBuilt ? { ...data, build: true as const } : data] as const;
      });
    return {
      requested: [...specs].sort(),
      ...(optional.length > 0 && { optional: optional.toSorted() }),
      packages: Object.fromEntries(entries),
    };
  });
}

/** Installs the locked tree under `staging`, and returns a folder that holds its `node_modules`. */
export async function installNode(host: InstallHost, staging: string, locked: LockedNode): Promise<string> {
  const built = lockedPackages({ node: locked }).filter(({ build }) => build);
  const builds = [...new Set(built.map(({ name }) => name))];
  const runBuild = builds.length > 0 ? requireBuilder(host, "node", builds) : undefined;
  const folder = join(staging, "tree");
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  const manifest = manifestFor(locked.requested, locked.optional);
  const lock = { lockfileVersion: 3, packages: { "": manifest, ...locked.packages } };
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest, withoutTags));
  writeFileSync(join(folder, "package-lock.json"), JSON.stringify(lock, withoutTags));
  await runNpm(host, folder, ["ci"]);
  holdToManifests(folder, locked);
  // Only the named packages are built. Without the last flag, npm 12 builds none and still reports success.
  const command = ["npm", "rebuild", "--offline", "--dangerously-allow-all-scripts=true", ...builds];
  await runBuild?.({ label: builds.join(","), command, folder });
  // This folder is mounted into sandboxes, so a build must not be able to turn it into a link to another.
  if (!lstatSync(join(folder, "node_modules")).isDirectory())
    throw installError("A build replaced node_modules.", "Do not approve this build.");
  return folder;
}

/** What the package at `path` needs: for each name that it imports, the package that it means. */
function needsOf(folder: string, path: string): [string, string][] {
  const text = new TextDecoder().decode(readFileSync(join(folder, path, "package.json")));
  const manifest = manifestSchema.parse(JSON.parse(text));
  const bundled = [...manifest.bundleDependencies, ...manifest.bundledDependencies];
  const needs = {
    ...Object.fromEntries(bundled.map((name) => [name, "*"])),
    ...manifest.peerDependencies,
    ...manifest.dependencies,
    ...manifest.optionalDependencies,
  };
  return Object.entries(needs).map(([name, range]) => {
    const alias = range.startsWith("npm:") ? parseRequirement("node", range.slice("npm:".length)) : undefined;
    return [name, alias?.name ?? name];
  });
}

/** Where Node.js finds `name` from the package at `from`. */
function lookUp(installed: Set<string>, from: string, name: string): string | undefined {
  const path = `${from && `${from}/`}node_modules/${name}`;
  if (installed.has(path)) return path;
  if (from === "") return undefined;
  return lookUp(installed, parentOf(from), name);
}

/**
 * npm believes a lock about what each package is and needs, and only the requested names were held against
 * the allowlist. So the tree is followed again by the packages' own manifests: a package under another's
 * name is refused, and one that nothing needs is deleted.
 */
export function holdToManifests(folder: string, { packages }: LockedNode): void {
  const installed = new Set(Object.keys(packages).filter((path) => existsSync(join(folder, path))));
  const reached = new Map<string, Set<string>>([["", new Set()]]);
  for (const from of reached.keys()) {
    for (const [name, meant] of needsOf(folder, from)) {
      const path = lookUp(installed, from, name);
      if (path) reached.set(path, (reached.get(path) ?? new Set()).add(meant));
    }
  }
  for (const path of installed) {
    const meant = reached.get(path);
    const actual = nodeNameAt(path, packages[path]);
    if (meant === undefined) rmSync(join(folder, path), { recursive: true, force: true });
    else if (!meant.has(actual)) {
      const message = `The lock puts ${actual} where ${[...meant].join(" or ")} is needed. Nothing was installed.`;
      throw new CordonError("INTEGRITY_FAILED", message, {
        fix: "Find out who changed cordon.lock. `cordon update` resolves the skill's packages again.",
      });
    }
  }
}
