// Makes the request that a person is shown.
import {
  formatPermission,
  type PermissionItem,
  type Permissions,
  permissionsNotCoveredBy,
  requestedPermissions,
  withItems,
} from "../policy/index.js";
import type { Skill } from "../skill/index.js";
import type { ApprovalRequest, Concern } from "./approval-request.js";
import type { Coverage } from "./coverage.js";

/** The question that a person must have answered for `asked` and the user's allowances. */
export function describeRequest(
  { skill, digest, action, title }: { skill?: Skill; digest: string; action: string; title?: string },
  asked: {
    permissions: Permissions;
    allowances: PermissionItem[];
    concerns: Concern[];
  },
  approved: Coverage,
): ApprovalRequest {
  const beyond = (permissions: Permissions, held?: PermissionItem[]) =>
    new Set(permissionsNotCoveredBy(permissions, held).map(formatPermission));
  const permissions = withItems(asked.permissions, asked.allowances);
  const [open, own] = [beyond(permissions, approved.items), beyond(asked.permissions)];
  const preset = skill?.permissions ? new Set() : beyond(requestedPermissions(undefined, "command"));
  const marksOf = (text: string) =>
    ({
      origin: !own.has(text) ? "allowed" : preset.has(text) ? "preset" : "declared",
      approved: !open.has(text),
    }) as const;
  return {
    ...{ skill: skill && { name: skill.name, root: skill.root }, digest, ...(title && { title }), action },
    permissions: permissionsNotCoveredBy(permissions).map((item) => ({
      ...item,
      ...marksOf(formatPermission(item)),
    })),
    concerns: asked.concerns.map((concern) => ({
      ...concern,
      approved: approved.concerns.includes(concern.id),
    })),
    offers: [],
  };
}
