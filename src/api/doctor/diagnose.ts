import { queryAudit } from "../../audit/index.js";
import { type Caller, currentSettings } from "../../consent/index.js";
import { CordonError, type ErrorReport, toCordonError } from "../../errors.js";
import { resolveSkill, type Unmet } from "../../gate/index.js";
import { refuseToRunOnWindows } from "../../policy/index.js";
import { hostOf, type Services } from "../../run/index.js";
import { BACKEND, type BackendName, type Probe, prove } from "../../sandbox/index.js";
import { missingFor } from "./missing-packages.js";

export interface Diagnosis {
  ok: boolean;
  /** Absent when the sandbox does not start. */
  sandbox?: { backend: BackendName; workspace: string; limitsBy: string; guarantees: string[] };
  probes: Probe[];
  /** What the named skill needs and this machine lacks. */
  missing: Unmet[];
  warnings: string[];
  error?: ErrorReport;
}

const LIMITS = {
  cgroup: "Memory and processes: enforced by the kernel.",
  watcher: "Memory and processes: polled every 10 ms, so a run can briefly overshoot.",
};

/** The table in docs/sandbox.md, for this machine. */
const GUARANTEES: Record<BackendName, (workspace: string) => string[]> = {
  bubblewrap: (workspace) => [
    "Files: only system folders, the interpreter, the skill and what you shared are visible.",
    "Network: a private namespace.",
    "Processes: a private namespace and a system call filter; all end with the run.",
    workspace === "copy"
      ? "Workspace: copied for each run. bubblewrap 0.11, with CORDON_HOME on a local disk, gives an overlay."
      : "Workspace: an overlay, which costs the same at any size.",
  ],
  seatbelt: () => [
    "Files: only system folders, the interpreter, the skill and what you shared can be opened. Other names can be guessed at.",
    "Network: only Cordon's proxy, with a password for each run. A run cannot listen on a port.",
    "Processes: others cannot be signalled, and there is no system call filter. All end with the run; if Cordon is killed, one that left its group stays, confined.",
    "Identity: your user name and the machine's are visible.",
    "Workspace: copied for each run, to another path. No sandbox is kept warm.",
  ],
};

export async function diagnose(services: Services, caller: Caller, reference?: string): Promise<Diagnosis> {
  const loaded = await currentSettings(services, caller);
  const skill = reference === undefined ? undefined : resolveSkill(services, caller, reference);
  const lacks = skill && (await missingFor(services, caller, hostOf(services, caller, loaded), skill));
  const missing = lacks?.missing ?? [];
  const warnings = [...loaded.warnings, ...(lacks?.warnings ?? [])];
  try {
    refuseToRunOnWindows();
    // Nothing runs while the log cannot be written.
    if (services.sharedUrl) await queryAudit(services.shared, { limit: 1 });
    const { probes, run, error: unproven } = await prove(hostOf(services, caller, loaded));
    const { limitsBy } = run.outcome;
    const workspace = run.layerMode ?? "copy";
    const guarantees = [...GUARANTEES[BACKEND](workspace), LIMITS[limitsBy]];
    const [lack] = missing;
    const error =
      unproven ??
      (lack &&
        new CordonError("REQUIREMENT_MISSING", `${reference} cannot run here: ${lack.problem}.`, lack));
    const sandbox = { backend: BACKEND, workspace, limitsBy, guarantees };
    return { ok: error === undefined, sandbox, probes, missing, warnings, error: error?.toJSON() };
  } catch (error) {
    return { ok: false, probes: [], missing, warnings, error: toCordonError(error).toJSON() };
  }
}
