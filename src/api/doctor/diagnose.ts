import { queryAudit } from "../../audit/index.js";
import { type Caller, currentSettings } from "../../consent/index.js";
import { CordonError, type ErrorReport, toCordonError } from "../../errors.js";
import { resolveSkill, type Unmet } from "../../gate/index.js";
import { refuseToRunOnWindows } from "../../policy/index.js";
import { hostOf, type Services } from "../../run/index.js";
import { type BackendName, type Outcome, type Probe, prove, SANDBOX } from "../../sandbox/index.js";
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

function watching({ attempts = [] }: Outcome): string {
  if (!SANDBOX.hasOwnLoopback)
    return "Denials: read from the system log. Only clients that use a proxy reach the network.";
  return attempts.some(({ action }) => action === "unwatched" || action === "unreadable")
    ? "Denials: runs cannot be watched here, so denied files and programs are not listed, and only clients that use a proxy reach the network. Watching needs Linux 5.6, leave to trace child processes, and no outer sandbox that watches too."
    : "Denials: observed. Any client reaches an allowed host.";
}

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
    const guarantees = [...SANDBOX.guarantees(workspace), LIMITS[limitsBy], watching(run.outcome)];
    const [lack] = missing;
    const error =
      unproven ??
      (lack &&
        new CordonError("REQUIREMENT_MISSING", `${reference} cannot run here: ${lack.problem}.`, lack));
    const sandbox = { backend: SANDBOX.name, workspace, limitsBy, guarantees };
    return { ok: error === undefined, sandbox, probes, missing, warnings, error: error?.toJSON() };
  } catch (error) {
    return { ok: false, probes: [], missing, warnings, error: toCordonError(error).toJSON() };
  }
}
