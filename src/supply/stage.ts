// Judges one fetched skill: its signature, scan, trust, packages and permissions. Nothing is installed yet.

import { allowancesOf, type InstallReview, refuseInvalidSignature, signatureOf } from "../consent/index.js";
import type { DependencyPlan } from "../dependencies/index.js";
import {
  approvalDigest,
  isApproved,
  offersFor,
  provenanceOf,
  refuseUnsafe,
  requestForAnyRun,
  reviewSkill,
} from "../gate/index.js";
import { onWindows } from "../policy/index.js";
import {
  type LockedSkill,
  lockedContent,
  readLoadTimeCode,
  readSkillFile,
  type Skill,
  sortedJson,
} from "../skill/index.js";
import { withStep } from "../steps.js";
import type { Candidate } from "./candidates.js";
import { type StagedPackages, stagePackages } from "./packages.js";
import { type Placement, planPlacement, skillAt } from "./placement.js";
import type { InstallSession } from "./session.js";
import { describeSource } from "./source.js";
import { compareVersions, type SkillVersion } from "./version-change.js";
import { requireWhole } from "./whole-skill.js";

const MAX_QUOTED_CHARACTERS = 160;

const clipped = (code: string): string =>
  code.length > MAX_QUOTED_CHARACTERS ? `${code.slice(0, MAX_QUOTED_CHARACTERS)}…` : code;

export interface Staged extends Placement {
  entry: LockedSkill;
  review: InstallReview;
  /** A person must say yes before its runs are approved. */
  asks: boolean;
  packages: StagedPackages;
  /** Present when its packages wait for that yes. Stages it again, with them resolved. */
  afterYes?: () => Promise<Staged>;
}

function entryFor(candidate: Candidate, plan: DependencyPlan | undefined, before?: LockedSkill): LockedSkill {
  const { skill, source, siblings, indirect } = candidate;
  const dependencies = plan ? plan.locked : before?.dependencies;
  // Windows shows no executable bits, and must not strip them from a lock that others use.
  const marked = (path: string) => onWindows() && before?.executable?.includes(path) === true;
  const files = skill.files.map((file) => ({ ...file, executable: file.executable || marked(file.path) }));
  return JSON.parse(
    sortedJson({
      source,
      ...lockedContent({ ...skill, files }),
      permissions: skill.permissions,
      dependencies: Object.keys(dependencies ?? {}).length > 0 ? dependencies : undefined,
      siblings: siblings.length > 0 ? siblings : undefined,
      indirect: (indirect && (before === undefined || before.indirect)) || undefined,
    }),
  );
}

async function installedVersion(
  session: InstallSession,
  root: string,
  entry: LockedSkill,
): Promise<SkillVersion> {
  const { services, caller, settings } = session;
  const skill = skillAt(root);
  if (skill?.digest !== entry.digest) return { entry };
  const { report } = await reviewSkill(services, caller, skill, settings);
  return { entry, judged: { skill, report, signature: await signatureOf(services, skill) } };
}

/** Installing approves none of this code. Claude Code's hook asks about it separately. */
function loadTimeNotes(skill: Skill): string[] {
  const file = skill.files.find(({ path, link }) => /^skill\.md$/i.test(path) && !link);
  if (file === undefined) return [];
  const { commands, hooks } = readLoadTimeCode(readSkillFile(skill, file).toString());
  if (commands.length + hooks.length === 0) return [];
  return [
    "It has code that Claude Code runs outside the sandbox on loading it. Once connected, Cordon stops that until you approve it separately.",
    ...hooks.map((text) => `Its hooks: ${clipped(text)}`),
    ...commands.map((text) => `On loading: ${clipped(text)}`),
  ];
}

/** With `pinned`, the candidate restores that entry and its packages; otherwise they are resolved now. */
export async function stage(
  session: InstallSession,
  candidate: Candidate,
  pinned?: LockedSkill,
): Promise<Staged> {
  const { services, caller, settings } = session;
  const { name, skill } = candidate;
  if (!pinned) requireWhole(skill, candidate.source.type === "git");
  const placement = await planPlacement(session, candidate, pinned !== undefined);
  const { root, before, present, origin, known, supplants } = placement;

  const signature = await signatureOf(services, skill);
  refuseInvalidSignature(name, signature);
  const review = await withStep(`Scanning ${name}`, () =>
    reviewSkill(services, caller, skill, settings, provenanceOf(origin, signature)),
  );
  refuseUnsafe(services, caller, skill, review);

  const earlier = supplants ? undefined : before;
  const packages = await stagePackages(session, { skill, report: review.report, earlier, pinned });
  const entry = pinned ?? entryFor(candidate, packages.plan, earlier);
  const old = earlier && (await installedVersion(session, root, earlier));
  const differs =
    old &&
    sortedJson([entry.digest, entry.dependencies]) !== sortedJson([before?.digest, before?.dependencies]);
  const current = { entry, judged: { skill, report: review.report, signature } };
  const change = differs ? await compareVersions(old, current, present) : undefined;

  // An approval carries over to a version in which nothing grew, if this user gave it.
  const carried = change?.grown.length === 0 ? old?.judged?.skill : undefined;
  const request = await requestForAnyRun(services, { skill, root, supplants }, review, [entry]);
  const inherited =
    carried &&
    (await requestForAnyRun(services, { skill, root, digest: approvalDigest(carried) }, review, [entry]));
  const approved = (known && isApproved(request)) || (inherited && isApproved(inherited));
  const allowNames = [...(session.packages.allowNames ?? []), ...packages.concerns.map(({ name }) => name)];
  const accepting = { ...session, packages: { ...session.packages, allowNames } };

  const allowances = supplants ? [] : await allowancesOf(services, { root });
  const { score, tier, decision, reason } = review.trust;
  return {
    ...placement,
    entry,
    asks: supplants || packages.concerns.length > 0 || !approved,
    packages,
    afterYes: packages.concerns.length > 0 && !packages.plan ? () => stage(accepting, candidate) : undefined,
    review: {
      ...{ name, version: skill.version, description: skill.description, path: root, digest: skill.digest },
      source: describeSource(entry.source),
      linked: entry.indirect === true,
      signature,
      trust: { score, tier, decision, reason },
      risk: review.report.risk,
      findings: review.report.findings,
      permissions: request.permissions.map(({ key, value }) => ({ key, value })),
      offers: offersFor(skill, review.report.capabilities, allowances, caller, services),
      packages: packages.lines,
      notes: [...loadTimeNotes(skill), ...candidate.notes, ...skill.warnings],
      change,
    },
  };
}
