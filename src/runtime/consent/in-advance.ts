// What a swarm uses of the gate, so that its questions are asked before any agent starts.
import type { Skill } from "../../skill/index.js";
import { type Choices, type Context, currentSettings, hostOf, requirePerson } from "../context.js";
import { decide } from "../decide.js";
import { verifySkill } from "../integrity.js";
import { approvalDigest, type Job } from "../jobs/job.js";
import { installedPackages } from "../needs/packages.js";
import { precheck } from "../precheck.js";
import { advanceYes, obtainApproval } from "./answers.js";
import type { Concern } from "./approval-request.js";
import { approvedFor } from "./approvals.js";

/** Returns once a person has approved these concerns for this content, now or earlier, and throws otherwise. */
export async function approveConcerns(
  context: Context,
  asked: { title: string; digest: string; action: string; concerns: Concern[] },
  choices: Choices & { trusted?: boolean },
): Promise<void> {
  const loaded = await currentSettings(context, choices);
  await requirePerson(context, loaded, loaded.loosenedBy);
  const approved = await approvedFor(context.store, asked);
  const concerns = asked.concerns.map((one) => ({ ...one, approved: approved.concerns.includes(one.id) }));
  const request = { ...asked, permissions: [], concerns, offers: [] };
  const yes = advanceYes(context, loaded.settings, choices);
  await obtainApproval(context, request, yes ?? (choices.trusted ? "a trusted file" : undefined));
}

/** The gate as far as its decision, for the named tools. A tool that asks before each call still does. */
export async function approveTools(
  context: Context,
  skill: Skill,
  names: string[],
  call: Choices & { signal?: AbortSignal },
): Promise<void> {
  const loaded = await currentSettings(context, call);
  const host = hostOf(context, loaded);
  const verified = await verifySkill(context, skill);
  const packages = await installedPackages(context, host, verified.locks);
  for (const action of names) {
    const tool = skill.tools.find(({ name }) => name === action);
    const subject = { reference: skill.path, digest: approvalDigest(skill), action, skill };
    const job: Job = tool
      ? { ...subject, tool: { ...tool, requiresApproval: false }, stdin: "{}" }
      : { ...subject, command: skill.mcp?.command ?? [] };
    const scanned = await precheck(context, job, loaded.settings, verified.provenance, call.signal);
    scanned.concerns.push(...packages.concerns);
    await decide(context, job, { call, loaded, host, scanned });
  }
}
