// Every run imports this file, so whatever serves or parses is loaded on first use.

export { apiProblems, loadApi, withApiTools } from "./api-tools.js";
export type { CallNetworkPolicy } from "./egress.js";
export { Gateway } from "./gateway.js";
export { nodePreload, withRegistries } from "./guest-setup.js";
export type { AskAboutHost } from "./host-questions.js";
export { AGENT_EGRESS_LIMITS, EGRESS_LIMITS } from "./limits.js";
export type { Metering } from "./meter/meter.js";
export { limitFieldAt } from "./meter/openai.js";
export type { ModelAccess, ModelKey } from "./model-keys.js";
export { NAME_SERVER } from "./names.js";
export { type Connection, connectionKey, Refusal } from "./record.js";
export type { CallRegistries } from "./registry-logins.js";
export {
  deleteSecret,
  exportedValue,
  MAX_SECRET_BYTES,
  readSecret,
  storedSecretNames,
  storedValueIds,
  storeSecret,
} from "./secret-values.js";

export const loadMeter = () => import("./meter/fetch.js");
