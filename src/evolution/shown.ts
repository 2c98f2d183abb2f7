// A proposal as a person sees it, with its permissions marked by what is approved and rejected now.
import { CordonError } from "../errors.js";
import { isCoveredBy, type PermissionItem, spell } from "../policy/index.js";
import {
  approvalDigest,
  approvedFor,
  type Context,
  rejectedFor,
  resolveSkill,
  sha256,
} from "../runtime/index.js";
import { isAmong, type Kept, OPEN, type Proposal } from "./proposal.js";
import { findProposals } from "./records.js";

type Subject = Pick<Kept, "target" | "digest" | "path">;

/** What approvals of the installed version are bound to, or with none, those of the proposed content. */
function digestInForce(context: Context, { digest }: Subject, root: string): string {
  try {
    return approvalDigest(resolveSkill(context, root));
  } catch (error) {
    if (error instanceof CordonError) return digest;
    throw error;
  }
}

/** Where the permissions that a proposed skill would hold stand with the user. */
export async function consentFor(context: Context, proposal: Subject, held: PermissionItem[]) {
  const { target: name, path: root } = proposal;
  if (root === null) return { unapproved: [], rejected: [], isRejected: false };
  const subject = { skill: { name, root }, digest: digestInForce(context, proposal, root) };
  const approved = await approvedFor(context.store, subject);
  const refused = await rejectedFor(context.store, subject);
  const dropped = (await findProposals(context, { statuses: ["rejected"] })).filter(
    ({ path }) => path === root,
  );
  const hadNo = [...refused.items, ...dropped.flatMap(({ permissions }) => permissions.held)].map(spell);
  const unapproved = held.filter((item) => !isCoveredBy(item, approved.items));
  return {
    unapproved,
    rejected: unapproved.filter((item) => hadNo.includes(spell(item))),
    isRejected: refused.asItIs,
  };
}

export async function shown(context: Context, { internal: _, ...proposal }: Kept): Promise<Proposal> {
  const { digest, tier, why, findings } = proposal;
  const { unapproved = [], rejected = [] } = isAmong(OPEN, proposal)
    ? await consentFor(context, proposal, proposal.permissions.held)
    : {};
  const permissions = { ...proposal.permissions, unapproved, rejected };
  return { ...proposal, permissions, review: sha256([digest, tier, why, findings, permissions]) };
}
