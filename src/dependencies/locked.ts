import * as z from "zod";
import { CordonError } from "../errors.js";
import type { Ecosystem } from "../policy/index.js";
import { ECOSYSTEMS, isRegistryRange, NODE_NAME, parseRequirement, type Requirement } from "./requirement.js";

/** @limit A skill's locked packages, for each of Python and npm */
const MAX_LOCKED_PACKAGES = 3000;

// A lock may come from a cloned project. Each field is narrow enough that it cannot carry a URL, a path or an option.
const version = z.string().regex(/^\d[\w.+!-]{0,127}$/, "expected a version");
function requested(ecosystem: Ecosystem) {
  const isCanonical = (spec: string) => parseRequirement(ecosystem, spec)?.spec === spec;
  return z.array(z.string().refine(isCanonical, "expected a package name and version range"));
}
const packages = <T extends z.ZodType>(key: RegExp, entry: T) =>
  z
    .record(z.string().regex(key), entry)
    .refine(
      (all) => Object.keys(all).length <= MAX_LOCKED_PACKAGES,
      `expected at most ${MAX_LOCKED_PACKAGES} packages`,
    );

const pythonPackage = z.strictObject({
  version,
  /** Of every wheel of this release, so that the lock holds on other platforms; or of the source archive. */
  hashes: z.array(z.string().regex(/^sha256:[0-9a-f]{64}$/)).min(1),
  /** It has no wheel, and is built in the sandbox. */
  build: z.literal(true).optional(),
});

const pythonPackages = packages(/^[a-z0-9]+(-[a-z0-9]+)*$/, pythonPackage);

const nodeName = z.string().regex(new RegExp(`^${NODE_NAME}$`));
const edges = z
  .record(
    nodeName,
    z.string().refine((range) => {
      const alias = /^npm:(.*)/.exec(range)?.[1];
      return alias === undefined ? isRegistryRange(range) : parseRequirement("node", alias) !== undefined;
    }, "expected a version range, not a URL, path or repository"),
  )
  .optional();
const words = z.array(z.string()).optional();

/** The fields of a `package-lock.json` entry that npm needs in order to lay out the same tree again. */
export const nodePackageSchema = z.object({
  name: nodeName.optional(),
  version: version.refine(isRegistryRange, "expected a version"),
  integrity: z
    .string()
    .regex(/^sha(1|256|384|512)-[\w+/=]+( sha\d+-[\w+/=]+)*$/)
    .optional(),
  dependencies: edges,
  optionalDependencies: edges,
  peerDependencies: edges,
  peerDependenciesMeta: z.record(z.string(), z.object({ optional: z.boolean().optional() })).optional(),
  bundleDependencies: words,
  bin: z.record(z.string(), z.string()).optional(),
  os: words,
  cpu: words,
  libc: words,
  optional: z.boolean().optional(),
  peer: z.boolean().optional(),
  inBundle: z.boolean().optional(),
  hasInstallScript: z.boolean().optional(),
  /** Its install scripts run, in the sandbox. */
  build: z.literal(true).optional(),
});

/** The package whose `node_modules` holds the one at `path`; empty at the top. */
export const parentOf = (path: string): string =>
  path.slice(0, Math.max(0, path.lastIndexOf("/node_modules/")));

/** A bundled package has no hash of its own: it arrives inside the package that it sits in. */
function isHashed(all: Record<string, z.infer<typeof nodePackageSchema>>, path: string): boolean {
  if (all[path]?.integrity) return true;
  const parent = parentOf(path);
  return (
    all[path]?.inBundle === true &&
    (all[parent]?.bundleDependencies ?? all[parent]?.inBundle) !== undefined &&
    isHashed(all, parent)
  );
}

/** A skill's part of `cordon.lock`. */
const lockedDependenciesSchema = z.strictObject({
  /** Python packages. */
  python: z
    .strictObject({
      /** The names and version ranges that the skill asks for. */
      requested: requested("python"),
      /** By name, each `version` with the `hashes` of every platform's wheels. */
      packages: pythonPackages,
      /** By a version of Python that `packages` does not fit, the releases that it gets instead or besides. */
      byPython: z.record(z.string().regex(/^3\.\d\d?$/), pythonPackages).optional(),
    })
    .optional(),
  /** npm packages. */
  node: z
    .strictObject({
      /** The names and version ranges that the skill asks for. */
      requested: requested("node"),
      /** Those of the requested names that need not install on every system. */
      optional: z.array(nodeName).optional(),
      /** By path, entries as in `package-lock.json`. */
      packages: packages(
        new RegExp(`^node_modules/${NODE_NAME}(/node_modules/${NODE_NAME})*$`),
        nodePackageSchema,
      ).refine(
        (all) => Object.keys(all).every((path) => isHashed(all, path)),
        "expected an integrity hash for every package",
      ),
    })
    .optional(),
});

export type LockedDependencies = z.infer<typeof lockedDependenciesSchema>;
export type LockedPython = NonNullable<LockedDependencies["python"]>;
export type LockedNode = NonNullable<LockedDependencies["node"]>;

/** Checks the `dependencies` of a lock entry, which may be absent. */
export function parseLockedDependencies(value: unknown): LockedDependencies {
  const { data, error } = lockedDependenciesSchema.safeParse(value ?? {});
  if (data) return data;
  const [issue] = error.issues;
  throw new CordonError(
    "INTEGRITY_FAILED",
    `The locked packages cannot be used: ${issue?.path.join(".")}: ${issue?.message}.`,
    {
      fix: "Restore cordon.lock from version control, or add the skill again.",
    },
  );
}

/** The set as one version of Python installs it. */
export const forPython = (
  { requested, packages, byPython }: LockedPython,
  version: string,
): LockedPython => ({
  requested,
  packages: { ...packages, ...byPython?.[version] },
});

export type LockedPackage = ReturnType<typeof lockedPackages>[number];

/** An entry has a name of its own only when it is installed under an alias. */
export const nodeNameAt = (path: string, entry?: { name?: string }): string =>
  entry?.name ?? path.replace(/^.*node_modules\//, "");

/** Every release that the lock pins, for any Python. */
export function lockedPackages({ python, node }: LockedDependencies) {
  const listed = (ecosystem: Ecosystem, packages: LockedPython["packages"] | LockedNode["packages"] = {}) =>
    Object.entries(packages).map(([key, entry]) => {
      const name = ecosystem === "node" ? nodeNameAt(key, entry) : key;
      return { ecosystem, name, version: entry.version, build: entry.build === true };
    });
  const sets = [python?.packages, ...Object.values(python?.byPython ?? {})];
  return [...sets.flatMap((set) => listed("python", set)), ...listed("node", node?.packages)];
}

export function lockedRequirements(locked: LockedDependencies): Requirement[] {
  return ECOSYSTEMS.flatMap((ecosystem) =>
    (locked[ecosystem]?.requested ?? []).flatMap((spec) => parseRequirement(ecosystem, spec) ?? []),
  );
}
