// The end that every installing command shares: one question, the packages, one transaction, then the records.

import { join } from "node:path";
import {
  advanceYes,
  type Choice,
  dropAnswered,
  forgetApproval,
  type InstallReview,
  obtainApproval,
} from "../consent/index.js";
import type { Environment } from "../dependencies/index.js";
import { CordonError } from "../errors.js";
import { loadResolver, packagesIn } from "../gate/index.js";
import { syncSkillLinks } from "../links/index.js";
import { isAtLeast } from "../scan/index.js";
import { type Lock, lockedSkill, sortedJson } from "../skill/index.js";
import { withStep } from "../steps.js";
import { approveRuns, forgetConsent, installRequest, recordInstall } from "./installs.js";
import { stopLiveRuns } from "./live-runs.js";
import { contentAt, requireUnedited, skillAt } from "./placement.js";
import { type InstallSession, orSkip } from "./session.js";
import type { Staged } from "./stage.js";
import { changeSkills, type SkillChange } from "./transaction.js";

export interface InstallResult {
  /** False when some skill was skipped. */
  ok: boolean;
  lockFile: string;
  /** The skills that were installed or changed. `setAside` is where a replaced folder with edits now is. */
  skills: (InstallReview & { approved: boolean; setAside?: string })[];
  unchanged: string[];
  skipped: InstallSession["skipped"];
  warnings: string[];
  /** The `ask` function was shown these skills. */
  prompted: boolean;
}

/** A skill is not changed without the ones that it links to. */
function withTheirSiblings(session: InstallSession, all: Staged[]): Staged[] {
  const lacking = ({ entry }: Staged) => session.skipped.find(({ name }) => entry.siblings?.includes(name));
  const stranded = all.find(lacking);
  const cause = stranded && lacking(stranded);
  if (!stranded || !cause) return all;
  const message = `${stranded.name} links to ${cause.name}, which was skipped.`;
  session.skipped.push({ name: stranded.name, error: { ...cause.error, message } });
  const rest = all.filter((other) => other !== stranded);
  return withTheirSiblings(session, rest);
}

/** Returns whether the skills that needed a yes got one, or the choice of offers that came with it. */
async function ask(session: InstallSession, all: Staged[]): Promise<boolean | Choice> {
  const { services, caller, command, settings, options } = session;
  const asking = all.filter(({ asks }) => asks);
  if (asking.length === 0) return true;
  // Restoring a lock grants nothing, so with nobody to ask it goes ahead, and each skill's first run asks.
  const unattended = command === "install" && !settings.yes && !caller.approver.isInteractive;
  if (unattended && !asking.some(({ review }) => isAtLeast(review.risk, "high"))) return false;
  const request = await installRequest(session, all);
  let choice: Choice | undefined;
  try {
    choice = await obtainApproval(services, caller, request, advanceYes(caller, settings, options));
  } catch (error) {
    if (!(error instanceof CordonError) || error.code !== "APPROVAL_REQUIRED") throw error;
    throw new CordonError(error.code, error.message, {
      fix: `${error.fix}  # then repeat this command; or repeat it with --yes`,
      details: { ...error.details, skills: request.install },
    });
  }
  // The yes is used up at once. What lasts is each skill's own approval.
  await dropAnswered(services, (other) => other.digest === request.digest);
  await forgetApproval(services.store, request.digest);
  return choice ?? true;
}

/** Resolves the packages that waited for the yes. It did not cover their advisories or a large download, so those ask again. */
async function withResolved(session: InstallSession, shown: Staged[]): Promise<Staged[]> {
  const all: Staged[] = [];
  const advised: Staged[] = [];
  for (const one of shown) {
    const { afterYes } = one;
    if (afterYes === undefined) {
      all.push(one);
      continue;
    }
    const work = async () => [{ ...(await afterYes()), asks: true }];
    const inBulk = session.command !== "add" && shown.length > 1;
    for (const done of await (inBulk ? orSkip(session, one.name, work) : work())) {
      all.push(done);
      const { plan } = done.packages;
      const isLarge = plan && (await loadResolver()).isLargeDownload(plan.downloads);
      if (plan?.advisories.length || isLarge) advised.push(done);
      else if (plan) {
        const news = [...plan.notes, ...(await loadResolver()).describeAdvisories(plan)];
        const unseen = news.filter((line) => !one.packages.lines.includes(line) && !/^Accepted: /.test(line));
        session.warnings.push(...unseen.map((line) => `${one.name}: ${line}`));
      }
    }
  }
  // The offers have had their answer, so this question is only about the advisories.
  await ask(
    session,
    advised.map((one) => ({ ...one, review: { ...one.review, offers: [] } })),
  );
  return withTheirSiblings(session, all);
}

/** Time has passed since staging, perhaps at a prompt, so the lock and the folder are looked at again. */
function changeFor(
  { scope, options }: InstallSession,
  lock: Lock,
  { name, before, entry, content, fetchedDigest }: Staged,
): SkillChange[] {
  const now = sortedJson(lockedSkill(lock, name));
  if (now !== sortedJson(before) && now !== sortedJson(entry)) {
    throw new CordonError("CONFLICT", `Another command changed ${name} in the meantime.`, {
      fix: "Run this command again.",
    });
  }
  const digest = contentAt(join(scope.skillsFolder, name))?.digest;
  const expendable = digest !== undefined && [entry.digest, fetchedDigest].includes(digest);
  if (content && !expendable && !options.force) requireUnedited(scope, name, lockedSkill(lock, name));
  return content || now !== sortedJson(entry) ? [{ name, entry, content, fetchedDigest }] : [];
}

export async function commit(
  session: InstallSession,
  staged: Staged[],
  unchanged: string[] = [],
): Promise<InstallResult> {
  const { services, caller, command, scope, settings, options, skipped, warnings } = session;
  const onScreen = withTheirSiblings(session, staged);
  const approved = await ask(session, onScreen);
  const all = await withResolved(session, onScreen);

  const environments = new Map<Staged, Environment>();
  for (const one of options.skipPackages ? [] : all) {
    const packages = await packagesIn(one.entry);
    if (!packages) continue;
    const { installPackages } = await loadResolver();
    const install = () => installPackages(packages.locked, session.packages.host);
    environments.set(one, await withStep(`Installing the packages of ${one.name}`, install));
  }
  if (all.length > 0) warnings.push(...(await stopLiveRuns(services, scope)));
  // First, so that no kill can leave the new skill with what was the old one's.
  for (const { root, supplants } of all) if (supplants) await forgetConsent(services, root);
  const aside =
    all.length > 0
      ? await changeSkills(scope, (lock) => all.flatMap((one) => changeFor(session, lock, one)))
      : undefined;

  for (const one of all) await recordInstall(session, one, environments.get(one));
  warnings.push(...(await syncSkillLinks(services, caller, [scope.root])));
  const seen = new Set(all.map(({ entry }) => entry.digest));
  const skills: InstallResult["skills"] = [];
  for (const { name, entry, review, asks } of all) {
    const skill = approved ? skillAt(review.path) : undefined;
    // A neighbour that was not shown would run under this approval too, so then the first run asks.
    const shown = skill?.digest === entry.digest && skill.siblings.every(({ digest }) => seen.has(digest));
    const choice = typeof approved === "object" ? approved : undefined;
    const offers = choice || (asks && all.length === 1 && !settings.yes) ? review.offers : [];
    const overrules = asks && advanceYes(caller, settings, options) !== "auto-approval";
    const answer = { by: `cordon ${command}`, offers, choice, overrules };
    const mayRun = shown ? await approveRuns(session, skill, answer) : !asks;
    skills.push({ ...review, approved: mayRun, setAside: aside?.get(name) });
  }
  const prompted = caller.approver.isInteractive && !settings.yes && onScreen.some(({ asks }) => asks);
  const { lockFile } = scope;
  return { ok: skipped.length === 0, lockFile, skills, unchanged, skipped, warnings, prompted };
}
