// Redacts what identifies something, such as a blackboard key or a task's id.
import { createHmac, randomBytes } from "node:crypto";
import { isCollection } from "../json.js";
import { redact } from "./redact.js";
import { REDACTED } from "./secret-patterns.js";

/** It ends with the process, so that a tag cannot be checked against guesses. */
let tagKey: Buffer | undefined;

/** The result is still a valid name, and a tag keeps different names apart. */
export function redactName(name: string): string {
  const redacted = redact(name);
  if (redacted === name) return name;
  tagKey ??= randomBytes(32);
  const tag = createHmac("sha256", tagKey).update(name).digest("hex").slice(0, 10);
  return redacted.replaceAll(REDACTED, `REDACTED-${tag}`);
}

/** A copy of a record in which every key and text is redacted as a name. */
export function redactNames<T>(value: T): T;
export function redactNames(value: unknown): unknown {
  if (typeof value === "string") return redactName(value);
  if (!isCollection(value)) return value;
  if (Array.isArray(value)) return value.map(redactNames);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [redactName(key), redactNames(item)]));
}
