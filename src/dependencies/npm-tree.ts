import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { CordonError } from "../errors.js";
import { type LockedNode, nodeNameAt, parentOf } from "./locked.js";
import { parseRequirement } from "./requirement.js";

const ranges = z.record(z.string(), z.string()).catch({});
const names = z.array(z.string()).catch([]);
const manifestSchema = z.object({
  bundleDependencies: names,
  bundledDependencies: names,
  peerDependencies: ranges,
  dependencies: ranges,
  optionalDependencies: ranges,
});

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
