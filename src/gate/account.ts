// The gate's grant and budget step.

import type { Settings } from "../config/index.js";
import type { Caller } from "../consent/index.js";
import {
  budgetError,
  callerSchema,
  capRecords,
  checked,
  costOf,
  countUse,
  exclusively,
  type Grant,
  grantsFor,
  loggable,
  record,
  recordCapOf,
  reserve,
  rethrowInSpace,
  type Space,
  settleReservation,
  sortRestrictions,
  spaceOf,
} from "../coordination/index.js";
import { EGRESS_LIMITS } from "../egress/index.js";
import { CordonError } from "../errors.js";
import { stringifyJson } from "../json.js";
import { hostPatterns, localhostGrants, type Permissions } from "../policy/index.js";
import type { Account, Authorization, Receipt, Services, Workload } from "../run/index.js";

/** If a caller is killed, its reservation is never settled. It then lapses this long after the call's time limit. */
const SETTLING_SECONDS = 300;

/** The resources that need a grant: those that the skill lists, and any resource whose secret it uses. */
function resourcesOf({ resources, secrets, env }: Permissions, settings: Settings): string[] {
  const implied = Object.entries(settings.resources)
    .filter(([, resource]) =>
      resource.secrets.some((name) => Object.hasOwn(secrets, name) || env.includes(name)),
    )
    .map(([name]) => name);
  return [...new Set([...resources, ...implied])];
}

function checkRestrictions(
  workload: Workload,
  { resource_type: resource, restrictions }: Grant,
  level: number,
): void {
  const restricted = (why: string, fix: string) =>
    new CordonError("GRANT_RESTRICTED", `The grant for ${resource} ${why}.`, { fix, details: { resource } });
  const useTool = "Call one of the skill's tools with `cordon run`.";
  if (restrictions.includes("read_only") && workload.tool?.category !== "read") {
    throw workload.tool
      ? restricted(
          `is read-only, and the tool ${workload.tool.name} is not`,
          "Call a tool that its skill marks `category: read`.",
        )
      : restricted("is read-only, which a command cannot be held to", useTool);
  }
  if (Number.isFinite(recordCapOf(restrictions)) && !workload.tool) {
    throw restricted("caps records, which cannot be counted in a command's output", useTool);
  }
  if (restrictions.includes("local_only") && level === 1) {
    throw restricted("is local only, which needs the sandbox", "Run it at sandbox level 2 or 3.");
  }
}

/** Keeps only what stays on this machine. */
function localPart(permissions: Permissions): Permissions {
  const local = (hosts: string[]) => hosts.filter((host) => localhostGrants([host]).length > 0);
  const network = local(hostPatterns(permissions.network));
  const secrets = Object.entries(permissions.secrets)
    .map(([name, binding]) => [name, { ...binding, hosts: local(binding.hosts) }] as const)
    .filter(([, { hosts }]) => hosts.length > 0);
  const { registries: _, ...rest } = permissions;
  return { ...rest, network: network.length > 0 && network, secrets: Object.fromEntries(secrets) };
}

function withinCap(receipt: Receipt, cap: number): Receipt {
  if (!Number.isFinite(cap)) return receipt;
  const { value, dropped } = capRecords(receipt.output, cap);
  if (dropped === 0) return receipt;
  const warning = `The grant allows ${cap} records, so ${dropped} more were left out.`;
  // An entry point's stdout is its result, uncut.
  return { ...receipt, output: value, stdout: "", warnings: [...receipt.warnings, warning] };
}

const sizeOf = (workload: Workload, receipt?: Receipt): number =>
  workload.tool
    ? workload.input.length + (receipt?.ok ? stringifyJson(receipt.output).length : 0)
    : workload.action.length + (receipt?.stdout.length ?? 0);

/** Checks grants and budget, and counts the call against both, all or nothing. */
export async function openAccount(
  services: Services,
  caller: Caller,
  approved: Pick<Authorization, "id" | "call" | "workload" | "permissions" | "settings">,
): Promise<Account> {
  const { id, workload, permissions, settings } = approved;
  // An agent's task pays for the calls that the agent makes, and not for starting it.
  const call = workload.kind === "agent" ? { ...approved.call, taskId: undefined } : approved.call;
  const resources = resourcesOf(permissions, settings);
  if (resources.length === 0 && call.taskId === undefined) {
    return {
      permissions,
      additions: [],
      holdsOutput: false,
      capAndCharge: async (receipt) => receipt,
      settleWithoutReceipt: async () => {},
    };
  }
  const fix = "Correct --agent, --grant or --task-id.";
  const { agent, taskId, grants: tokens } = checked(callerSchema(), call, "Bad input", fix);
  const space = spaceOf(services, caller, call.env);
  const key = `run-${id}`;

  async function reserveBudget(within: Space): Promise<void> {
    if (taskId === undefined) return;
    const reason = `${workload.skill?.name ?? "command"}: ${workload.tool?.name ?? "exec"} (run ${id})`;
    const held = await reserve(within, {
      taskId,
      key,
      agent,
      reason,
      operation: "skill_call",
      tokens: costOf(sizeOf(workload)),
      ttl: permissions.limits.timeoutSeconds + EGRESS_LIMITS.allAnswersMs / 1000 + SETTLING_SECONDS,
    });
    if (!held.allowed)
      throw budgetError(taskId, `The task ${taskId} cannot pay for this call. ${held.message}`);
  }
  const grants = await exclusively(space, "grants", async (locked) => {
    const held = await grantsFor(locked, resources, { agent, tokens });
    for (const grant of held) checkRestrictions(workload, grant, settings.level);
    for (const grant of held) await countUse(locked, grant, id);
    await reserveBudget(locked);
    for (const grant of held)
      await record(locked, "grant_used", {
        ...loggable(grant),
        run: id,
        skill: workload.skill?.name,
        tool: workload.tool?.name,
      });
    return held;
  }).catch((error: unknown) => rethrowInSpace(caller, call.env, error));

  const restrictions = grants.flatMap((grant) => grant.restrictions);
  const cap = recordCapOf(restrictions);
  const used = grants.map(({ resource_type: resource, agent_id, scope, restrictions }) => ({
    ...{ resource, agent: agent_id, scope },
    ...sortRestrictions(restrictions),
  }));
  return {
    permissions: restrictions.includes("local_only") ? localPart(permissions) : permissions,
    hasGrants: grants.length > 0,
    isLocalOnly: restrictions.includes("local_only"),
    /** @provides CORDON_GRANTS The call's grants and their restrictions, as JSON. */
    additions: used.length > 0 ? [{ env: { CORDON_GRANTS: JSON.stringify(used) } }] : [],
    holdsOutput: Number.isFinite(cap),
    async capAndCharge(whole) {
      const receipt = { ...withinCap(whole, cap), ...(used.length > 0 && { grants: used }) };
      if (taskId === undefined) return receipt;
      const cost = costOf(sizeOf(workload, receipt));
      const settled = await settleReservation(space, { taskId, key, tokens: cost });
      const warning = settled.allowed ? settled.warning : settled.message;
      const charge = { taskId, tokens: settled.tokens_spent, remaining: settled.remaining_tokens };
      return { ...receipt, charge, warnings: [...receipt.warnings, ...(warning ? [warning] : [])] };
    },
    settleWithoutReceipt: async (ran) =>
      taskId !== undefined &&
      settleReservation(space, { taskId, key, tokens: ran ? costOf(sizeOf(workload)) : 0 }),
  };
}
