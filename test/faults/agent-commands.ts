/** Commands that open the store by a way of their own. */
export const AGENT_COMMANDS = [
  ["swarm", "run", "plan.yaml"],
  ["evolve", "propose", "draft"],
  ["console"],
  ["mcp"],
];
