// A staged skill's packages: what the screen says of them, and which names its yes accepts.
import type { DependencyPlan, PackageConcern } from "../dependencies/index.js";
import { environmentOf, loadResolver, packagesIn } from "../gate/index.js";
import type { ScanReport } from "../scan/index.js";
import type { LockedSkill, Skill } from "../skill/index.js";
import type { Session } from "./session.js";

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

const hasPerson = ({ caller, settings }: Session): boolean => caller.approver.isInteractive && !settings.yes;

/** What this user has already let be installed for the skill needs no second answer, and may not quietly go. */
async function resolved(session: Session, { skill, report, earlier }: Subject): Promise<StagedPackages> {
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
  const plan = await planDependencies(wanted, options);
  return { plan, lines: describePlan(plan), concerns: [] };
}

/** Planning a locked set downloads nothing, so its unlisted names can wait for the screen. */
async function restored(session: Session, entry: LockedSkill): Promise<StagedPackages> {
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
  const plan = await planLocked(packages.locked, { ...session.packages, allowNames, confirm });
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

export function stagePackages(session: Session, subject: Subject): Promise<StagedPackages> {
  if (session.options.skipPackages) return skipped(subject.pinned ?? subject.earlier);
  return subject.pinned ? restored(session, subject.pinned) : resolved(session, subject);
}
