// Redacts data: whole values, and names that must stay distinct, such as a blackboard key or a task's id.

import { createHmac, randomBytes } from "node:crypto";
import { isCollection, isLongNumber, isNumeric, type LongNumber } from "../json.js";
import { redactCards, redactPersonalData } from "./personal-data.js";
import { REDACTED, redactText, SECRET_NAME_ENDING } from "./redact-text.js";

/** @limit Levels in `details`; deeper ones become `[TOO DEEP]` */
const MAX_DEPTH = 32;
const SECRET_NAME = new RegExp(`${SECRET_NAME_ENDING}$`, "i");
const FLAG = /^--?(?!no-)[\w-]+$/;
const BINDING_FIELDS = ["hosts", "header", "query"];

interface Cleaner {
  text(text: string): string;
  number(number: number | LongNumber): unknown;
}

const SECRETS: Cleaner = { text: redactText, number: (number) => number };
const EVERYTHING: Cleaner = {
  text: (text) => redactPersonalData(redactText(text)),
  number: (number) =>
    Number(number) >= 1e12 && redactCards(String(number)) === REDACTED ? REDACTED : number,
};

/**
 * These become `[REDACTED]`:
 *
 * - Values of names that end in a word such as `api_key`, `password`, `secret`, `token`, `auth` or `cookie`,
 *   in JSON, assignments, headers and flags.
 * - Bearer values, passwords in URLs, private keys, JSON Web Tokens, grants, and well-known providers'
 *   tokens.
 * - E-mail addresses, card numbers and phone numbers.
 *
 * Redaction goes by pattern, so it misses a secret that is encoded or has no telling name or shape.
 */
export function redact(value: string): string;
export function redact(value: unknown): unknown;
export function redact(value: unknown): unknown {
  return redactWithin([], value, EVERYTHING);
}

/** Leaves personal data in, for a person who has to see whom a call would reach before approving it. */
export const redactSecrets = (value: unknown): unknown => redactWithin([], value, SECRETS);

function redactWithin(parents: readonly object[], original: unknown, clean: Cleaner): unknown {
  // As numbers, bytes would carry a secret past every pattern.
  if (ArrayBuffer.isView(original)) return `[${original.byteLength} bytes]`;
  if (isLongNumber(original)) return clean.number(original);
  const value = hasToJson(original) ? original.toJSON() : original;
  if (typeof value === "string") return clean.text(value);
  if (isNumeric(value)) return clean.number(value);
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Error) return clean.text(String(value));
  if (parents.length >= MAX_DEPTH || parents.includes(value)) return "[TOO DEEP]";

  const path = [...parents, value];
  const redactItem = (item: unknown, isNamedSecret: boolean) =>
    isNamedSecret && canHoldSecret(item) ? REDACTED : redactWithin(path, item, clean);
  if (Array.isArray(value)) {
    return value.map((item, index) => redactItem(item, isSecretFlag(value[index - 1]) && !isLongFlag(item)));
  }
  const isSecretPair = "name" in value && isSecretName(value.name);
  const fields = new Map<string, unknown>();
  for (const [key, item] of Object.entries(value)) {
    const shown = clean.text(key);
    // Two keys that differ only in a secret must not become one.
    fields.set(
      fields.has(shown) ? `${shown} (${fields.size + 1})` : shown,
      redactItem(item, isSecretName(key) || (isSecretPair && key === "value")),
    );
  }
  return Object.fromEntries(fields);
}

function hasToJson(value: unknown): value is { toJSON(): unknown } {
  return (
    typeof value === "object" && value !== null && "toJSON" in value && typeof value.toJSON === "function"
  );
}

const isSecretName = (name: unknown) => typeof name === "string" && SECRET_NAME.test(name);
const isSecretFlag = (item: unknown) => isSecretName(item) && FLAG.test(String(item));
const isLongFlag = (item: unknown) => typeof item === "string" && /^--[a-z-]+(?:=|$)/.test(item);

function canHoldSecret(value: unknown): boolean {
  if (value === null || value === undefined || typeof value === "boolean") return false;
  // A permission such as `API_KEY: {hosts, header}` says where a secret may go, which an audit must show.
  const isBinding =
    typeof value === "object" &&
    "hosts" in value &&
    Object.keys(value).every((field) => BINDING_FIELDS.includes(field));
  return !isBinding;
}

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
