// Works out where a skill's code sends a key: to which hosts, and in which header or query parameter.
import type { SecretBinding } from "../../policy/index.js";
import { serviceOf } from "./services.js";
import { hostsIn, indexOfWord, type Source } from "./sources.js";

/** A key goes to no more than this many hosts that merely share a file with it. */
const MAX_GUESSED_HOSTS = 3;
const CONTEXT_CHARACTERS = 400;
const MAX_MATCHES = 200;

export interface KeyNeed extends SecretBinding {
  name: string;
  file: string;
  /** The variables by which the user can give it another host. */
  baseVariables: string[];
  /** Nothing shows how it is sent, so the header is the usual one. */
  isGuess: boolean;
}

export const isKeyName = (name: string): boolean =>
  /(^|_)((API|ACCESS)?(KEY|TOKEN)|SECRET|PAT|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|COOKIES?|AUTH|WEBHOOK(_URL)?|DSN)(_\d+)?$/i.test(
    name,
  );

/** These usually sign a request or open another protocol, and then a placeholder cannot stand in for them. */
const NOT_SENT_AS_IS = /SECRET|PASS|PRIVATE|SIGN|CREDENTIAL|COOKIE|WEBHOOK|DSN|^AWS_|^SSH_/i;

/** Captures a name, and the expression that follows it in a header line, a map, a subscript or a call. */
const NAMED_VALUE =
  /(?<![\w-])([A-Za-z][\w-]{1,40})(?:["']?\]?[ \t]?[:=]|["'],)(?![=/])(?=([^\n,&]{1,120}))/g;
const CARRIES_A_KEY = /^(authorization|[\w-]*(key|token|auth|secret)|appid)$/i;
const CONTAINER = /(header)|(param|query|urlencode)|json|data|body|payload|(\bdef |\bfunction )/gi;

type Place = Pick<SecretBinding, "header" | "query"> & { inBody?: true };

function placeAt(text: string, index: number, name: string): Place | undefined {
  const before = text.slice(Math.max(0, index - CONTEXT_CHARACTERS), index);
  if (/[?&]$|--data-urlencode ["']?$/.test(before)) return { query: name };
  if (/^authorization$/i.test(name)) return {};
  if (name.includes("-")) return before.endsWith("-") ? undefined : { header: name };
  // An assignment, or a keyword argument, sends nothing.
  if (!/["']$/.test(before) && text[index + name.length] !== ":") return undefined;
  const container = [...before.replaceAll("application/json", "").matchAll(CONTAINER)].at(-1);
  if (!container || container[3]) return undefined;
  return container[1] ? { header: name } : container[2] ? { query: name } : { inBody: true };
}

/** The places in a source that get the key, or a name that it was assigned to. `loosely`, any key will do. */
function placesIn({ text }: Source, key: string, loosely: boolean): Place[] {
  const assigned = new RegExp(`(?<!\\w)(\\w{1,40})(?:: ?\\w{1,20})? ?=[^\\n=]{0,120}?\\b${key}\\b`, "g");
  const names = [key, ...Array.from(text.matchAll(assigned), ([, name = ""]) => name).slice(0, 10)];
  const holdsKey = (value: string) =>
    loosely
      ? /key|token/i.test(value.replace(/^\s*(["'])[^"'${]*\1/, ""))
      : names.some((name) => indexOfWord(value, name) >= 0);
  const readAt = indexOfWord(text, key);
  return [...text.matchAll(NAMED_VALUE)]
    .filter(([, name = ""]) => name !== key && CARRIES_A_KEY.test(name))
    .slice(0, MAX_MATCHES)
    .filter(([, , value = ""]) => holdsKey(value))
    .sort((a, b) => Math.abs(a.index - readAt) - Math.abs(b.index - readAt))
    .flatMap(({ 1: name = "", index }) => placeAt(text, index, name) ?? []);
}

/** The word that a variable shares with its service's host and its other variables: `brave` in `BRAVE_API_KEY`. */
const stemOf = (variable: string): string => variable.toLowerCase().split("_")[0] ?? "";

function hostsFor(key: string, readers: Source[], called: string[]): string[] {
  const service = serviceOf(key);
  if (service) {
    const own = called.filter((host) => `.${host}`.endsWith(`.${service.domain}`));
    return own.length > 0 ? own : [service.host];
  }
  const beside = (texts: string[]) => {
    const near = new Set(texts.flatMap(hostsIn));
    return called.filter((host) => near.has(host));
  };
  const lines = readers.flatMap(({ text }) => text.split("\n").filter((line) => line.includes(key)));
  const scripts = readers.flatMap(({ text, isInstructions }) => (isInstructions ? [] : text));
  const stem = stemOf(key);
  const named = (hosts: string[]) =>
    hosts.filter((host) => stem.length > 2 && stem !== "api" && host.includes(stem));
  const few = (hosts: string[]) => (hosts.length <= MAX_GUESSED_HOSTS ? hosts : []);
  const nearby = beside(scripts);
  const choices = [
    beside(lines),
    named(nearby),
    named(called),
    few(nearby),
    called.length === 1 ? called : [],
  ];
  return choices.find((hosts) => hosts.length > 0) ?? [];
}

/** Nothing for a key that goes in a request's body, or signs one. `variables` are all that the skill reads. */
export function keyNeed(
  key: string,
  sources: Source[],
  called: string[],
  variables: string[],
): KeyNeed | undefined {
  const service = serviceOf(key);
  const readers = sources.filter(({ text }) => indexOfWord(text, key) >= 0 || service?.library?.test(text));
  const scripts = (some: Source[]) => some.filter(({ isInstructions }) => !isInstructions);
  const found = (some: Source[], loosely: boolean) => some.flatMap((one) => placesIn(one, key, loosely));
  const isSentAsIs = service !== undefined || !NOT_SENT_AS_IS.test(key);
  let places = found(readers, false);
  if (places.length === 0 && isSentAsIs && !readers.some(({ text }) => service?.library?.test(text))) {
    places = found(scripts(readers), true);
    if (places.length === 0 && !service) places = found(scripts(sources), true);
    // Such a place may be another key's, and a key that is put in a map may only be on its way to a header.
    places = places.filter(({ inBody }) => !inBody);
  }
  const place = places.find(({ inBody }) => !inBody);
  if (!place && (!isSentAsIs || (places.length > 0 && !service))) return undefined;

  const otherStems = variables.filter((name) => isKeyName(name) && name !== key).map(stemOf);
  const isOwnBase = (name: string) =>
    stemOf(name) === stemOf(key) ||
    (!otherStems.includes(stemOf(name)) &&
      (otherStems.length === 0 || readers.some(({ text }) => text.includes(name))));
  const bases = variables.filter((name) => isBaseVariable(name) && isOwnBase(name));
  return {
    name: key,
    file: readers[0]?.file ?? "SKILL.md",
    hosts: hostsFor(key, readers, called),
    ...(place ?? (service?.header && { header: service.header })),
    baseVariables: [...new Set([...bases, ...(service?.baseVariable ? [service.baseVariable] : [])])],
    isGuess: !place && !service,
  };
}

export const isBaseVariable = (name: string): boolean =>
  /(^|_)(URL|URI|ENDPOINT|HOST|BASE|SERVER|API|ORIGIN)$/.test(name) && !isKeyName(name);
