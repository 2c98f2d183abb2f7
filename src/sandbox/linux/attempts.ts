// The host's half of guest/watch.pl: what it is told about the sandbox, and what it reports.
import { join } from "node:path";
import { CREDENTIAL_CLIENTS, isWithin } from "../../policy/index.js";
import { INSIDE, type Mount, type SandboxPlan } from "../plan.js";
import type { Attempt } from "../request.js";
import type { Control } from "./control.js";

/** Different paths that one call reports. Each secret has its own allowance besides, for each way of trying it. */
const MAX_REPORTS = {
  /** @limit Denied paths that a run reports */
  others: 2_000,
  perSecret: 5,
};

/**
 * The run stands still while guest/rename.pl moves these, and each counts as two of its changes.
 * @limit Entries in a folder that a run renames
 */
const MAX_RENAMED_ENTRIES = 100_000;

type Zone = "shown" | "ignored" | "hidden" | "credential" | "absent";

function zonesOf({ mounts, credentials, cwd }: SandboxPlan): Map<string, Zone> {
  const zones = new Map<string, Zone>();
  for (const path of ["/proc", "/dev", "/sys"]) zones.set(path, "ignored");
  for (const mount of mounts) {
    const isSkill = mount.kind === "layer" && mount.changes === "report";
    // A run with no workspace starts in the skill's folder, and what it misses there may be the project's.
    if (mount.kind === "read" || mount.kind === "layer")
      zones.set(
        mount.path,
        mount.source === mount.path || (isSkill && cwd !== mount.path) ? "shown" : "absent",
      );
    // A stand-in can be read, so opening one is no denial.
    if (mount.kind === "hide" && mount.standIn) zones.delete(mount.path);
    else if (mount.kind === "hide") zones.set(mount.path, "hidden");
    if (mount.kind === "layer") for (const name of mount.hidden) zones.set(join(mount.path, name), "hidden");
  }
  for (const path of credentials) if (zones.get(path) !== "shown") zones.set(path, "credential");
  return zones;
}

/** Read-only folders that hide nothing. In `/usr`, only some programs are hidden. */
function libraryFolders(mounts: Mount[], zones: Map<string, Zone>): string[] {
  const secrets = [...zones].flatMap(([path, zone]) => (zone === "shown" ? [] : path));
  const readOnly = mounts.flatMap(({ kind, path }) => (kind === "read" && path !== "/usr" ? path : []));
  return [
    ...readOnly.filter(
      (folder) => /\/(lib|lib64|node_modules|site-packages)$/.test(folder) || folder === INSIDE.guest,
    ),
    ...["/usr/lib", "/lib", "/usr/share", "/usr/local/lib", "/usr/include"],
  ].filter((folder) => !secrets.some((path) => isWithin(path, folder) && !path.includes("/git-core/")));
}

export function watchSettings(plan: SandboxPlan): Record<string, (string | number)[]> {
  const zones = zonesOf(plan);
  return {
    zone: [...zones].map(([path, zone]) => `${zone} ${path}`),
    libraries: libraryFolders(plan.mounts, zones),
    // The shells are told apart for their own history files.
    knownProgram: [...Object.keys(CREDENTIAL_CLIENTS), "bash", "zsh"],
    scratch: plan.mounts.flatMap(({ kind, path }) => (kind === "scratch" ? path : [])),
    layer: plan.mounts.flatMap((mount) =>
      mount.kind === "layer" && mount.changes !== "live" ? mount.path : [],
    ),
    maxRenamed: [MAX_RENAMED_ENTRIES],
    programs: [Number(plan.programs)],
    maxTasks: [plan.limits.processes],
    maxReports: [MAX_REPORTS.others],
    maxPerSecret: [MAX_REPORTS.perSecret],
  };
}

/** Gives a function that takes the attempts since it was last called. */
export function collectAttempts(control: Control): () => Attempt[] {
  const attempts: Attempt[] = [];
  control.onMessage((message) => {
    if (message.event !== "attempt") return;
    const { action, hex, by } = message;
    attempts.push({ action, target: Buffer.from(hex, "hex").toString(), ...(by && { by }) });
  });
  return () => {
    if (attempts.length > 0) control.send({ forget: true });
    return attempts.splice(0);
  };
}
