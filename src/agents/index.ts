export type { AgentState } from "./agent-state.js";
export { type AgentSetup, setUpAgent } from "./setup.js";
