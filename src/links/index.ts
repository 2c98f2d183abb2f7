export * from "./agent-connections.js";
export * from "./skill-links.js";
