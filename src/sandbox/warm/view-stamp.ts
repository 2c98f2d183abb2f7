import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { gatherFacts } from "../host/facts.js";
import type { Host, SandboxRequest } from "../request.js";

const statsOf = (path: string) => lstatSync(path, { bigint: true, throwIfNoEntry: false });

/**
 * Changes when a sandbox started now would show or hide something else than one started earlier. A mount
 * follows the file and not its name, so a hidden file that is replaced comes back into view.
 */
export function viewStamp(host: Host, request: SandboxRequest): string {
  const { permissions, skill, stateFolder, homeFolder } = request;
  const shared = [...(permissions.filesystem === "none" ? [] : [host.project]), ...permissions.read];
  const mounted = [
    ...shared,
    ...[stateFolder ?? [], homeFolder ?? []].flat(),
    ...(skill ? [skill.snapshot] : []),
  ];
  const hidden = shared.length > 0 ? gatherFacts(host, request).hidden : [];
  return [
    ...mounted.map((path) => statsOf(path)?.ino),
    ...hidden.map(({ path }) => {
      const stats = statsOf(path);
      // A file can be unlinked and linked again, which shows only in its time of change.
      return `${path}\0${stats?.ino}\0${(stats?.isDirectory() && stats.birthtimeNs) || stats?.ctimeNs}`;
    }),
  ].join("\0");
}

/** Every entry of a layer, as text that changes with any write. Reads only, so the sandbox may be running. */
export function layerStamp(folder: string, most: number): string[] {
  const stamps: string[] = [];
  const pending = [folder];
  for (const path of pending) {
    const stats = statsOf(path);
    stamps.push(`${path}\0${stats?.mode}\0${stats?.size}\0${stats?.ctimeNs}`);
    if (pending.length > most) break;
    if (stats?.isDirectory()) for (const name of readdirSync(path)) pending.push(join(path, name));
  }
  return stamps;
}
