import { pythonSkill } from "../support/cordon.js";

/** A call whose agents are these functions. `agents` adds to what the plan says of each. */
export function team(functions, plan = {}, agents = {}) {
  const listed = Object.keys(functions).map((name) => ({ name, function: name, ...agents[name] }));
  return { plan: { goal: "Test", retries: 0, agents: listed, ...plan }, functions };
}

export const fails = () => {
  throw new Error("Out of order");
};

export const never = () => new Promise(() => {});

export const statuses = ({ steps }) => steps.map(({ agent, status }) => `${agent} ${status}`);

export const DOUBLE = pythonSkill("double", 'def main(n):\n    return {"n": 2 * n}\n', {
  tool: { input_schema: { type: "object", required: ["n"], properties: { n: { type: "number" } } } },
});

/** Says how often it has been called. */
export const COUNTER = pythonSkill(
  "counter",
  `import os
def main():
    with open(os.environ["CORDON_STATE"] + "/calls", "a") as calls:
        calls.write("x")
        return {"calls": calls.tell()}
`,
  { tool: { input_schema: { type: "object", properties: {} } } },
);
