// The decision whether a run may go ahead, and with which permissions. Nothing here reads, asks or writes.

import { allowedPrograms } from "./bash-command.js";
import { withLogins } from "./logins.js";
import { type PermissionItem, patchOf, permissionsNotCoveredBy } from "./permission-items.js";
import type { DeclaredPermissions, Limits, Permissions } from "./permissions.js";
import { addPermissions, capLimits, requestedPermissions } from "./presets.js";
import { maskedPrograms } from "./programs.js";
import { proposedSecret } from "./secret-bindings.js";

/** What a skill's permissions are worked out from. */
interface Declaration {
  permissions?: DeclaredPermissions;
  requires: { bins: string[]; anyBins: string[]; env: string[] };
  allowedTools: Parameters<typeof allowedPrograms>[0];
  primaryEnv?: string;
  tools: { timeoutSeconds?: number }[];
}

export const withItems = (permissions: Permissions, items: PermissionItem[]): Permissions =>
  items.map(patchOf).reduce(addPermissions, permissions);

/** What a skill asks for. What the user adds is not in it, but shapes the proposal for its main credential. */
export function skillPermissions(
  skill: Declaration | undefined,
  use: "tool" | "command",
  timeoutSeconds?: number,
  userItems: PermissionItem[] = [],
): Permissions {
  let permissions = requestedPermissions(skill?.permissions, use);
  if (skill && skill.permissions === undefined) {
    // With no permissions block, `requires` and `allowed-tools` are the nearest thing to a declaration.
    const { bins, anyBins, env } = skill.requires;
    const programs = permissions.execute ? maskedPrograms(true, 3) : [];
    const named = [...bins, ...anyBins, ...allowedPrograms(skill.allowedTools)];
    permissions = addPermissions(permissions, {
      env: env.filter((name) => name !== skill.primaryEnv),
      execute: programs.filter((name) => named.includes(name)),
    });
  }
  const secrets = proposedSecret(withItems(permissions, userItems), skill?.primaryEnv);
  return addPermissions(permissions, {
    secrets,
    ...(timeoutSeconds !== undefined && { limits: { timeoutSeconds } }),
  });
}

/** The most that any of a skill's tools or commands asks for. */
export function widestPermissions(skill: Declaration, userItems: PermissionItem[] = []): Permissions {
  const { timeoutSeconds } = skillPermissions(skill, "command").limits;
  const longest = Math.max(timeoutSeconds, ...skill.tools.map((tool) => tool.timeoutSeconds ?? 0));
  return skillPermissions(skill, "command", longest, userItems);
}

export interface DecisionFacts {
  /** What the skill or the command asks for. */
  asked: Permissions;
  /** What the user has added to the skill permanently. They need a new yes whenever the skill changes. */
  allowances: PermissionItem[];
  /** What the caller's flags add for this run. Like the settings' limits, these need no approval. */
  flags: PermissionItem[];
  settings: { limits: Partial<Limits>; ceilings: Partial<Limits> };
  /** The ids of the findings and other concerns that a person must accept. */
  concerns: string[];
  /** What a person has approved for this content. */
  approved: { items: PermissionItem[]; concerns: string[] };
  /** The latest answer to this same question was no. */
  wasRejected: boolean;
  /** This one call needs a yes of its own, and has had none. */
  needsCallApproval: boolean;
  /** It is an example of a proposed skill, which asks nobody and gets none of the user's additions. */
  isTrial: boolean;
  /** The command itself holds code with a high finding. */
  hasFlaggedCode: boolean;
}

export type Decision =
  | { verdict: "allow"; permissions: Permissions }
  | { verdict: "ask" }
  | { verdict: "refuse"; reason: string; fix: string };

export function decide(facts: DecisionFacts): Decision {
  const { asked, approved, settings } = facts;
  const allow = (held: Permissions, flags: PermissionItem[]): Decision => {
    const granted = withLogins(withItems(addPermissions(held, { limits: settings.limits }), flags));
    return {
      verdict: "allow",
      permissions: { ...granted, limits: capLimits(granted.limits, settings.ceilings) },
    };
  };
  if (facts.isTrial && facts.hasFlaggedCode) {
    const reason = "The example's command holds code with a high finding.";
    return { verdict: "refuse", reason, fix: "Move the code to one of the skill's scripts." };
  }
  if (facts.isTrial) return allow(asked, []);

  const wanted = withItems(asked, facts.allowances);
  const isCovered =
    permissionsNotCoveredBy(wanted, approved.items).length === 0 &&
    facts.concerns.every((id) => approved.concerns.includes(id));
  return isCovered && !facts.wasRejected && !facts.needsCallApproval
    ? allow(wanted, facts.flags)
    : { verdict: "ask" };
}
