// Every run imports this file, so whatever serves or parses is loaded on first use.
import type { Skill } from "../skill/index.js";
import type { Api } from "./openapi/api.js";

export type { CallTerms } from "./egress.js";
export { Gateway } from "./gateway.js";
export { type Connection, Refusal } from "./record.js";
export {
  deleteSecret,
  exportedValue,
  MAX_SECRET_BYTES,
  readSecret,
  storedSecretNames,
  storedValueIds,
  storeSecret,
} from "./secret-values.js";
export { wantedHosts } from "./wanted-hosts.js";
export type { Api };

export async function loadApi(home: string, skill: Skill): Promise<Api> {
  return (await import("./openapi/api.js")).readApi(home, skill);
}
