// Permissions in plain words, for whoever is asked to approve them.
import { splitBinding } from "./secret-bindings.js";

function describeSecret(spelled: string): string {
  const [name, { hosts, header = "Authorization", query }] = splitBinding(spelled);
  if (hosts.length === 0) return `get a placeholder for your secret ${name}, which no host may receive yet`;
  const place = query ? `the query parameter ${query}` : `the header ${header}`;
  return `use your secret ${name}, without seeing it, in ${place} to ${hosts.join(", ")}`;
}

/** Each follows "it may". Limits have no entry. */
export const MEANINGS: Record<string, (value: string) => string> = {
  filesystem: (value) =>
    value === "write" ? "read and change files in the current folder" : "read the current folder",
  network: (value) => (value === "*" ? "reach any public host" : `reach ${value}`),
  execute: (value) => (value === "true" ? "start other programs" : `start ${value}`),
  env: (value) => `see the value of your variable ${value}`,
  secrets: describeSecret,
  resource: (value) => `use the resource ${value}`,
  read: (value) => `read ${value}`,
  write: (value) => `read and change files in ${value}`,
  state: (value) => `keep what it writes to its ${value} folder`,
};
