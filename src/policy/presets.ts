import { hostPatterns } from "./hosts.js";
import type { DeclaredPermissions, Limits, PermissionPatch, Permissions } from "./permissions.js";

export const BASELINE: Permissions = {
  filesystem: "none",
  network: false,
  execute: false,
  env: [],
  secrets: {},
  resources: [],
  read: [],
  write: [],
  limits: {
    memoryMb: 256,
    timeoutSeconds: 30,
    cpuSeconds: 10,
    processes: 50,
    fileMb: 10,
    diskMb: 100,
    outputMb: 10,
  },
};

/** What real skills need when an agent runs commands for them. */
export const TOOLS: Permissions = {
  ...BASELINE,
  filesystem: "write",
  execute: true,
  limits: { memoryMb: 2048, timeoutSeconds: 120, processes: 512, fileMb: 2048, diskMb: 4096, outputMb: 64 },
};

/**
 * An agent's output is passed on and not kept, so `outputMb` does not apply to it. Nor does `limits` in your
 * settings, though an untrusted project's file can still lower its limits.
 */
export const AGENT: Permissions = {
  ...TOOLS,
  registries: true,
  execute: ["curl", "git", "wget"],
  limits: {
    ...{ memoryMb: 32_768, timeoutSeconds: Number.POSITIVE_INFINITY, processes: 8192 },
    ...{ fileMb: 65_536, diskMb: 65_536, outputMb: BASELINE.limits.outputMb },
  },
};

const FILESYSTEM_ORDER = ["none", "read", "write"] as const;

const union = (left: string[], right: string[] = []): string[] => [...new Set([...left, ...right])].sort();

function addNetwork(
  held: Permissions["network"],
  added: Permissions["network"] = false,
): Permissions["network"] {
  if (typeof held === "boolean" && typeof added === "boolean") return held || added;
  // `true` becomes `*` beside a list, because a list may name private addresses that `true` does not cover.
  const all = union(hostPatterns(held), hostPatterns(added));
  return all.length > 0 && all;
}

function addExecute(
  held: Permissions["execute"],
  added: Permissions["execute"] = false,
): Permissions["execute"] {
  const named = union(namedPrograms(held), namedPrograms(added));
  return named.length > 0 ? named : held === true || added === true;
}

export function namedPrograms(execute: Permissions["execute"]): string[] {
  return typeof execute === "boolean" ? [] : execute;
}

/** Adds access and replaces the limits that the patch names. */
export function addPermissions(held: Permissions, patch: PermissionPatch): Permissions {
  const wider =
    FILESYSTEM_ORDER.indexOf(patch.filesystem ?? "none") > FILESYSTEM_ORDER.indexOf(held.filesystem);
  const state = patch.state ?? held.state;
  return {
    filesystem: wider && patch.filesystem ? patch.filesystem : held.filesystem,
    network: addNetwork(held.network, patch.network),
    ...((held.registries || patch.registries) && { registries: true }),
    execute: addExecute(held.execute, patch.execute),
    env: union(held.env, patch.env),
    secrets: { ...held.secrets, ...patch.secrets },
    ...((held.logins || patch.logins) && { logins: union(held.logins ?? [], patch.logins) }),
    resources: union(held.resources, patch.resources),
    read: union(held.read, patch.read),
    write: union(held.write, patch.write),
    ...(state === undefined ? {} : { state }),
    ...((held.serve || patch.serve) && { serve: true }),
    limits: { ...held.limits, ...patch.limits },
  };
}

/**
 * A run gets a preset, plus what the skill declares, plus what you allow. `baseline` has no project files,
 * network or other programs, and is used for a skill's tools. `tools` adds a writable project, other programs
 * and higher limits. It is used for `exec` and `bash` when the skill declares no permissions; such a skill
 * also asks for the variables and masked programs that its `requires` or `allowed-tools` name.
 */
export function requestedPermissions(
  declared: DeclaredPermissions | undefined,
  use: "tool" | "command",
): Permissions {
  if (declared === undefined) return use === "command" ? TOOLS : BASELINE;
  const { preset, ...patch } = declared;
  return addPermissions(preset === "tools" ? TOOLS : BASELINE, patch);
}

export function capLimits(limits: Limits, ceilings: Partial<Limits>): Limits {
  const lowered = Object.entries(ceilings).filter(
    ([name, ceiling]) => ceiling < (limits[name as keyof Limits] ?? Number.POSITIVE_INFINITY),
  );
  return { ...limits, ...Object.fromEntries(lowered) };
}

/** Whether a run may change any of the host's files. */
export const writesHost = ({ filesystem, write }: Permissions): boolean =>
  filesystem === "write" || write.length > 0;
