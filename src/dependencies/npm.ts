import { lstatSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { CordonError } from "../errors.js";
import { type InstallHost, installError, mayBuild, requireBuilder, runInstaller } from "./installer.js";
import {
  type LockedNode,
  lockedPackages,
  lockedRequirements,
  nodeNameAt,
  nodePackageSchema,
} from "./locked.js";
import { holdToManifests } from "./npm-tree.js";
import { isDistTag } from "./requirement.js";
import { withStaging } from "./staging.js";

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

function manifestFor(requested: string[]): { dependencies: Record<string, string> } {
  const requirements = lockedRequirements({ node: { requested, packages: {} } });
  return { dependencies: Object.fromEntries(requirements.map(({ name, range }) => [name, range || "*"])) };
}

/** npm would look a tag such as `latest` up again. Any version will do, as the lock says which. */
function withoutTags(key: string, value: unknown): unknown {
  if (!EDGE_FIELDS.has(key) || typeof value !== "object") return value;
  const edges = Object.entries(z.record(z.string(), z.string()).parse(value));
  return Object.fromEntries(edges.map(([name, range]) => [name, isDistTag(range) ? "*" : range]));
}

export function resolveNodePackages(host: InstallHost, specs: string[]): Promise<LockedNode> {
  return withStaging(host, async (staging) => {
    writeFileSync(join(staging, "package.json"), JSON.stringify(manifestFor(specs)));
    await runNpm(host, staging, ["install", "--package-lock-only"]);
    const { packages } = packageLock.parse(
      JSON.parse(readFileSync(join(staging, "package-lock.json"), "utf8")),
    );
    const entries = Object.entries(packages)
      .filter(([path]) => path !== "")
      .map(([path, written]) => {
        const { data } = nodePackageSchema.safeParse({ ...written, build: undefined });
        const name = nodeNameAt(path, data);
        if (!data || written.resolved || !(data.integrity || data.inBundle)) {
          const message = `${name} has no hash, or it or one of its dependencies does not come from the registry.`;
          throw installError(message, "Use a release that depends only on registry packages.", {
            culprit: name,
            unreachable: false,
          });
        }
        return [
          path,
          data.hasInstallScript && mayBuild(host, "node", name) ? { ...data, build: true as const } : data,
        ] as const;
      });
    return { requested: [...specs].sort(), packages: Object.fromEntries(entries) };
  });
}

/** Installs the locked tree under `staging`, and returns a folder that holds its `node_modules`. */
export async function installNode(host: InstallHost, staging: string, locked: LockedNode): Promise<string> {
  const builds = [
    ...new Set(lockedPackages({ node: locked }).flatMap(({ name, build }) => (build ? [name] : []))),
  ];
  const runBuild = builds.length > 0 ? requireBuilder(host, "node", builds) : undefined;
  const folder = join(staging, "tree");
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  const manifest = manifestFor(locked.requested);
  const packages = { "": manifest, ...locked.packages };
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest, withoutTags));
  writeFileSync(
    join(folder, "package-lock.json"),
    JSON.stringify({ lockfileVersion: 3, packages }, withoutTags),
  );
  await runNpm(host, folder, ["ci"]);
  holdToManifests(folder, locked);
  await runBuild?.({ label: builds.join(","), command: ["npm", "rebuild", "--offline", ...builds], folder });
  // This folder is mounted into sandboxes, so a build must not be able to turn it into a link to another.
  if (!lstatSync(join(folder, "node_modules")).isDirectory()) {
    throw installError("A build replaced node_modules.", "Do not approve this build.", {
      unreachable: false,
    });
  }
  return folder;
}
