// From the agents that a plan lists to those that will run.

import { resolve } from "node:path";
import { CordonError } from "../errors.js";
import { sha256Hex } from "../hash.js";
import { slashedRelative } from "../policy/index.js";
import { filesMatching, readInputFile } from "./plan-files.js";
import { MAX_AGENTS, type Model, type Plan, type PlannedAgent, SYNTHESIZER } from "./plan-schema.js";
import type { Agent, Brief, Endpoint } from "./step.js";

const MAX_NAME_CHARACTERS = 64;
/** @limit The text of all files that `forEach` matches */
const MAX_MATCHED_MB = 32;

export type Member = Omit<PlannedAgent, "format"> & {
  agent: Agent;
  format?: Brief["format"];
  /** For one of the agents that `forEach` makes: the name in the plan, and its file. */
  group?: string;
  file?: Brief["file"];
  /** It merges what the others gave, and its output is the run's result. */
  synthesizes?: true;
};

export interface Folders {
  project: string;
  /** The real path of the folder that holds the plan. */
  folder: string;
}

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

const ANTHROPIC = { url: "https://api.anthropic.com/v1", secret: "ANTHROPIC_API_KEY" };

function endpointOf(model: Model): Endpoint {
  // Only the provider's own address gets a key that the plan does not name.
  if (model.url === undefined)
    return { ...model, url: ANTHROPIC.url, secret: model.secret ?? ANTHROPIC.secret };
  return { ...model, url: new URL(model.url).href.replace(/\/+$/, "") };
}

/** A skill's name stays as it is. A folder that is relative to `from` becomes relative to `to`. */
export const placeSkill = (skill: string, from: string, to: string): string =>
  /^\.\.?$|\//.test(skill) ? `./${slashedRelative(to, resolve(from, skill))}` : skill;

function agentOf(planned: PlannedAgent, plan: Plan, { project, folder }: Folders): Agent {
  const place = (skill: string) => placeSkill(skill, folder, project);
  const { name, resources, skill, tool, model = plan.model, skills = plan.skills } = planned;
  const common = { name, resources, required: planned.required || plan.strategy === "chain" };
  if (skill) return { ...common, kind: "skill", skill: place(skill), tool };
  if (planned.function || !model) return { ...common, kind: "function", function: planned.function ?? name };
  const { format = plan.format, blackboard = plan.blackboard } = planned;
  // A server that holds replies to the result's schema would give no plain text.
  const endpoint = endpointOf(format === "text" ? { ...model, structuredOutput: undefined } : model);
  const means = { skills: [...new Set(skills.map(place))], ...(blackboard && { blackboard }) };
  return { ...common, kind: "model", model: endpoint, ...means };
}

function memberOf(planned: PlannedAgent, plan: Plan, folders: Folders): Member {
  const agent = agentOf(planned, plan, folders);
  const { format = agent.kind === "model" ? plan.format : undefined } = planned;
  return { ...planned, ...(format && { format }), agent };
}

/** Readable where that is unambiguous, and the same whichever other files match. */
function nameFor(group: string, path: string): string {
  const plain = `${group}.${path.replaceAll("/", "--")}`;
  const safe = plain.replace(/[^\p{L}\p{M}\p{N}_.-]/gu, "_");
  if (safe === plain && !/--|-\/|\/-/.test(path) && safe.length <= MAX_NAME_CHARACTERS) return safe;
  const start = Array.from(safe)
    .slice(0, MAX_NAME_CHARACTERS - 9)
    .join("");
  return `${start}.${sha256Hex(`${group}/${path}`).slice(0, 8)}`;
}

/** An agent with skills can open what is too large or not text, such as a PDF. The others need the text. */
function textFor({ agent }: Member, folder: string, path: string): string | undefined {
  try {
    return readInputFile(folder, path).text;
  } catch (error) {
    if (agent.kind === "model" && agent.skills.length === 0) throw error;
    return undefined;
  }
}

function synthesizerOf(plan: Plan, others: Member[], folders: Folders): Member[] {
  if (!plan.synthesize) return [];
  const planned: PlannedAgent = {
    ...{ name: SYNTHESIZER, input: {}, resources: {}, skills: [], blackboard: false, required: true },
    ...plan.synthesize,
    instruction:
      plan.synthesize.instruction ??
      "Merge the other agents' results into one answer to the goal. Say where they disagree, and add no facts.",
    format: plan.synthesize.format ?? "text",
    needs: others.map(({ name }) => name),
  };
  return [{ ...memberOf(planned, plan, folders), synthesizes: true }];
}

const tooLarge = (what: string) =>
  new CordonError("LIMIT_EXCEEDED", `With the files that match, the plan has ${what}.`, {
    fix: "Give forEach a narrower pattern.",
  });

/** The agents that will run, the real paths of the files that patterns matched, and the matches that were left out. */
export function membersOf(plan: Plan, folders: Folders) {
  const members: Member[] = [];
  const [paths, leftOut]: [string[], string[]] = [[], []];
  let characters = 0;
  for (const planned of plan.agents ?? defaultRoles(plan)) {
    const needs = planned.needs.flatMap((need) =>
      members.flatMap(({ name, group = name }) => (group === need ? name : [])),
    );
    const member = memberOf({ ...planned, needs }, plan, folders);
    if (planned.forEach === undefined) {
      members.push(member);
      continue;
    }
    const found = filesMatching(folders.folder, planned.forEach);
    if (members.length + found.paths.length > MAX_AGENTS) throw tooLarge(`over ${MAX_AGENTS} agents`);
    for (const real of found.paths) {
      const file = {
        path: slashedRelative(folders.project, real),
        text: textFor(member, folders.folder, real),
      };
      characters += file.text?.length ?? 0;
      if (characters > MAX_MATCHED_MB * 2 ** 20) throw tooLarge(`over ${MAX_MATCHED_MB} MB of text`);
      const name = nameFor(planned.name, file.path);
      members.push({ ...member, name, agent: { ...member.agent, name }, group: planned.name, file });
    }
    paths.push(...found.paths);
    leftOut.push(...found.warnings);
  }
  members.push(...synthesizerOf(plan, members, folders));
  const names = new Set<string>();
  for (const { name } of members) {
    if (names.has(name))
      throw new CordonError("BAD_INPUT", `Two of the plan's agents would be named ${name}.`, {
        fix: "Rename the one that the plan lists under that name.",
      });
    names.add(name);
  }
  return { members, paths, leftOut };
}

/** Outputs by the names in the plan. Those of one `forEach` are together under its name, by file. */
export function byAgent(outputs: { member: Member; output: unknown }[]): Record<string, unknown> {
  const names = new Set(outputs.map(({ member }) => member.group ?? member.name));
  const entries = [...names].map((name) => {
    const own = outputs.filter(({ member }) => (member.group ?? member.name) === name);
    const byFile = own.flatMap(({ member, output }) => (member.file ? [[member.file.path, output]] : []));
    return [name, byFile.length > 0 ? Object.fromEntries(byFile) : own[0]?.output];
  });
  return Object.fromEntries(entries);
}
