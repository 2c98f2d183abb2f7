// Makes the request that a person is shown.
import { isIP } from "node:net";
import {
  formatPermission,
  hostPattern,
  type PermissionItem,
  type Permissions,
  permissionsNotCoveredBy,
  requestedPermissions,
  variableName,
  withItems,
} from "../policy/index.js";
import { type Capabilities, declarationCoversHost } from "../scan/index.js";
import { SKILL_FOLDER_VARIABLES, type Skill } from "../skill/index.js";
import type { ApprovalRequest, Concern } from "./approval-request.js";
import type { Coverage } from "./coverage.js";

const MAX_OFFERS_OF_A_KIND = 10;
/** Set by the sandbox itself, or of no use inside it. */
const NOT_OFFERED =
  /^(HOME|PATH|PWD|USER|LOGNAME|SHELL|LANG|TMPDIR|TE?MP|PYTHON\w+|NODE_(PATH|OPTIONS)|(CORDON|SKILLLITE|XDG|LD|DYLD)_\w+|(HTTPS?|ALL|NO)_PROXY)$/i;

/** Naming an address would open it even if it is private, so only public names are offered. */
function isPublicName(address: string): boolean {
  const host = address.replace(/:\d+$/, "");
  return (
    hostPattern.safeParse(address).success &&
    /^[^*[]+\./.test(host) &&
    isIP(host) === 0 &&
    !/\.(localhost|local|internal)$/.test(host)
  );
}

/** The hosts and variables that the scan found and the skill does not have. A person takes them one by one. */
function offersFrom(capabilities: Capabilities | undefined, held: Permissions): PermissionItem[] {
  const { network, env, secrets } = held;
  const patterns = [
    ...(network === true ? ["*"] : network || []),
    ...Object.values(secrets).flatMap(({ hosts }) => hosts),
  ];
  const known = [...env, ...Object.keys(secrets), ...SKILL_FOLDER_VARIABLES];
  const offers = (key: string, values: string[] = []) =>
    values.slice(0, MAX_OFFERS_OF_A_KIND).map((value) => ({ key, value }));
  return [
    ...offers(
      "network",
      capabilities?.hosts.filter(
        (host) => isPublicName(host) && !patterns.some((one) => declarationCoversHost(one, host)),
      ),
    ),
    ...offers(
      "env",
      capabilities?.variables.filter(
        (name) => variableName.safeParse(name).success && !NOT_OFFERED.test(name) && !known.includes(name),
      ),
    ),
  ];
}

/** The question that a person must have answered for `asked` and the user's allowances. */
export function describeRequest(
  { skill, digest, action, title }: { skill?: Skill; digest: string; action: string; title?: string },
  asked: {
    permissions: Permissions;
    allowances: PermissionItem[];
    concerns: Concern[];
    capabilities?: Capabilities;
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
    offers: offersFrom(asked.capabilities, permissions),
  };
}
