// A waiting request with all that a person needs to judge it, and a yes that holds only for what they saw.

import {
  type Caller,
  everApproved,
  isPartlyHidden,
  noSuchRequest,
  type PendingRequest,
  pendingRequests,
  storedRequests,
} from "../../consent/index.js";
import { CordonError } from "../../errors.js";
import { approvalDigest, assessSkill, concernsAbout } from "../../gate/index.js";
import { hashJson } from "../../hash.js";
import { formatPermission } from "../../policy/index.js";
import type { Services } from "../../run/index.js";
import { isDiffPartial, loadSkill, type Skill } from "../../skill/index.js";
import { approveRequest } from "../inside/person-requests.js";
import { withCode } from "./skills.js";

const LISTED_CHARACTERS = 200;

function skillThatAsked({ skill, digest }: Pick<PendingRequest, "skill" | "digest">): Skill | undefined {
  try {
    const now = skill && loadSkill(skill.root);
    return now && approvalDigest(now) === digest ? now : undefined;
  } catch (error) {
    if (error instanceof CordonError) return undefined;
    throw error;
  }
}

/** The skill's findings, by the id that each has as a concern. */
async function evidence(services: Services, caller: Caller, skill: Skill, request: PendingRequest) {
  const { status, review } = await assessSkill(services, caller, skill);
  const ids = concernsAbout(review.report.findings).map(({ id }) => id);
  const isAsked = (id = "") => request.concerns.some((concern) => concern.id === id);
  const asked = withCode(
    skill,
    review.report.findings.filter((_, index) => isAsked(ids[index])),
  );
  const findings = new Map(ids.filter(isAsked).map((id, index) => [id, asked[index]]));
  return { findings, about: { ...status, description: skill.description, version: skill.version } };
}

/** One line about each waiting request, oldest first. */
export async function listRequests(services: Services) {
  const waiting = (await storedRequests(services)).filter(({ isWaiting }) => isWaiting);
  const known = new Map<string, boolean>();
  function isOutdated({ skill, digest }: Pick<PendingRequest, "skill" | "digest">): boolean {
    if (skill === undefined) return false;
    const key = `${digest} ${skill.root}`;
    if (!known.has(key)) known.set(key, skillThatAsked({ skill, digest }) === undefined);
    return known.get(key) === true;
  }
  return waiting.map(({ leftAt, request: { id, skill, digest, action, concerns, install, call } }) => ({
    outdated: isOutdated({ skill, digest }),
    id,
    time: leftAt.toISOString(),
    kind: install ? ("install" as const) : call ? ("call" as const) : ("run" as const),
    name: skill?.name ?? install?.map(({ name }) => name).join(", "),
    action: action.slice(0, LISTED_CHARACTERS),
    concernCount: concerns.filter(({ id }) => id !== "install").length,
  }));
}

/** `shown` is a hash of the rest, by which a yes names what it is for. */
export async function reviewRequest(services: Services, caller: Caller, id: string) {
  const request = (await pendingRequests(services)).find((pending) => pending.id === id);
  if (request === undefined) throw noSuchRequest(id);
  const skill = skillThatAsked(request);
  const { findings, about } = skill ? await evidence(services, caller, skill, request) : {};

  // What a person approved for another version of the skill.
  const earlier = (await everApproved(services.store, request.skill?.root ?? "")).map(formatPermission);
  const review = {
    ...request,
    permissions: request.permissions.map((item) => ({
      ...item,
      earlier: earlier.includes(formatPermission(item)),
    })),
    concerns: request.concerns.map((concern) => ({ ...concern, finding: findings?.get(concern.id) })),
    about,
    // The skill's files are no longer those that asked, so its code cannot be shown.
    outdated: request.skill !== undefined && skill === undefined,
    extendsToFolder: request.extendsToFolder === true,
    // Part of the command or input looked like a secret and was not stored. A yes covers that part too.
    partlyHidden: isPartlyHidden(request),
    isDiffPartial: request.install?.some(({ change }) => isDiffPartial(change?.diff ?? "")) === true,
  };
  return { ...review, shown: hashJson(review) };
}

export const partialDiffError = (command: string): CordonError =>
  new CordonError("CONFLICT", "Part of the change cannot be shown here, so nothing was approved.", {
    fix: `Read the files themselves, and then run \`${command}\` in a terminal.`,
  });

/** Approves a request if a review of it now would be the one whose `shown` is given. */
export async function approveAsShown(
  services: Services,
  caller: Caller,
  id: string,
  shown: string,
): Promise<void> {
  const review = await reviewRequest(services, caller, id);
  if (review.outdated) {
    throw new CordonError("CONFLICT", "The skill has changed since it asked, so nothing was approved.", {
      fix: "Reject this request. The skill's next call leaves one for what it is now.",
    });
  }
  if (review.shown !== shown) {
    throw new CordonError("CONFLICT", "The request is no longer as it was shown, so nothing was approved.", {
      fix: "Read it again.",
    });
  }
  if (review.isDiffPartial) throw partialDiffError(`cordon approve ${id}`);
  // A stored request never changes, and a yes is to its digest. So later edits to the skill gain nothing.
  await approveRequest(services, caller, id);
}
