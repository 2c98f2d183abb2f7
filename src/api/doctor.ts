// `cordon doctor`: proves containment, and finds the packages and programs that a skill uses and its sandbox would lack.
import { existsSync } from "node:fs";
import { basename } from "node:path";
import { queryAudit } from "../audit/index.js";
import { allowancesOf, type Caller, currentSettings } from "../consent/index.js";
import type { Environment } from "../dependencies/index.js";
import { CordonError, type ErrorReport, FIX_IN_DOCTOR, shellWord, toCordonError } from "../errors.js";
import {
  absentPackages,
  currentRules,
  installCommand,
  installedPackages,
  isNeeded,
  loadResolver,
  packageAdditions,
  resolveSkill,
  scanReportOn,
  type Unmet,
  unmetRequirements,
} from "../gate/index.js";
import {
  addPermissions,
  BASELINE,
  namedPrograms,
  programName,
  skillPermissions,
  withItems,
} from "../policy/index.js";
import { askInside, hostOf, programsFor, type Services } from "../run/index.js";
import {
  type BackendName,
  belongsToProject,
  findProgram,
  type Host,
  type Outcome,
  type Probe,
  pathFolders,
  prove,
  refuseToRunOnWindows,
  SANDBOX,
  type SandboxRequest,
} from "../sandbox/index.js";
import { checkLock, type Skill } from "../skill/index.js";

const FIND_PROGRAMS = 'for name; do command -v -- "$name" || echo; done';

export interface FoundProgram {
  name: string;
  /** Where the skill's commands find it in the sandbox, if they do. */
  path: string | null;
}

/** Searches for programs as the skill's commands would, with its permissions. */
async function findInside(
  services: Services,
  host: Host,
  {
    skill,
    environments,
    level,
  }: { skill: Skill; environments: Environment[]; level: SandboxRequest["level"] },
  used: string[],
): Promise<FoundProgram[]> {
  const held = withItems(skillPermissions(skill, "command"), await allowancesOf(services, skill));
  const names = [...new Set([...used, ...namedPrograms(held.execute)])].sort();
  if (names.length === 0) return [];
  // A program may be in a shared folder, and finding it takes no layer.
  const usesProject =
    held.filesystem !== "none" && pathFolders(host.env).some((at) => belongsToProject(at, host));
  const permissions = addPermissions(BASELINE, {
    execute: held.execute,
    filesystem: usesProject ? "read" : "none",
    read: [...held.read, ...held.write].filter(existsSync),
  });
  const { additions } = await programsFor(services, host, {}, permissions);
  const paths = await askInside(host, {
    command: ["/bin/sh", "-c", FIND_PROGRAMS, "sh", ...names],
    additions: [...packageAdditions(environments, level), ...additions],
    ...{ permissions, level },
  });
  return names.map((name, index) => ({ name, path: paths[index] || null }));
}

/** What the skill declares or imports is `missing`. What only its prose or commands suggest is a warning. */
async function missingFor(
  services: Services,
  caller: Caller,
  host: Host,
  skill: Skill,
  level: SandboxRequest["level"],
): Promise<{ missing: Unmet[]; warnings: string[]; programs?: FoundProgram[] }> {
  try {
    const { all } = checkLock(skill, { project: caller.project, home: caller.userHome });
    const { environments, env } = await installedPackages(services, caller, host, all);
    const { rules } = await currentRules(services, caller);
    const { capabilities } = await scanReportOn(services, skill, rules);
    const { requests, notes } = (await loadResolver()).findPackages(skill, capabilities.imports);

    const missing = unmetRequirements(skill, services, env);
    const warnings = [...notes];
    for (const request of await absentPackages(host, skill, environments, requests)) {
      const problem = `the ${request.ecosystem} package ${request.name} is not installed (${request.from})`;
      const fix = await installCommand(caller, skill, [request]);
      if (isNeeded(request)) missing.push({ problem, fix });
      else warnings.push(`${problem}. If you need it: ${fix}`);
    }
    const provided = ["python", ...skill.files.map(({ path }) => basename(path))];
    const { bins, anyBins } = skill.requires;
    const started = capabilities.programs.filter((name) => !provided.includes(name));
    const used = [...bins, ...anyBins, ...started].filter((name) => programName.safeParse(name).success);
    const programs = await findInside(services, host, { skill, environments, level }, used);
    const hasAlternative = programs.some(({ name, path }) => path && anyBins.includes(name));
    for (const { name } of programs.filter(({ path }) => path === null)) {
      const found = findProgram(name, pathFolders(env));
      const problem = `its sandbox does not have ${found}`;
      const fix = `cordon allow ${shellWord(skill.path)} execute=${name}`;
      const isRequired = bins.includes(name) || (anyBins.includes(name) && !hasAlternative);
      if (found && isRequired) missing.push({ problem, fix });
      else if (found) warnings.push(`it may start ${name}, but ${problem}. If you need it: ${fix}`);
      else if (!bins.includes(name) && !anyBins.includes(name))
        warnings.push(
          `it may start ${name}, which is not on PATH. Install it with your system's package manager.`,
        );
    }
    return { missing, warnings, programs };
  } catch (error) {
    if (!(error instanceof CordonError)) throw error;
    const stopped = { problem: error.message.replace(/\.$/, ""), fix: error.fix };
    return { missing: [stopped, ...unmetRequirements(skill, services, caller.env)], warnings: [] };
  }
}

export interface Diagnosis {
  ok: boolean;
  /** Absent when the sandbox does not start. */
  sandbox?: { backend: BackendName; workspace: string; limitsBy: string; guarantees: string[] };
  probes: Probe[];
  /** The programs that the named skill requires, may start or is allowed. */
  programs: FoundProgram[];
  /** What the named skill needs and this machine lacks. */
  missing: Unmet[];
  warnings: string[];
  error?: ErrorReport;
}

function watching({ attempts = [] }: Outcome): string {
  if (!SANDBOX.hasOwnLoopback)
    return "Denials: read from the system log. Only clients that use a proxy reach the network.";
  return attempts.some(({ action }) => action === "unwatched" || action === "unreadable")
    ? "Denials: runs cannot be watched here, so denied files and programs are not listed, and only clients that use a proxy reach the network. Watching needs Linux 5.6, leave to trace child processes, and no outer sandbox that watches too."
    : "Denials: observed. Any client reaches an allowed host.";
}

const LIMITS = {
  cgroup: "Memory and processes: enforced by the kernel.",
  watcher:
    "Memory and processes: polled every 10 ms, so a run can briefly overshoot. On Linux the kernel enforces them for root, after a login through systemd, and in a service with Delegate=yes.",
};

export async function diagnose(services: Services, caller: Caller, reference?: string): Promise<Diagnosis> {
  const loaded = await currentSettings(services, caller);
  const skill = reference === undefined ? undefined : resolveSkill(services, caller, reference);
  const host = hostOf(services, caller, loaded);
  const lacks = skill && (await missingFor(services, caller, host, skill, loaded.settings.level));
  const programs = lacks?.programs ?? [];
  const missing = lacks?.missing ?? [];
  const warnings = [...loaded.warnings, ...(lacks?.warnings ?? [])];
  try {
    refuseToRunOnWindows();
    // Nothing runs while the log cannot be written.
    if (services.sharedUrl) await queryAudit(services.shared, { limit: 1 });
    const { probes, run, error: unproven } = await prove(host);
    warnings.push(...SANDBOX.shortcomings(SANDBOX.programs(host)));
    const { limitsBy } = run.outcome;
    const workspace = run.layerMode ?? "copy";
    const guarantees = [...SANDBOX.guarantees(workspace), LIMITS[limitsBy], watching(run.outcome)];
    const [lack] = missing;
    const error =
      unproven ??
      (lack &&
        new CordonError("REQUIREMENT_MISSING", `${reference} cannot run here: ${lack.problem}.`, lack));
    const sandbox = { backend: SANDBOX.name, workspace, limitsBy, guarantees };
    return { ok: error === undefined, sandbox, probes, programs, missing, warnings, error: error?.toJSON() };
  } catch (error) {
    return {
      ok: false,
      probes: [],
      programs,
      missing,
      warnings,
      error: toCordonError(error, FIX_IN_DOCTOR).toJSON(),
    };
  }
}
