// Has a model turn a goal into a plan. The planner is a run of its own, so it is approved, charged and logged as any is.

import { existsSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { stringify } from "yaml";
import type { Caller } from "../consent/index.js";
import { checked } from "../coordination/index.js";
import { CordonError, messageOf, shellWord } from "../errors.js";
import { resolveSkill, vetSkill } from "../gate/index.js";
import type { Services } from "../run/index.js";
import { isRecord } from "../skill/index.js";
import { loadPlan } from "./load-plan.js";
import { placeSkill } from "./members.js";
import { runPlan, type SwarmCall } from "./orchestrate.js";
import { MAX_DRAFTED_AGENTS, readDraft } from "./plan-draft.js";
import { planSchema, type SwarmPlan } from "./plan-schema.js";

const PLANNER = "planner";
const MAX_SHOWN_TOOLS = 20;
const DESCRIPTION_CHARACTERS = 300;

const INSTRUCTION = `Do not work on the goal yourself. Divide it among as few agents as will do it well, and at most ${MAX_DRAFTED_AGENTS}.
Each agent is a language model that sees only the goal, its instruction and the results of the agents that it needs.
Agents that do not need each other work at the same time. A last step merges all their results.`;

const EXPECTED = `An object {"agents": [AGENT, ...], "synthesize": "how to merge their results into the answer"}.
An AGENT is {"name": "one_word", "instruction": "what to do"}, and may also have:
"expectedOutput": what its result should hold;
"needs": a list of the names of earlier agents whose results it must see;
"skills": a list of the names of the skills in the input that it must use;
"forEach": a pattern of files that the goal names, such as "docs/*.md", to have one agent read each file.`;

export interface PlanCall extends Pick<SwarmCall, "yes" | "env" | "signal" | "onProgress"> {
  goal: string;
  /** It writes the plan, and does the work in it. */
  model: NonNullable<SwarmPlan["model"]>;
  /** The skills that the plan may use. */
  skills?: string[];
  /** The most tokens for planning, and again for a run of the plan. */
  budget?: number;
  /** Saves the plan as YAML at this path, where there must be no file yet. */
  output?: string;
}

async function describeSkill(services: Services, caller: Caller, reference: string) {
  const skill = resolveSkill(services, caller, reference);
  const review = await vetSkill(services, caller, skill);
  if (review instanceof CordonError) throw review;
  const tools = skill.tools.slice(0, MAX_SHOWN_TOOLS).map(({ name }) => name);
  return { name: reference, description: skill.description.slice(0, DESCRIPTION_CHARACTERS), tools };
}

/** The real folder that the plan will be in. It is checked before anything is paid for. */
function folderFor(path: string): string {
  const fix = "Give another path with --output.";
  if (existsSync(path)) throw new CordonError("ALREADY_EXISTS", `${path} already exists.`, { fix });
  if (existsSync(dirname(path))) return realpathSync(dirname(path));
  throw new CordonError("NOT_FOUND", `There is no folder ${dirname(path)}.`, { fix });
}

function save(path: string, plan: SwarmPlan, runId: string): void {
  try {
    // Quoted text reads back exactly, whatever the model put in it.
    const options = { defaultStringType: "QUOTE_DOUBLE", defaultKeyType: "PLAIN", lineWidth: 0 } as const;
    writeFileSync(path, stringify(plan, options), { flag: "wx" });
  } catch (error) {
    throw new CordonError("SYSTEM_ERROR", `The plan could not be saved: ${messageOf(error)}.`, {
      fix: `Its agents are in: cordon swarm report ${shellWord(runId)}`,
    });
  }
}

/** Gives the plan and the report on the planner's run. Nothing of the plan runs, and nothing of it is approved. */
export async function draftPlan(services: Services, caller: Caller, call: PlanCall) {
  const { goal, model, skills = [], budget, output, ...options } = call;
  checked(planSchema, { goal, model, skills, budget }, "Bad input", "cordon swarm plan --help");
  const path = output === undefined ? undefined : resolve(caller.cwd, output);
  const folder = path === undefined ? caller.project : folderFor(path);
  const offered = [];
  for (const reference of skills) offered.push(await describeSkill(services, caller, reference));

  const planner = { name: PLANNER, instruction: INSTRUCTION, expectedOutput: EXPECTED, required: true };
  const atTop = caller.at({ cwd: caller.project });
  const planning = await loadPlan(services, atTop, {
    ...{ goal, model, budget },
    agents: [{ ...planner, input: { skills: offered } }],
  });
  const members = planning.members.map((member) => ({ ...member, format: "plan" as const }));
  const report = await runPlan(services, atTop, { ...planning, members }, options);
  if (!isRecord(report.result)) {
    const {
      code = "CANCELLED",
      message = "Planning was interrupted.",
      fix = "Run it again.",
    } = report.error ?? {};
    throw new CordonError(code, message, { fix, details: { runId: report.id } });
  }

  const draft = readDraft(report.result[PLANNER], offered);
  const plan: SwarmPlan = {
    ...{ goal, model, budget, format: "text" },
    agents: draft.agents.map((agent) => ({
      ...agent,
      skills: agent.skills?.map((skill) => placeSkill(skill, caller.cwd, folder)),
    })),
    synthesize: { instruction: draft.synthesize },
  };
  if (path !== undefined) save(path, plan, report.id);
  return { plan, path, report };
}
