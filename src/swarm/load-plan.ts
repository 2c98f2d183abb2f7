// From a plan as it is written to the agents that will run.

import { readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { readYamlFile } from "../config/index.js";
import { type Caller, currentSettings } from "../consent/index.js";
import { checked, MAX_VALUE_BYTES } from "../coordination/index.js";
import { CordonError, messageOf } from "../errors.js";
import { hashJson } from "../hash.js";
import { isWithin, slashedRelative } from "../policy/index.js";
import { hostOf, type Services } from "../run/index.js";
import { shareablePath } from "../sandbox/index.js";
import { type Model, type Plan, type PlannedAgent, planSchema, type SwarmPlan } from "./plan-schema.js";
import type { Agent, Endpoint } from "./step.js";

const MAX_PLAN_BYTES = 2 ** 20;

const ROLES = [
  {
    name: "data_analyst",
    instruction: "DATA: work out the figures and facts that the goal depends on.",
    expectedOutput: "The metrics, as a JSON object.",
  },
  {
    name: "risk_assessor",
    instruction: "VERIFY: check the quality of the data, and any risk to accuracy or compliance.",
    expectedOutput: "The problems found, and how far the figures can be relied on.",
  },
  {
    name: "strategy_advisor",
    instruction: "RECOMMEND: say what should be done to reach the goal.",
    expectedOutput: "A short list of actions, each with its reason.",
  },
];

/** The agents of a plan that lists none. When results are merged, each role builds on those before it. */
function defaultRoles({ strategy }: Plan): PlannedAgent[] {
  const merged = strategy === "merge";
  return ROLES.map((role, index) => ({
    ...role,
    ...{ constraints: [], input: {}, resources: {}, required: merged },
    needs: merged ? ROLES.slice(0, index).map(({ name }) => name) : [],
  }));
}

const READING = {
  code: "BAD_INPUT",
  maxBytes: MAX_PLAN_BYTES,
  proseAt: /^(goal|agents\.(instruction|constraints|expectedOutput|resources\.\w+\.(justification|scope)))$/,
  dataAt: /^((agents\.)?input|files)\./,
} as const;
const ANTHROPIC = { url: "https://api.anthropic.com/v1", secret: "ANTHROPIC_API_KEY" };

export type Member = PlannedAgent & { agent: Agent };

export interface LoadedPlan extends Omit<Plan, "agents"> {
  members: Member[];
  /** Absent for a plan that a program gave as an object. */
  file?: { path: string; sha256: string };
  /** The real path of each of `files`. Their text is in `input`. */
  paths: string[];
  /** Covers the project, the plan and which files it reads, but not what they hold. */
  digest: string;
  /** About values in the file that can be read in two ways. */
  warnings: string[];
}

function endpointOf(model: Model): Endpoint {
  // Only the provider's own address gets a key that the plan does not name.
  if (model.url === undefined)
    return { ...model, url: ANTHROPIC.url, secret: model.secret ?? ANTHROPIC.secret };
  return { ...model, url: new URL(model.url).href.replace(/\/+$/, "") };
}

function agentOf(planned: PlannedAgent, plan: Plan, place: (skill: string) => string): Agent {
  const { name, resources, skill, tool, model = plan.model, skills = plan.skills } = planned;
  const common = { name, resources, required: planned.required || plan.strategy === "chain" };
  if (skill) return { ...common, kind: "skill", skill: place(skill), tool };
  if (planned.function || !model) return { ...common, kind: "function", function: planned.function ?? name };
  return { ...common, kind: "model", model: endpointOf(model), skills: [...new Set(skills.map(place))] };
}

function readInputFile(folder: string, name: string): { path: string; text: string } {
  try {
    const path = resolve(folder, name);
    if (!isWithin(path, folder)) throw new Error(`it is outside ${folder}`);
    // A person who has read the plan must know which file that is.
    if (realpathSync(path) !== path) throw new Error("it is reached through a link");
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error("it is not a regular file");
    if (stats.size > MAX_VALUE_BYTES) throw new Error("it is over 1 MB");
    return { path, text: new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)) };
  } catch (error) {
    throw new CordonError("BAD_INPUT", `The plan's file ${name} cannot be used: ${messageOf(error)}.`, {
      fix: "Name a UTF-8 file in the plan's folder, or have a skill with `filesystem: read` open it.",
    });
  }
}

async function readPlan(caller: Caller, given: string | SwarmPlan) {
  if (typeof given !== "string")
    return { plan: checked(planSchema, given, "The plan is invalid", "Correct it; see docs/swarm.md.") };
  const path = resolve(caller.project, given);
  const read = await readYamlFile(path, planSchema, READING);
  if (read) return { plan: read.value, file: { path, sha256: read.sha256 }, warnings: read.warnings };
  throw new CordonError("NOT_FOUND", `There is no plan at ${path}.`, {
    fix: "Give the path of a YAML file.",
  });
}

export async function loadPlan(
  services: Services,
  caller: Caller,
  given: string | SwarmPlan,
): Promise<LoadedPlan> {
  const { plan, file, warnings = [] } = await readPlan(caller, given);
  const folder = file ? realpathSync(dirname(file.path)) : caller.project;
  const place = (skill: string) =>
    /^\.\.?$|\//.test(skill) ? `./${slashedRelative(caller.project, resolve(folder, skill))}` : skill;
  const { agents = defaultRoles(plan), ...rest } = plan;
  const members = agents.map((planned) => ({ ...planned, agent: agentOf(planned, plan, place) }));

  const host = hostOf(services, caller, await currentSettings(services, caller));
  const files = Object.entries(plan.files).map(([field, name]) => ({
    field,
    ...readInputFile(folder, name),
  }));
  const paths = files.map(({ path }) => shareablePath(path, "read", host));
  const input = { ...plan.input, ...Object.fromEntries(files.map(({ field, text }) => [field, text])) };
  const digest = `sha256:${hashJson([caller.project, rest, members, paths])}`;
  return { ...rest, input, members, file, paths, digest, warnings };
}
