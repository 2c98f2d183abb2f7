// A proposal as a person sees it, with its permissions marked by what is approved and rejected now.

import { approvedFor, rejectedFor } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { approvalDigest, resolveSkill } from "../gate/index.js";
import { hashJson } from "../hash.js";
import { formatPermission, isCoveredBy, type PermissionItem } from "../policy/index.js";
import { hasStatus, type Proposal, type ProposalRecord, UNANSWERED } from "./proposal.js";
import { findProposals, type Session } from "./records.js";

/** What approvals of the installed version are bound to, or with none, those of the proposed content. */
function digestInForce({ services, caller }: Session, { digest }: ProposalRecord, root: string): string {
  try {
    return approvalDigest(resolveSkill(services, caller, root));
  } catch (error) {
    if (error instanceof CordonError) return digest;
    throw error;
  }
}

/** Where the permissions that a proposed skill would hold stand with the user. */
export async function consentFor(session: Session, proposal: ProposalRecord, held: PermissionItem[]) {
  const { services } = session;
  const { target: name, path: root } = proposal;
  if (root === null) return { unapproved: [], rejected: [], isRejected: false };
  const subject = { skill: { name, root }, digest: digestInForce(session, proposal, root) };
  const approved = await approvedFor(services.store, subject);
  const refused = await rejectedFor(services.store, subject);
  const dropped = (await findProposals(session, { statuses: ["rejected"] })).filter(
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

export async function forDisplay(session: Session, record: ProposalRecord): Promise<Proposal> {
  const { internal: _, ...proposal } = record;
  const { digest, tier, why, findings } = proposal;
  const { unapproved = [], rejected = [] } = hasStatus(UNANSWERED, proposal)
    ? await consentFor(session, record, proposal.permissions.held)
    : {};
  const permissions = { ...proposal.permissions, unapproved, rejected };
  return { ...proposal, permissions, review: hashJson([digest, tier, why, findings, permissions]) };
}
