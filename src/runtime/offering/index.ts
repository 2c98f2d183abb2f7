// How tools are offered to a model, over MCP and in a swarm alike.
export { restoreArguments } from "./argument-names.js";
export { withToolSchemas } from "./handler-schemas.js";
export { groupsThatFit, type ListRoom } from "./list-room.js";
export { withExactIntegers } from "./long-integers.js";
export { schemaForModel, schemaPart } from "./model-schema.js";
export { modelToolName, publicName } from "./tool-names.js";
export { searchTools } from "./tool-search.js";
