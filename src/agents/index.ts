export type { AgentState } from "./agent-state.js";
export { profileNames } from "./profile.js";
export { type AgentSetup, setUpAgent } from "./setup.js";
