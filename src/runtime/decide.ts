import { isDeepStrictEqual } from "node:util";
import type { LoadedSettings, Settings } from "../config/index.js";
import { CordonError } from "../errors.js";
import { parseJson } from "../json.js";
import {
  addPermissions,
  allowedPrograms,
  BASELINE,
  capLimits,
  itemsBeyond,
  maskedPrograms,
  type PermissionItem,
  type Permissions,
  patchOf,
  proposedSecret,
  requestedPermissions,
  spell,
  splitItem,
} from "../policy/index.js";
import { type Host, shareablePath } from "../sandbox/index.js";
import type { Skill } from "../skill/index.js";
import { advanceYes, obtainApproval } from "./consent/answers.js";
import type { ApprovalRequest } from "./consent/approval-request.js";
import { approvedFor } from "./consent/approvals.js";
import { logDecision } from "./consent/decisions.js";
import { offersFrom } from "./consent/offers.js";
import { type Context, requirePerson } from "./context.js";
import type { CallOptions, Job } from "./jobs/job.js";
import type { Precheck } from "./precheck.js";

/** What a skill asks for. What the user adds is not in it, but shapes the proposal for its main credential. */
export function skillPermissions(
  skill: Skill | undefined,
  use: "tool" | "command",
  timeoutSeconds?: number,
  userItems: PermissionItem[] = [],
): Permissions {
  let permissions = requestedPermissions(skill?.permissions, use);
  if (skill && skill.permissions === undefined) {
    // With no permissions block, `requires` and `allowed-tools` are the nearest thing to a declaration.
    const { bins, anyBins, env } = skill.requires;
    const programs = permissions.execute ? maskedPrograms(true, 3) : [];
    permissions = addPermissions(permissions, {
      env: env.filter((name) => name !== skill.primaryEnv),
      execute: programs.filter((name) =>
        [...bins, ...anyBins, ...allowedPrograms(skill.allowedTools)].includes(name),
      ),
    });
  }
  const secrets = proposedSecret(withItems(permissions, userItems), skill?.primaryEnv);
  permissions = addPermissions(permissions, { secrets });
  return timeoutSeconds === undefined
    ? permissions
    : addPermissions(permissions, { limits: { timeoutSeconds } });
}

/** The most that any of a skill's tools or commands asks for. */
export function widestPermissions(skill: Skill, userItems: PermissionItem[] = []): Permissions {
  const { timeoutSeconds } = skillPermissions(skill, "command").limits;
  const longest = Math.max(timeoutSeconds, ...skill.tools.map((tool) => tool.timeoutSeconds ?? 0));
  return skillPermissions(skill, "command", longest, userItems);
}

export function allowancesOf(context: Context, skill: Skill | undefined): Promise<PermissionItem[]> {
  if (skill === undefined) return Promise.resolve([]);
  return context.store
    .selectFrom("allowances")
    .select(["key", "value"])
    .where("skill_root", "=", skill.root)
    .execute();
}

/** Checks a `KEY=VALUE` from the user, and makes a path in it real. */
export function userItem(text: string, host: Host): PermissionItem {
  const item = splitItem(text);
  const { state } = patchOf(item);
  if (item.key === "read" || item.key === "write")
    return { ...item, value: shareablePath(item.value, item.key, host) };
  return state === undefined ? item : { ...item, value: state };
}

/** A path is checked again for each run: a link put in its place since must not widen it. */
function checkUnmoved(item: PermissionItem, host: Host): void {
  if ((item.key !== "read" && item.key !== "write") || userItem(spell(item), host).value === item.value)
    return;
  throw new CordonError("PROTECTED_PATH", `${item.value} has become a link since you allowed it.`, {
    fix: "Revoke it with `cordon revoke SKILL KEY=VALUE`, and allow the real path if you mean to.",
  });
}

const withItems = (permissions: Permissions, items: PermissionItem[]): Permissions =>
  items.map(patchOf).reduce(addPermissions, permissions);

/** The question that a person must have answered for `asked` and the user's standing allowances. */
export async function approvalRequest(
  context: Context,
  subject: { skill?: Skill; digest: string; action: string; title?: string },
  asked: { permissions: Permissions; allowances: PermissionItem[] } & Omit<Precheck, "warnings">,
): Promise<ApprovalRequest> {
  const { skill, digest, action, title } = subject;
  const who = { skill: skill && { name: skill.name, root: skill.root }, digest };
  const approved = await approvedFor(context.store, who);
  const permissions = withItems(asked.permissions, asked.allowances);
  const open = new Set(itemsBeyond(permissions, approved.items).map(spell));
  const own = new Set(itemsBeyond(asked.permissions).map(spell));
  const preset = new Set(
    skill?.permissions ? [] : itemsBeyond(requestedPermissions(undefined, "command")).map(spell),
  );
  return {
    ...who,
    ...(title && { title }),
    action,
    permissions: itemsBeyond(permissions).map((item) => ({
      ...item,
      origin: !own.has(spell(item)) ? "allowed" : preset.has(spell(item)) ? "preset" : "declared",
      approved: !open.has(spell(item)),
    })),
    concerns: asked.concerns.map((concern) => ({
      ...concern,
      approved: approved.concerns.includes(concern.id),
    })),
    offers: offersFrom(asked.capabilities, permissions),
  };
}

/** A trial asks nobody: it has the baseline, or what a person is approving, and none of the user's allowances. */
function trialPermissions(job: Job, scanned: Precheck, { limits, ceilings }: Settings): Permissions {
  if (scanned.flaggedCode?.length) {
    throw new CordonError("COMMAND_REFUSED", "The example's command holds code with a high finding.", {
      fix: "Move the code to one of the skill's scripts.",
    });
  }
  const granted = addPermissions(job.asks ?? BASELINE, { limits });
  return { ...granted, limits: capLimits(granted.limits, ceilings) };
}

/** The gate's decision: the permissions this job runs with, once a person has approved all that needs it. */
export async function decide(
  context: Context,
  job: Job,
  options: { call: CallOptions; loaded: LoadedSettings; host: Host; scanned: Precheck },
): Promise<Permissions> {
  const { call, loaded, host, scanned } = options;
  const { settings } = loaded;
  const forThisRun = [
    ...(call.read ?? []).map((path) => `read=${path}`),
    ...(call.write ?? []).map((path) => `write=${path}`),
    ...(call.allow ?? []),
  ];
  await requirePerson(context, loaded, [...loaded.loosenedBy, ...forThisRun]);
  if (context.trial) return trialPermissions(job, scanned, settings);
  const added = forThisRun.map((text) => userItem(text, host));

  const allowances = await allowancesOf(context, job.skill);
  const use = job.tool ? "tool" : "command";
  const asked = () =>
    job.asks ?? skillPermissions(job.skill, use, job.tool?.timeoutSeconds, [...allowances, ...added]);
  let permissions = asked();
  for (const item of allowances) checkUnmoved(item, host);
  const request = await approvalRequest(context, job, { permissions, allowances, ...scanned });
  if (job.tool?.requiresApproval) request.call = { input: parseJson(job.stdin) };
  if (job.asksEachTime && scanned.flaggedCode?.length)
    request.call = { input: { code: scanned.flaggedCode } };
  const yes = advanceYes(context, settings, call);
  allowances.push(...(await obtainApproval(context, request, yes)));
  // A host that was taken just now is one more place for the main credential, which needs a yes of its own.
  if (!isDeepStrictEqual(asked().secrets, permissions.secrets)) {
    permissions = asked();
    const binding = await approvalRequest(context, job, { permissions, allowances, concerns: [] });
    await obtainApproval(context, binding, yes);
  }
  if (added.length > 0) {
    const details = { action: job.action, project: context.project, loosening: added.map(spell) };
    await logDecision(context, { event: "loosening_allowed", skill: job.skill?.name, details });
  }

  // Flags and settings are the user's own word, so they need no approval.
  const granted = withItems(
    addPermissions(withItems(permissions, allowances), { limits: settings.limits }),
    added,
  );
  return { ...granted, limits: capLimits(granted.limits, settings.ceilings) };
}
