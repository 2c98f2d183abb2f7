// Gathers the facts for `decide`, and asks a person when it says to.
import { join, resolve } from "node:path";
import { builtFile, type LoadedSettings, type Settings } from "../config/index.js";
import {
  type AdvanceYes,
  type ApprovalRequest,
  advanceYes,
  allowancesOf,
  approvedFor,
  basesOf,
  type Caller,
  describeRequest,
  isEmpty,
  isRejected,
  logDecision,
  obtainApproval,
  requirePerson,
  trustedFolders,
  withoutCoverage,
} from "../consent/index.js";
import { CordonError, shellWord } from "../errors.js";
import { parseJson } from "../json.js";
import {
  decide,
  formatPermission,
  isWithin,
  type PermissionItem,
  type Permissions,
  patchOf,
  pathMatcher,
  skillPermissions,
  splitItem,
  widestPermissions,
  writesHost,
} from "../policy/index.js";
import {
  type Authorization,
  type CallOptions,
  holderOf,
  type Services,
  type Workload,
} from "../run/index.js";
import { type Host, requireLiveSandbox, shareablePath } from "../sandbox/index.js";
import { type LockedSkill, type Skill, skillFolders } from "../skill/index.js";
import { refuseLoosening } from "./from-inside.js";
import { approvalDigest } from "./load.js";
import { offersFor } from "./offers.js";
import { type Packages, packagesIn } from "./packages.js";
import type { Review } from "./review.js";
import type { Scanned } from "./scan.js";

/** Accepting an offered host may let the main credential go there, which needs another approval and another decision. */
const MAX_DECISIONS = 4;

/** All that is known about a request before anyone is asked. */
export interface Examined {
  call: CallOptions;
  loaded: LoadedSettings;
  settings: Settings;
  host: Host;
  workload: Workload;
  packages: Packages;
  scan: Omit<Scanned, "workload">;
}

/** The permissions that a workload runs with, once a person has approved all that needs it, and those that the user added. */
export async function obtainPermissions(
  services: Services,
  caller: Caller,
  examined: Examined,
  givenBy?: AdvanceYes,
): Promise<Pick<Authorization, "permissions" | "isStillAllowed"> & { userItems: PermissionItem[] }> {
  const { call, loaded, settings, host, workload, scan } = examined;
  const concerns = [...scan.concerns, ...examined.packages.concerns];
  const given = [
    ...(call.read ?? []).map((path) => `read=${path}`),
    ...(call.write ?? []).map((path) => `write=${path}`),
    ...(call.allow ?? []),
  ];
  if (caller.parent) await refuseLoosening(services, caller, examined, given);
  else await requirePerson(services, caller, [...loaded.loosenedBy, ...given], loaded);
  const flags = given.map((text) => parseUserPermission(text, host));
  const isTrial = workload.trial === true;
  const holder = holderOf(workload);
  // The settings' limits are meant for a skill's calls. Their ceilings hold for an agent too.
  const limits = workload.kind === "agent" ? {} : settings.limits;

  for (let asks = 0; asks < MAX_DECISIONS; asks++) {
    const allowances = await allowancesOf(services, holder);
    for (const item of allowances) checkUnmoved(item, host);
    const use = workload.tool ? "tool" : "command";
    const asked =
      workload.asks ??
      skillPermissions(workload.skill, use, workload.tool?.timeoutSeconds, [...allowances, ...flags]);
    const approved = await approvedFor(services.store, workload);
    const isFirst = asks === 0;
    const request = {
      ...describeRequest(workload, { permissions: asked, allowances, concerns }, approved),
      ...(isFirst && callToApprove(examined)),
      ...(workload.kind === "agent" && { wholeAgent: workload.name }),
    };
    const decision = decide({
      ...{ asked, allowances, flags, settings: { ...settings, limits }, approved, isTrial },
      concerns: concerns.map(({ id }) => id),
      wasRejected: await isRejected(services, caller, request),
      needsCallApproval: request.call !== undefined,
      hasFlaggedCode: scan.flaggedCode.length > 0,
    });
    if (decision.verdict === "refuse") throw new CordonError("COMMAND_REFUSED", decision.reason, decision);
    if (decision.verdict === "allow") {
      const details = {
        action: workload.action,
        project: caller.project,
        loosening: flags.map(formatPermission),
      };
      if (flags.length > 0)
        await logDecision(services, caller, {
          event: "loosening_allowed",
          skill: workload.skill?.name,
          details,
        });
      const isStillAllowed = () =>
        isStillGiven(services, { ...workload, skill: holder }, approved, allowances);
      const userItems = isTrial ? [] : [...allowances, ...flags];
      return { permissions: withoutDenied(decision.permissions, workload), isStillAllowed, userItems };
    }
    // A yes to one call, or to the code in one command, must not bring back offers that the person left out.
    const isAboutSkill = !isApproved({
      ...request,
      concerns: request.concerns.filter((one) => one.excerpt === undefined),
    });
    const offers =
      isFirst && isAboutSkill && workload.skill && scan.capabilities
        ? offersFor(workload.skill, scan.capabilities, allowances, caller, services)
        : [];
    await obtainApproval(
      services,
      caller,
      { ...request, offers },
      advanceYes(caller, settings, call) ?? givenBy,
    );
  }
  throw new CordonError(
    "CONFLICT",
    "The approval was withdrawn while it was being given, so nothing was run.",
    { fix: "Run the command again." },
  );
}

type Subject = Parameters<typeof approvedFor>[1];

async function isStillGiven(
  services: Services,
  subject: Subject,
  approved: Awaited<ReturnType<typeof approvedFor>>,
  allowances: PermissionItem[],
): Promise<boolean> {
  const allowed = { items: await allowancesOf(services, subject.skill), concerns: [] };
  return (
    isEmpty(withoutCoverage(approved, await approvedFor(services.store, subject))) &&
    isEmpty(withoutCoverage({ items: allowances, concerns: [] }, allowed))
  );
}

/** Gives a test of whether all that the user has approved and allowed by now still stands. */
export async function watchConsent(services: Services, subject: Subject): Promise<() => Promise<boolean>> {
  const approved = await approvedFor(services.store, subject);
  const allowances = await allowancesOf(services, subject.skill);
  return () => isStillGiven(services, subject, approved, allowances);
}

/** A tool with `requires_approval`, and flagged code from a model, must be approved on every call. */
function callToApprove({ workload, scan }: Examined): Pick<ApprovalRequest, "call"> {
  if (workload.tool?.requiresApproval) return { call: { input: parseJson(workload.input) } };
  const isFlagged = workload.kind === "command" && workload.fromModel && scan.flaggedCode.length > 0;
  return isFlagged ? { call: { input: { code: scan.flaggedCode } } } : {};
}

/** A path that the calling agent program may not read is not shared, even if the user allowed it to the skill. */
function withoutDenied(permissions: Permissions, { denied }: Workload): Permissions {
  if (denied === undefined) return permissions;
  const isDenied = pathMatcher(denied.read);
  const open = (paths: string[]) => paths.filter((path) => !isDenied(path));
  return { ...permissions, read: open(permissions.read), write: open(permissions.write) };
}

/** Checks a `KEY=VALUE` from the user, and makes a path in it real. */
export function parseUserPermission(text: string, host: Host): PermissionItem {
  const item = splitItem(text);
  const { state, serve } = patchOf(item);
  if (serve) requireLiveSandbox();
  if (item.key === "read" || item.key === "write")
    return { ...item, value: shareablePath(item.value, item.key, host) };
  return state === undefined ? item : { ...item, value: state };
}

/** A path is checked again for each run: a link put in its place since must not widen it. */
function checkUnmoved(item: PermissionItem, host: Host): void {
  if (item.key !== "read" && item.key !== "write") return;
  if (parseUserPermission(formatPermission(item), host).value === item.value) return;
  throw new CordonError("PROTECTED_PATH", `${item.value} has become a link since you allowed it.`, {
    fix: "Revoke it with `cordon revoke SKILL KEY=VALUE`, and allow the real path if you mean to.",
  });
}

/** Places where a change would alter what Cordon or an agent later runs. */
export async function protectedPathsFor(
  services: Services,
  caller: Caller,
  { skill }: Workload,
  permissions: Permissions,
): Promise<string[]> {
  if (!writesHost(permissions)) return [];
  const { env, project } = caller;
  return [
    ...skillFolders(basesOf(caller)),
    // Either variable may put an agent program's hooks and settings in the project.
    ...[env.CLAUDE_CONFIG_DIR, env.CODEX_HOME].flatMap((folder) => (folder ? resolve(folder) : [])),
    ...(await trustedFolders(services.store)),
    ...(skill ? [skill, ...skill.siblings].map(({ root }) => root) : []),
    ...(caller.parent?.protectedPaths ?? []),
    builtFile(),
    join(project, "node_modules/cordon-runtime"),
    join(project, "node_modules/.bin/cordon"),
  ];
}

/** All that any run of a skill in `root` would ask, marked by what is approved for `digest`. */
export async function requestForAnyRun(
  services: Services,
  subject: { skill: Skill; root: string; digest?: string; supplants?: boolean },
  review: Review,
  entries: LockedSkill[],
): Promise<ApprovalRequest> {
  const skill = { ...subject.skill, root: subject.root };
  const who = { skill, digest: subject.digest ?? approvalDigest(skill), action: "any tool or command" };
  const packages = await Promise.all(entries.map(packagesIn));
  const allowances = subject.supplants ? [] : await allowancesOf(services, skill);
  const asked = {
    permissions: widestPermissions(skill, allowances),
    allowances,
    concerns: [...review.concerns, ...packages.flatMap((found) => found?.concern ?? [])],
  };
  return describeRequest(who, asked, await approvedFor(services.store, who));
}

/** Started anywhere else, a command would read other files than the caller meant, or write where nobody looks. */
export function checkWorkingFolder(
  { project, cwd }: Host,
  workload: Workload,
  { filesystem, read, write }: Permissions,
): void {
  const own = workload.skill ? [workload.skill, ...workload.skill.siblings].map(({ root }) => root) : [];
  if (filesystem === "none" || [project, ...own, ...read, ...write].some((folder) => isWithin(cwd, folder)))
    return;
  throw new CordonError("PROTECTED_PATH", `Nothing was run: ${cwd} is outside the project, ${project}.`, {
    fix: `Run it in the project, or have a person share the folder: cordon allow ${shellWord(workload.reference ?? "SKILL")} ${shellWord(`write=${cwd}`)}`,
  });
}

export const isApproved = ({ permissions, concerns }: ApprovalRequest): boolean =>
  [...permissions, ...concerns].every(({ approved }) => approved);
