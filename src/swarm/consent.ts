// A plan may have come with a clone, so it only asks. A person's yes covers that plan in that project.

import { LRUCache } from "lru-cache";
import {
  type AdvanceYes,
  allowancesOf,
  approveConcerns,
  type Caller,
  type Concern,
  currentSettings,
  isTrustedFile,
} from "../consent/index.js";
import { DEFAULT_BUDGET } from "../coordination/index.js";
import { withApiTools } from "../egress/index.js";
import { CordonError } from "../errors.js";
import { approvalDigest, approveTools, resolveSkill } from "../gate/index.js";
import { hashJson } from "../hash.js";
import {
  DEFAULT_MAX_HANDOFFS,
  formatPermission,
  type GuardLimits,
  permissionsNotCoveredBy,
  skillPermissions,
} from "../policy/index.js";
import type { Services } from "../run/index.js";
import type { Skill } from "../skill/index.js";
import type { LoadedPlan } from "./load-plan.js";
import { type Agent, type Step, skillsOf } from "./step.js";

const MAX_LISTED_TOOLS = 30;
const MAX_ADOPTED = 1000;

const concern = (text: string): Concern => ({ id: `swarm:${hashJson(text)}`, text });

/** What an agent does outside any sandbox, with the rights of whoever performs its step. */
function reachOf(agent: Agent): string[] {
  const grants = Object.entries(agent.resources).map(
    ([resource, { scope = "any scope" }]) => `confirm grants of ${resource} (${scope}) for ${agent.name}`,
  );
  if (agent.kind !== "model") return grants;
  const { name, url, secret } = agent.model;
  return [
    `send the input, the project context and agents' results to ${url} (${name})`,
    ...(secret ? [`send your secret ${secret} to ${url}`] : []),
    ...agent.skills.map((skill) => `let ${url} call the tools of ${skill} and read what they return`),
    ...(agent.blackboard === "project" ? [`let ${url} read and write the project's blackboard`] : []),
    ...grants,
  ];
}

function raisedLimits(plan: LoadedPlan, settings: GuardLimits): string[] {
  // The default limit on handoffs gives way to a plan's agents. One that the user chose does so only with a yes.
  const isChosen = settings.maxHandoffs !== DEFAULT_MAX_HANDOFFS;
  const guard = { ...(isChosen && { maxHandoffs: plan.members.length }), ...plan.guard };
  return (Object.keys(guard) as (keyof GuardLimits)[]).flatMap((name) => {
    const [usual, asked = usual] = [settings[name], guard[name]];
    const loosens = name === "minActionRatio" ? asked < usual : asked > usual;
    return loosens ? `loosen the guard's ${name} from ${usual} to ${asked}` : [];
  });
}

/** What an agent may call of a skill. A name that is none of its tools stands for a command. */
function toolsFor(skill: Skill, agent: Agent): string[] {
  const names = skill.tools.map(({ name }) => name);
  const refuse = (problem: string, fix: string) =>
    new CordonError("BAD_INPUT", `The agent ${agent.name} uses ${skill.name}, which ${problem}.`, { fix });
  const wanted = agent.kind === "skill" ? agent.tool : undefined;
  if (wanted !== undefined && (skill.mcp || names.includes(wanted))) return [wanted];
  if (names.length === 0 && skill.mcp)
    throw refuse("is an MCP server", "Give each of its tools to an agent of its own, with skill and tool.");
  if (agent.kind === "model") return names.length > 0 ? names : ["the commands that a model chooses"];
  if (names.length === 0) throw refuse("has only instructions", "List it under the skills of a model.");
  if (wanted === undefined && names.length === 1) return names;
  const fix = `Set its tool to one of: ${names.slice(0, MAX_LISTED_TOOLS).join(", ")}`;
  throw refuse(wanted ? `has no tool ${wanted}` : "has several tools", fix);
}

/** Each skill that the plan uses, with the tools that it may call. */
async function usedSkills(services: Services, caller: Caller, agents: Agent[]) {
  const used = new Map<string, { skill: Skill; digest: string; tools: Set<string> }>();
  async function load(reference: string) {
    const found = resolveSkill(services, caller, reference);
    return {
      skill: await withApiTools(services, found),
      digest: approvalDigest(found),
      tools: new Set<string>(),
    };
  }
  for (const agent of agents) {
    for (const reference of skillsOf(agent)) {
      const use = used.get(reference) ?? (await load(reference));
      for (const tool of toolsFor(use.skill, agent)) use.tools.add(tool);
      used.set(reference, use);
    }
  }
  return used;
}

/** The user may have approved a skill for their own calls. A plan chooses other input for it. */
async function borrowedRights(services: Services, skill: Skill): Promise<string[]> {
  const { name, mcp, tools } = skill;
  const rights = [
    ...permissionsNotCoveredBy(skillPermissions(skill, mcp || tools.length === 0 ? "command" : "tool")),
    ...(await allowancesOf(services, skill)),
  ].map(formatPermission);
  return rights.length > 0 ? [`choose the input of ${name}, which has ${rights.join(", ")}`] : [];
}

/**
 * Asks about the plan and then about each of its skills, before anything is sent, run or charged. Gives the digests
 * of those skills, by reference.
 */
export async function approvePlan(
  services: Services,
  caller: Caller,
  plan: LoadedPlan,
  call: { yes?: boolean; signal: AbortSignal },
): Promise<Map<string, string>> {
  const { settings } = await currentSettings(services, caller);
  const skills = await usedSkills(
    services,
    caller,
    plan.members.map(({ agent }) => agent),
  );
  const paysModel = plan.members.some(({ agent }) => agent.kind === "model");
  const asks = [
    ...plan.members.flatMap(({ agent }) => reachOf(agent)),
    ...plan.paths.map((path) => `give its agents the file ${path}`),
    ...(paysModel || plan.budget > DEFAULT_BUDGET ? [`spend up to ${plan.budget} tokens a run`] : []),
    ...raisedLimits(plan, settings),
  ];
  for (const { skill } of skills.values()) asks.push(...(await borrowedRights(services, skill)));

  const { file, digest } = plan;
  const trusted = file !== undefined && (await isTrustedFile(services, file.path, file.sha256));
  const concerns = [...new Set(asks)].map(concern);
  const request = { title: "The swarm plan", digest, action: file?.path ?? "a program's plan", concerns };
  await approveConcerns(services, caller, request, {
    yes: call.yes,
    givenBy: trusted ? "a trusted file" : undefined,
  });
  for (const { skill, tools } of skills.values())
    await approveTools(services, caller, skill, [...tools], call);
  return new Map([...skills].map(([reference, { digest }]) => [reference, digest]));
}

/** A step may come from another machine, and secrets and approvals belong to this one. */
export async function approveStep(
  services: Services,
  caller: Caller,
  { agent, planDigest, runId }: Step,
  givenBy?: AdvanceYes,
): Promise<void> {
  const concerns = reachOf(agent).map(concern);
  if (concerns.length === 0) return;
  const action = `the agent ${agent.name} of the run ${runId}`;
  const request = { title: "The swarm plan", digest: planDigest, action, concerns };
  await approveConcerns(services, caller, request, { givenBy });
}

/**
 * Gives the function that records, on this machine, the approval that a step has on an approver's. It overrules no
 * rejection, and covers no call that asks each time. The step's skills must have been found to have their `digests`.
 */
export function approvalAdopter(services: Services) {
  const adopted = new LRUCache<string, Promise<void>>({ max: MAX_ADOPTED });
  async function adopt(caller: Caller, step: Step): Promise<void> {
    await approveStep(services, caller, step, "a signed plan");
    for (const { skill, tools } of (await usedSkills(services, caller, [step.agent])).values())
      await approveTools(services, caller, skill, [...tools], {}, "a signed plan");
  }
  return (caller: Caller, step: Step, digests: unknown): Promise<void> => {
    // A run's agents are often alike, and looking at a skill again for each would slow every step.
    const key = hashJson([step.runId, { ...step.agent, name: "" }, reachOf(step.agent), digests]);
    const adoption = adopted.get(key) ?? adopt(caller, step);
    adopted.set(key, adoption);
    return adoption.catch((error) => {
      adopted.delete(key);
      throw error;
    });
  };
}
