// Turns what a skill's jobs need into the permissions that a person is offered with its request.
import { realpathSync } from "node:fs";
import { isIP } from "node:net";
import { redactSecrets } from "../audit/index.js";
import { envFileOf, readEnvFile } from "../config/index.js";
import type { Offer } from "../consent/index.js";
import { CordonError } from "../errors.js";
import {
  formatBinding,
  formatPermission,
  hostPattern,
  hostPatterns,
  isCoveredBy,
  itemsOf,
  LOGIN_PROGRAMS,
  loginOf,
  maskedPrograms,
  type PermissionItem,
  type Permissions,
  patchOf,
  usualLogin,
  widestPermissions,
  withItems,
  withLogins,
} from "../policy/index.js";
import { findHostProgram, type Host } from "../sandbox/index.js";
import {
  type Capabilities,
  declarationCoversHost,
  findNeeds,
  isBaseVariable,
  isKeyName,
  type KeyNeed,
  type Needs,
} from "../scan/index.js";
import { SKILL_FOLDER_VARIABLES, type Skill } from "../skill/index.js";
import { homeOffers } from "./home-offers.js";

/** @limit Proposed permissions of each kind */
const MAX_OFFERS_OF_A_KIND = 20;
/** Set by the sandbox itself, or of no use inside it. */
const NOT_OFFERED =
  /^(HOME|PATH|PWD|USER|LOGNAME|SHELL|LANG|TMPDIR|TE?MP|PYTHON\w+|NODE_(PATH|OPTIONS)|(CORDON|SKILLLITE|XDG|LD|DYLD|SSH)_\w+|(HTTPS?|ALL|NO)_PROXY)$/i;
/** Every command gets these, wherever they are installed. */
const INTERPRETER = /^(python[\d.]*|pip3?|node|npm|npx)$/;
const SYSTEM_PROGRAM = /^\/(usr\/(?!local\/Cellar\/)|s?bin\/)/;

type User = Pick<Host, "env" | "project" | "userHome">;

/** The user's variables: those that are exported, and those in the project's `.env`. */
interface Variables {
  exported: NodeJS.ProcessEnv;
  inFile: NodeJS.ProcessEnv;
  /** The path of that file. Absent if it may name no host. */
  envFile?: string;
}

const valueIn = ({ exported, inFile }: Variables, name: string): string | undefined =>
  [exported[name], inFile[name]].find((value) => typeof value === "string" && value !== "");

/** Naming an address would open it even if it is private, so a skill's text can propose only public names. */
function isPublicName(address: string): boolean {
  const host = address.replace(/:\d+$/, "");
  return (
    hostPattern.safeParse(address).success &&
    /^[^*[]+\./.test(host) &&
    isIP(host) === 0 &&
    !/\.(localhost|local|internal)$/.test(host)
  );
}

/** The host in a base-URL variable. A `.env` may have come with a clone, so it can name no other machine by address. */
function baseHost(variables: Variables, name: string): string | undefined {
  if (!variables.exported[name] && !variables.envFile) return undefined;
  const url = URL.parse(valueIn(variables, name) ?? "");
  if (!url || !/^https?:$/.test(url.protocol)) return undefined;
  const isOwnPort = /^(localhost|127\.0\.0\.1):\d+$/.test(url.host);
  return variables.exported[name] || isOwnPort || isPublicName(url.host) ? url.host : undefined;
}

function hostsOfKey({ name, hosts, baseVariables }: KeyNeed, variables: Variables): string[] {
  // For the same reason, a `.env` chooses the host only for a key that comes from that file.
  const isFromFile = !variables.exported[name] && Boolean(variables.inFile[name]);
  const bases = baseVariables.filter((base) => isFromFile || variables.exported[base]);
  return [
    ...new Set([...bases.flatMap((base) => baseHost(variables, base) ?? []), ...hosts.filter(isPublicName)]),
  ];
}

/** The `.env`, if one of the key's hosts comes from it alone. That file is then the only source of the key's value. */
function sourceOfKey(key: KeyNeed, variables: Variables): string | undefined {
  const others = hostsOfKey(key, { ...variables, envFile: undefined });
  return hostsOfKey(key, variables).every((host) => others.includes(host)) ? undefined : variables.envFile;
}

/**
 * A main credential that has no binding is proposed for every host that its skill may reach. So the `.env` can name
 * a host only if that credential is among the `keys`, and is about to be bound to the file.
 */
export function variablesFor(user: User, keys: KeyNeed[], unboundCredential: string | undefined): Variables {
  const variables = {
    exported: user.env,
    inFile: readEnvFile(user.project),
    envFile: envFileOf(user.project),
  };
  const isBoundToFile = (key: KeyNeed) =>
    key.name === unboundCredential &&
    keyOffers([key], variables).some(isValid) &&
    sourceOfKey(key, variables);
  return !unboundCredential || keys.some(isBoundToFile) ? variables : { ...variables, envFile: undefined };
}

function programOffers({ programs }: Needs, user: User): Offer[] {
  const masked = maskedPrograms(true, 3);
  return [...programs].flatMap(([name, file]): Offer[] => {
    const reason = `${file} runs it`;
    if (masked.includes(name)) return [{ key: "execute", value: name, reason }];
    const path = INTERPRETER.test(name) || name.includes("/") ? undefined : findHostProgram(name, user);
    if (path === undefined) return [];
    const login = usualLogin(name, user.env);
    const started = LOGIN_PROGRAMS.get(name)?.starts ?? [];
    return [
      ...(SYSTEM_PROGRAM.test(realpathSync.native(path)) ? [] : [{ key: "execute", value: name, reason }]),
      ...started.map((value) => ({ key: "execute", value, reason: `${name} runs it` })),
      ...(login ? [{ key: "login", value: login, reason: `${file} runs ${name}` }] : []),
    ];
  });
}

function keyOffers(keys: KeyNeed[], variables: Variables): Offer[] {
  return keys.flatMap((key) => {
    const { name, file, header, query } = key;
    const hosts = hostsOfKey(key, variables);
    if (hosts.length === 0) return [];
    const origin = variables.exported[name]
      ? ""
      : variables.inFile[name]
        ? ", and it is in .env"
        : ", if you have one";
    const value = formatBinding(name, { hosts, header, query, from: sourceOfKey(key, variables) });
    return [{ key: "secrets", value, reason: `${file} reads it${origin}` }];
  });
}

function hostOffers(needs: Needs, keys: KeyNeed[], variables: Variables): Offer[] {
  const offer = (value: string, reason: string) => ({ key: "network", value, reason });
  const called = (host: string, file: string) => (isPublicName(host) ? offer(host, `${file} calls it`) : []);
  return [
    ...[...needs.variables.keys()].filter(isBaseVariable).flatMap((name) => {
      const host = baseHost(variables, name);
      return host
        ? offer(host, `${variables.exported[name] ? `your ${name}` : `${name} in .env`} names it`)
        : [];
    }),
    ...keys.flatMap(({ hosts, file }) =>
      hosts.flatMap((host) => called(host, needs.hosts.get(host) ?? file)),
    ),
    ...[...needs.hosts].flatMap(([host, file]) => called(host, file)),
  ];
}

function isSensitive(name: string, variables: Variables): boolean {
  const value = valueIn(variables, name) ?? "";
  return isKeyName(name) || /:\/\/[^/]*@|:\/\/.*\?/.test(value) || redactSecrets(value) !== value;
}

/** A variable that is not set needs no permission. One that may be a credential is given only if it is picked. */
function variableOffers(needs: Needs, variables: Variables, taken: string[]): Offer[] {
  return [...needs.variables].flatMap(([name, file]): Offer[] => {
    if (valueIn(variables, name) === undefined || NOT_OFFERED.test(name) || taken.includes(name)) return [];
    const offer = { key: "env", value: name, reason: `${file} reads it` };
    return [
      isSensitive(name, variables)
        ? { ...offer, reason: `${offer.reason}, and no placeholder can stand in`, optional: true }
        : offer,
    ];
  });
}

function isValid(item: PermissionItem): boolean {
  try {
    return patchOf(item) !== undefined;
  } catch (error) {
    if (error instanceof CordonError) return false;
    throw error;
  }
}

function isHeld(item: PermissionItem, held: Permissions): boolean {
  if (item.key !== "network") return isCoveredBy(item, itemsOf(held));
  // `*` stands for public hosts only.
  const patterns = hostPatterns(held.network).filter((one) => one !== "*" || isPublicName(item.value));
  return patterns.some((pattern) => declarationCoversHost(pattern, item.value));
}

/** What the skill's jobs need beyond what it declares and the user has allowed. */
export function offersFor(
  skill: Skill,
  capabilities: Capabilities,
  allowances: PermissionItem[],
  user: User,
  { cordonHome }: Pick<Host, "cordonHome">,
): Offer[] {
  const needs = findNeeds(skill, capabilities);
  const held = withLogins(withItems(widestPermissions(skill, allowances), allowances));
  const inHome = homeOffers(needs, {
    env: user.env,
    project: user.project,
    userHome: user.userHome,
    cordonHome,
  });
  const programs = held.execute === false ? [] : programOffers(needs, user);

  // A binding that someone wrote stays. The one that is only proposed for a main credential may be bettered.
  const written = withItems({ ...held, secrets: skill.permissions?.secrets ?? {} }, allowances).secrets;
  const lent = [...programs, ...inHome, ...allowances].flatMap(({ key, value }) =>
    key === "login" ? (loginOf(value)?.variable ?? []) : [],
  );
  const settled = [...held.env, ...Object.keys(written), ...lent, ...SKILL_FOLDER_VARIABLES];
  const { primaryEnv } = skill;
  const unbound = primaryEnv && !settled.includes(primaryEnv) ? primaryEnv : undefined;
  const variables = variablesFor(user, needs.keys, unbound);
  const keys = needs.keys.filter(
    ({ name, isGuess }) =>
      !settled.includes(name) && (!isGuess || name === primaryEnv || valueIn(variables, name)),
  );
  const bound = keys.filter((key) => hostsOfKey(key, variables).length > 0).map(({ name }) => name);
  const ifFound = (key: string, file: string | undefined, does: string): Offer[] =>
    file && held.execute !== false ? [{ key, value: "true", reason: `${file} ${does}` }] : [];

  const offers: Offer[] = [];
  for (const offer of [
    ...programs,
    ...inHome,
    ...ifFound("registries", needs.launcher, "runs a launcher that downloads packages"),
    ...ifFound("serve", needs.server, "starts a server"),
    ...hostOffers(needs, keys, variables),
    ...keyOffers(keys, variables),
    ...variableOffers(needs, variables, [...settled, ...bound, ...Object.keys(held.secrets)]),
  ]) {
    const alike = offers.filter(({ key }) => key === offer.key).map(formatPermission);
    const isNew = alike.length < MAX_OFFERS_OF_A_KIND && !alike.includes(formatPermission(offer));
    if (isNew && isValid(offer) && !isHeld(offer, held)) offers.push(offer);
  }
  return offers;
}

/** All that a run with the `held` permissions still needs to use a key as a secret. Empty if no host is known for it. */
export function keyPermissions(key: KeyNeed, variables: Variables, held: Permissions): PermissionItem[] {
  const secret = keyOffers([key], variables).filter(isValid);
  const others = [
    ...hostsOfKey(key, variables).map((value) => ({ key: "network", value })),
    ...key.baseVariables.flatMap((value) =>
      baseHost(variables, value) && !isSensitive(value, variables) ? { key: "env", value } : [],
    ),
  ];
  return secret.length > 0 ? [...secret, ...others.filter((item) => !isHeld(item, held))] : [];
}
