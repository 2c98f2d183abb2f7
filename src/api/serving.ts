// What a server needs besides the gate: the skills it may show to a model, and a person's answers.

import {
  answerRequest,
  approvedFor,
  basesOf,
  type Caller,
  describeRequest,
  obtainApproval,
  storedRequests,
  summarizeRequest,
} from "../consent/index.js";
import { type Operation, perform } from "../coordination/index.js";
import { apiProblems, withApiTools } from "../egress/index.js";
import { approvalDigest, resolveSkill } from "../gate/index.js";
import { hashJson, sha256Hex } from "../hash.js";
import { BASELINE } from "../policy/index.js";
import { type Services, whileOpen } from "../run/index.js";
import { withToolSchemas } from "../scan/index.js";
import { discoverSkills, type Problem, type Skill } from "../skill/index.js";
import { personInDialog } from "./open.js";

/** Every installed skill in full, with an OpenAPI document's operations among its tools, and handlers' schemas. */
export async function installedSkills(
  services: Services,
  caller: Caller,
): Promise<{ skills: Skill[]; problems: Problem[] }> {
  const found = discoverSkills(basesOf(caller));
  const skills: Skill[] = [];
  for (const skill of found.skills) {
    const unusable = await apiProblems(services, skill);
    found.problems.push(...unusable);
    if (unusable.length === 0) skills.push(await withApiTools(services, await withToolSchemas(skill)));
  }
  return { skills, problems: found.problems };
}

/**
 * Records the answer that a person gave in their agent's own dialog, which stands for a terminal. A yes counts only
 * if the dialog `showed` what it would show now. Otherwise, and if the request is gone, the gate decides afresh.
 */
export async function answerFromDialog(
  services: Services,
  caller: Caller,
  { id, showed }: { id: string; showed: string },
  approved: boolean,
): Promise<void> {
  const [stored] = await storedRequests(services, id);
  if (stored === undefined) return;
  if (approved && !(stored.isWaiting && summarizeRequest(stored.request) === showed)) return;
  await answerRequest(services, personInDialog(caller), id, approved);
}

/** Uses up a person's yes to exactly this action and input, or leaves a request and throws. */
async function requireYes(services: Services, caller: Caller, action: string, input: unknown): Promise<void> {
  const digest = `sha256:${hashJson([caller.project, action])}`;
  const request = { digest, action, permissions: [], concerns: [], offers: [], call: { input } };
  await obtainApproval(services, caller, request);
}

/** Performs an operation for an agent. Whatever in it is for a person needs their yes to exactly this input. */
export function performForAgent(
  services: Services,
  caller: Caller,
  op: Operation,
  command: string,
  call: { agent?: string; input: object; signal?: AbortSignal },
): Promise<unknown> {
  const confirm = () =>
    requireYes(services, caller, `cordon ${command}, for the agent ${call.agent}`, call.input);
  // Cancelling the call ends a wait, as closing Cordon would.
  const closing = AbortSignal.any([services.closing, ...(call.signal ? [call.signal] : [])]);
  return whileOpen(services, () =>
    perform({ ...services, closing }, caller, op, command, call.input, confirm),
  );
}

/** Returns once a person has let Claude Code run a skill's load-time commands outside the sandbox, and throws otherwise. */
export async function approveLoadTimeCode(
  services: Services,
  caller: Caller,
  code: { file: string; text: string; folder?: string; commands: string[] },
): Promise<void> {
  const skill = code.folder === undefined ? undefined : resolveSkill(services, caller, code.folder);
  const digest = skill ? approvalDigest(skill) : `sha256:${sha256Hex(code.text)}`;
  const concerns = code.commands.map((command) => ({
    // The digest is in the id, because trust in a folder lasts through edits and this must not.
    id: `load-time:${sha256Hex(`${digest} ${command}`)}`,
    text: `Claude Code runs this outside the sandbox, with all your rights: ${command}`,
  }));
  const subject = { skill, digest, title: code.file, action: "loading it in Claude Code" };
  await obtainApproval(
    services,
    caller,
    describeRequest(
      subject,
      { permissions: BASELINE, allowances: [], concerns },
      await approvedFor(services.store, subject),
    ),
  );
}
