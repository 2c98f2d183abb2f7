// A staged skill's packages: what the screen says of them, which names its yes accepts, and their builds.

import { cpSync, existsSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { LoadedSettings } from "../config/index.js";
import { type Caller, logDecision } from "../consent/index.js";
import type { BuildJob, DependencyPlan, PackageConcern, PlanOptions } from "../dependencies/index.js";
import { CordonError } from "../errors.js";
import {
  authorizeAndRun,
  environmentOf,
  installHost,
  loadResolver,
  packageAdditions,
  packagesIn,
} from "../gate/index.js";
import { hostOf, runPipInSandbox, type Services } from "../run/index.js";
import { type Addition, removeTree } from "../sandbox/index.js";
import type { ScanReport } from "../scan/index.js";
import type { LockedSkill, Skill } from "../skill/index.js";
import { withStep } from "../steps.js";
import type { InstallOptions, InstallSession } from "./session.js";

/** @limit A package's own build */
const BUILD_SECONDS = 900;

export interface StagedPackages {
  /** Absent when there are none, they are skipped, or resolving them waits for a yes to `concerns`. */
  plan?: DependencyPlan;
  lines: string[];
  /** Names that are not on the list, and that a person's yes to the screen accepts. */
  concerns: PackageConcern[];
}

interface Subject {
  skill: Skill;
  report: ScanReport;
  /** The entry of the version that it replaces. */
  earlier?: LockedSkill;
  /** The entry that it restores. */
  pinned?: LockedSkill;
}

const hasPerson = ({ caller, settings }: InstallSession): boolean =>
  caller.approver.isInteractive && !settings.yes;

/** What this user has already let be installed for the skill needs no second answer, and may not quietly go. */
async function resolved(
  session: InstallSession,
  { skill, report, earlier }: Subject,
): Promise<StagedPackages> {
  const { awaitingConsent, describePlan, findPackages, lockedRequirements, planDependencies } =
    await loadResolver();
  const installed =
    earlier && (await environmentOf(earlier, session.packages.host)) && (await packagesIn(earlier));
  const had = lockedRequirements(installed?.locked ?? {}).map(({ name }) => name);
  const { requests, notes } = findPackages(skill, report.capabilities.imports);
  const firm = requests.map((one) => ({ ...one, suggested: one.suggested && !had.includes(one.name) }));
  const wanted = { requests: firm, notes };
  const options = { ...session.packages, allowNames: [...(session.packages.allowNames ?? []), ...had] };
  if (hasPerson(session)) {
    // A guess that was left out of this version is not raised again by every update.
    const waiting = await awaitingConsent(wanted, options, earlier?.digest !== skill.digest);
    if (waiting.concerns.length > 0) return waiting;
  }
  const plan = await withStep(`Resolving the packages of ${skill.name}`, () =>
    planDependencies(wanted, options),
  );
  return { plan, lines: describePlan(plan), concerns: [] };
}

/** Planning a locked set downloads nothing, so its unlisted names can wait for the screen. */
async function restored(session: InstallSession, entry: LockedSkill): Promise<StagedPackages> {
  const packages = await packagesIn(entry);
  if (packages === undefined) return { lines: [], concerns: [] };
  const { describePlan, lockedPackages, planLocked } = await loadResolver();
  const installed = await environmentOf(entry, session.packages.host);
  const allowNames = installed
    ? lockedPackages(packages.locked).map(({ name }) => name)
    : session.packages.allowNames;
  let concerns: PackageConcern[] = [];
  const confirm = async (open: PackageConcern[]) => {
    concerns = open;
    return hasPerson(session);
  };
  const plan = await withStep("Checking the locked packages", () =>
    planLocked(packages.locked, { ...session.packages, allowNames, confirm }),
  );
  return { plan, lines: describePlan(plan), concerns };
}

/** The entry keeps its packages and a yes approves runs with them, so they are named all the same. */
async function skipped(entry: LockedSkill | undefined): Promise<StagedPackages> {
  const packages = entry && (await packagesIn(entry));
  const requirements = packages ? (await loadResolver()).lockedRequirements(packages.locked) : [];
  const lines = requirements.map(
    ({ spec, ecosystem }) => `${spec} (${ecosystem}; locked, not installed now)`,
  );
  return { lines, concerns: [] };
}

export function stagePackages(session: InstallSession, subject: Subject): Promise<StagedPackages> {
  if (session.options.skipPackages) return skipped(subject.pinned ?? subject.earlier);
  return subject.pinned ? restored(session, subject.pinned) : resolved(session, subject);
}

/** With no network, node-gyp cannot download the headers of the Node.js that it builds for. */
function nodeHeaders(): Addition {
  const prefix = dirname(dirname(process.execPath));
  const path = join(prefix, "include/node");
  return existsSync(path)
    ? { mounts: [{ kind: "read", path, source: path }], env: { npm_config_nodedir: prefix } }
    : {};
}

/** A package's own build code, which the user approved by name, runs through the gate like any other command. */
export async function runBuild(services: Services, caller: Caller, job: BuildJob): Promise<void> {
  const { label, command, folder, tools, files = [] } = job;
  // The job's folder is inside Cordon's own, which no sandbox may see.
  const workspace = realpathSync(mkdtempSync(join(tmpdir(), "cordon-build-")));
  try {
    cpSync(folder, workspace, { recursive: true, verbatimSymlinks: true });
    const call = { command, yes: true, level: 3, fresh: true, limits: { timeoutSeconds: BUILD_SECONDS } };
    const mounts = files.map((file) => ({ kind: "read", ...file }) as const);
    const additions = [...packageAdditions(tools ? [tools] : [], call.level), nodeHeaders(), { mounts }];
    const inWorkspace = caller.at({ project: workspace, cwd: workspace });
    const { error } = await authorizeAndRun(services, inWorkspace, {
      kind: "command",
      call,
      additions,
      isBuild: true,
    });
    if (error) {
      throw new CordonError("PACKAGE_UNAVAILABLE", `The build of ${label} failed. ${error.message}`, {
        fix: "A build has no network and only this machine's compilers. Install what it names, or use a prebuilt release.",
      });
    }
    await removeTree(folder);
    cpSync(workspace, folder, { recursive: true, verbatimSymlinks: true });
  } finally {
    await removeTree(workspace);
  }
}

/** For a reported name deep in a tree, which only resolving brings to light. */
async function confirmPackages(services: Services, caller: Caller, open: PackageConcern[]): Promise<boolean> {
  const action = "download packages";
  const concerns = open.map(({ name, message }) => ({
    id: `package:${name}`,
    text: message,
    approved: false,
  }));
  const request = { digest: "", action, permissions: [], concerns, offers: [], install: [] };
  const answer = await caller.approver.ask({ kind: "request", request });
  if (answer === "pending") return false;
  const approved = answer !== "no";
  const details = { action, concerns: concerns.map(({ id }) => id), approved, by: "prompt" };
  await logDecision(services, caller, { event: "confirmation_response", details });
  return approved;
}

export function packageOptions(
  services: Services,
  caller: Caller,
  options: InstallOptions,
  loaded: LoadedSettings,
): PlanOptions {
  const host = hostOf(services, caller, loaded);
  const builds = {
    allowed: options.allowBuild ?? [],
    run: (job: BuildJob) => runBuild(services, caller, job),
  };
  return {
    host: { ...installHost(services, caller, host), builds, runPip: (job) => runPipInSandbox(host, job) },
    services: loaded.settings,
    allowUnknown: options.allowUnknownPackages,
    allowNames: options.allowPackages,
    confirm: loaded.settings.yes ? undefined : (open) => confirmPackages(services, caller, open),
  };
}
