// The start or end of a text, redacted before it is cut: half of a secret would not be recognised.
import { redactText } from "./redact-text.js";
import { REDACTED } from "./secret-patterns.js";

/** How far beyond a cut secrets are looked for. It is longer than any secret that Cordon takes. */
const MARGIN_CHARACTERS = 32_768;
/** A shorter value, such as a time zone, would blank out ordinary words. */
const MIN_MASKED_VALUE = 12;

/** The values of the variables that a skill was let see, longest first. They need not look like secrets. */
export const valuesToMask = (names: string[], env: NodeJS.ProcessEnv): string[] =>
  names
    .map((name) => env[name] ?? "")
    .filter((value) => value.length >= MIN_MASKED_VALUE)
    .sort((a, b) => b.length - a.length);

export const maskValues = (text: string, values: string[]): string =>
  values.reduce((masked, value) => masked.replaceAll(value, REDACTED), text);

export const redactedStart = (text: string, characters: number, values: string[] = []): string =>
  redactText(maskValues(text.slice(0, characters + MARGIN_CHARACTERS), values)).slice(0, characters);

export const redactedEnd = (text: string, characters: number, values: string[] = []): string =>
  redactText(maskValues(text.slice(-characters - MARGIN_CHARACTERS), values)).slice(-characters);
