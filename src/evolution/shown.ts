// A proposal as a person sees it, with its permissions marked by what is approved and rejected now.

import { approvedFor, type Caller, rejectedFor } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { approvalDigest, resolveSkill } from "../gate/index.js";
import { hashJson } from "../hash.js";
import { formatPermission, isCoveredBy, type PermissionItem } from "../policy/index.js";
import type { Services } from "../run/index.js";
import { isAmong, type Kept, OPEN, type Proposal } from "./proposal.js";
import { findProposals } from "./records.js";

type Subject = Pick<Kept, "target" | "digest" | "path">;

/** What approvals of the installed version are bound to, or with none, those of the proposed content. */
function digestInForce(services: Services, caller: Caller, { digest }: Subject, root: string): string {
  try {
    return approvalDigest(resolveSkill(services, caller, root));
  } catch (error) {
    if (error instanceof CordonError) return digest;
    throw error;
  }
}

/** Where the permissions that a proposed skill would hold stand with the user. */
export async function consentFor(
  services: Services,
  caller: Caller,
  proposal: Subject,
  held: PermissionItem[],
) {
  const { target: name, path: root } = proposal;
  if (root === null) return { unapproved: [], rejected: [], isRejected: false };
  const subject = { skill: { name, root }, digest: digestInForce(services, caller, proposal, root) };
  const approved = await approvedFor(services.store, subject);
  const refused = await rejectedFor(services.store, subject);
  const dropped = (await findProposals(services, caller, { statuses: ["rejected"] })).filter(
    ({ path }) => path === root,
  );
  const hadNo = [...refused.items, ...dropped.flatMap(({ permissions }) => permissions.held)].map(
    formatPermission,
  );
  const unapproved = held.filter((item) => !isCoveredBy(item, approved.items));
  return {
    unapproved,
    rejected: unapproved.filter((item) => hadNo.includes(formatPermission(item))),
    isRejected: refused.asItIs,
  };
}

export async function shown(
  services: Services,
  caller: Caller,
  { internal: _, ...proposal }: Kept,
): Promise<Proposal> {
  const { digest, tier, why, findings } = proposal;
  const { unapproved = [], rejected = [] } = isAmong(OPEN, proposal)
    ? await consentFor(services, caller, proposal, proposal.permissions.held)
    : {};
  const permissions = { ...proposal.permissions, unapproved, rejected };
  return { ...proposal, permissions, review: hashJson([digest, tier, why, findings, permissions]) };
}
