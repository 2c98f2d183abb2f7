// What the user has allowed to skills and agents: listing it, adding a host that a run was denied, and revoking.
import { basename } from "node:path";
import { everyAllowance } from "../../consent/index.js";
import { CordonError } from "../../errors.js";
import { agentNamedBy, approvalDigest, resolveSkill } from "../../gate/index.js";
import { formatPermission } from "../../policy/index.js";
import type { PageQuery } from "../../store/index.js";
import type { Opened } from "../open.js";
import { permissionOperations } from "../permissions.js";
import { connectionsIn, findRun, loggedIn } from "./runs.js";

/** Consent is stored under a skill's folder, or under `agent:NAME:PROJECT`. */
function holderAt(root: string): { reference: string; name: string; project?: string } {
  const [, name, project] = /^(agent:[^:]+):(.+)$/s.exec(root) ?? [];
  return name ? { reference: name, name, project } : { reference: root, name: basename(root) };
}

const inProject = (opened: Opened, project = opened.caller.project) => ({
  services: opened.services,
  caller: opened.caller.at({ project, cwd: project }),
});

export async function listAllowances({ services }: Opened, { text, offset, limit }: PageQuery) {
  const found = (await everyAllowance(services))
    .map(({ root, ...item }) => ({ root, ...holderAt(root), permission: formatPermission(item) }))
    .filter(({ root, permission }) => `${root} ${permission}`.toLowerCase().includes(text.toLowerCase()));
  return { items: found.slice(offset, offset + limit), total: found.length };
}

/** With no permission, it withdraws every approval and allowance. */
export function revokeAt(opened: Opened, root: string, permission?: string) {
  const { reference, project } = holderAt(root);
  return permissionOperations(inProject(opened, project)).revoke(reference, permission ? [permission] : []);
}

/** Allows only a host that this run was denied, and only to the agent or the version of the skill that ran. */
export async function allowDeniedHost(opened: Opened, id: string, permission: string) {
  const { entries, opening } = await findRun(opened.services, id);
  const { agent, project, digest } = loggedIn(entries);
  const reference = agent ? `agent:${agent}` : opening.skill;
  const wasDenied = connectionsIn(entries).some(
    (one) => one.outcome === "denied" && one.permission === permission,
  );
  if (!wasDenied || !permission.startsWith("network=") || !reference || !project) {
    throw new CordonError(
      "NOT_FOUND",
      `Run ${id} has no denial that ${permission} would lift for a skill or an agent.`,
      {
        fix: "Open the run again.",
      },
    );
  }
  const there = inProject(opened, project);
  const skill = agent ? undefined : resolveSkill(there.services, there.caller, reference);
  if ((skill ? approvalDigest(skill) : agentNamedBy(reference, there.caller)?.digest) !== digest) {
    throw new CordonError("CONFLICT", `${reference} has changed since this run, so nothing was allowed.`, {
      fix: "Run it again, and allow the host from that run.",
    });
  }
  // The run chose the host, so no key may follow it there.
  return permissionOperations(there).allow(skill?.path ?? reference, [permission], { proposed: true });
}
