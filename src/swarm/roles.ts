import type { Plan, PlannedAgent } from "./plan-schema.js";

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
export function defaultRoles({ strategy }: Plan): PlannedAgent[] {
  const merged = strategy === "merge";
  return ROLES.map((role, index) => ({
    ...role,
    ...{ constraints: [], input: {}, resources: {}, required: merged },
    needs: merged ? ROLES.slice(0, index).map(({ name }) => name) : [],
  }));
}
