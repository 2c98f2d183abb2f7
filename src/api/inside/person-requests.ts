// An agent's requests for what only a person may do, and a person's yes to one.
import {
  answerRequest,
  type Caller,
  currentSettings,
  type PendingRequest,
  pendingRequests,
  requestAllowances,
  requestCommand,
} from "../../consent/index.js";
import { CordonError } from "../../errors.js";
import { agentNamedBy, approvalDigest, parseUserPermission, resolveSkill } from "../../gate/index.js";
import { formatPermission } from "../../policy/index.js";
import { hostOf, type Services } from "../../run/index.js";
import type { Opened } from "../open.js";
import { permissionOperations } from "../permissions.js";

function holderNamed(services: Services, caller: Caller, reference: string) {
  const agent = agentNamedBy(reference, caller);
  if (agent) return { name: reference, reference, digest: agent.digest };
  const skill = resolveSkill(services, caller, reference);
  return { name: skill.name, reference: skill.path, digest: approvalDigest(skill) };
}

/** Each leaves a request, and gives the refusal that tells the agent so. */
export function personRequests({ services, caller }: Opened) {
  return {
    requestCommand: (words: string[]) => requestCommand(services, caller, words),
    requestAllowances: (reference: string, permissions: string[]) =>
      requestAllowances(services, caller, holderNamed(services, caller, reference), permissions),
  };
}

/** Approves a waiting request, and adds the permissions that an agent asked for in it. */
export async function approveRequest(
  services: Services,
  caller: Caller,
  id: string,
): Promise<PendingRequest> {
  const { allows, project } = (await pendingRequests(services)).find((one) => one.id === id) ?? {};
  if (allows && project) {
    const there = caller.at({ project, cwd: project });
    const host = hostOf(services, there, await currentSettings(services, there));
    const hasMoved = (text: string) =>
      /^(read|write)=/.test(text) && formatPermission(parseUserPermission(text, host)) !== text;
    const moved = allows.permissions.find(hasMoved);
    if (moved || holderNamed(services, there, allows.reference).digest !== allows.digest) {
      const why = moved ? `${moved} leads through a link` : "the skill has changed since the agent asked";
      throw new CordonError("CONFLICT", `Nothing was approved: ${why}.`, { fix: `cordon reject ${id}` });
    }
    await permissionOperations({ services, caller: there }).allow(allows.reference, allows.permissions, {
      proposed: true,
    });
  }
  return answerRequest(services, caller, id, true);
}
