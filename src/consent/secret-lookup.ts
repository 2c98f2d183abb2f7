// Finds the value that a secret has for one skill or model. A value goes only to those it was given for.
import { hash } from "node:crypto";
import { type Actor, appendAudit } from "../audit/index.js";
import { exportedValue, readSecret } from "../egress/index.js";
import { CordonError, shellWord } from "../errors.js";
import { coversHost } from "../policy/index.js";
import { type Stores, withTransaction } from "../store/index.js";
import type { Caller } from "./caller.js";
import {
  describeHolders,
  type HeldValue,
  type Holder,
  hostsOf,
  isUnclaimed,
  readHolders,
  readStoredValues,
  writeHolders,
} from "./secret-holders.js";

/** Who wants a secret, and for which hosts. */
export interface SecretUse extends Holder {
  /** A proposal's example runs in a folder that is about to vanish, so it claims no value. */
  isTrial?: boolean;
  actor?: Actor;
  name: string;
  /** The hosts that the user, and not the skill's author, named for this secret. A yes to a proposal names none. */
  allowedHosts: string[];
}

/** Without a value, `holders` are those who have one, and `isAllowable` says whether `cordon allow` would give it. */
type Found = { value: string } | { value?: undefined; holders: Holder[]; isAllowable: boolean };

const coversAll = (given: string[], wanted: string[]): boolean =>
  wanted.every((host) => given.some((pattern) => coversHost(pattern, host)));

async function claim(
  stores: Stores,
  { name, root, hosts, isTrial, actor }: SecretUse,
  id: string,
): Promise<void> {
  if (isTrial) return;
  await writeHolders(stores.store, name, { id, holders: [{ root, hosts }] });
  await appendAudit(
    stores.store,
    { event: "secret_given", actor, details: { name, root, hosts } },
    stores.now(),
  );
}

async function findStored(stores: Stores, use: SecretUse, values: HeldValue[]): Promise<Found> {
  const { name, root, hosts, allowedHosts } = use;
  const found = ({ id }: HeldValue) => ({ value: readSecret(stores.cordonHome, name, id) });
  for (const value of values) {
    const own = value.holders.filter((holder) => holder.root === root);
    if (own.length === 0) continue;
    if (coversAll([...hostsOf(own), ...(root === null ? [] : allowedHosts)], hosts)) return found(value);
    if (root !== null) return { holders: own, isAllowable: true };
  }
  const unclaimed = values.find(isUnclaimed);
  if (unclaimed) {
    await claim(stores, use, unclaimed.id);
    return found(unclaimed);
  }
  // The user may lend another's value, but only for the hosts that it was given for.
  const [lendable, rival] = values.filter(({ holders }) => coversAll(hostsOf(holders), hosts));
  const isAllowable = lendable !== undefined && rival === undefined && hosts.length > 0;
  if (isAllowable && (root === null || coversAll(allowedHosts, hosts))) return found(lendable);
  return { holders: values.flatMap(({ holders }) => holders), isAllowable };
}

/** An exported value is for every skill, so it is held only to the hosts that it was first used for. */
async function findExported(
  stores: Stores,
  use: SecretUse,
  value: string,
  stored: HeldValue[],
): Promise<Found> {
  const { name, hosts, allowedHosts } = use;
  const id = `sha256:${hash("sha256", value)}`;
  const copies = stored.filter((one) => readSecret(stores.cordonHome, name, one.id) === value);
  const holders = [...(await readHolders(stores.store, name, id)), ...copies.flatMap((one) => one.holders)];
  if (hostsOf(holders).length === 0) {
    if (hosts.length > 0) await claim(stores, use, id);
    return { value };
  }
  return coversAll([...hostsOf(holders), ...allowedHosts], hosts)
    ? { value }
    : { holders, isAllowable: true };
}

/** In one transaction, so that two first uses cannot both claim a value. */
export function findSecretValue(outer: Stores, caller: Caller, use: SecretUse): Promise<Found> {
  return withTransaction(outer, async (stores) => {
    const stored = await readStoredValues(stores, use.name);
    const exported = exportedValue(caller.env, use.name);
    const isNamed = ({ isNamed, root, hosts }: Holder) =>
      isNamed && root === use.root && (root !== null || coversAll(hosts, use.hosts));
    if (exported === undefined || stored.some(({ holders }) => holders.some(isNamed)))
      return findStored(stores, use, stored);
    const found = await findExported(stores, use, exported, stored);
    if (found.value !== undefined) return found;
    const own = await findStored(stores, use, stored);
    return own.value === undefined ? found : own;
  });
}

/** Gives a value from a `.env` unless it is held for other hosts. No stored value takes its place. */
export function findEnvFileValue(outer: Stores, use: SecretUse, value: string): Promise<Found> {
  return withTransaction(outer, async (stores) =>
    findExported(stores, use, value, await readStoredValues(stores, use.name)),
  );
}

/** The command that stores a value for a skill, or else for hosts. */
export function setLine(name: string, hosts: string[], reference?: string): string {
  const flags = reference === undefined ? hosts.flatMap((host) => ["--host", host]) : ["--skill", reference];
  return ["cordon", "secret", "set", name, ...flags].map(shellWord).join(" ");
}

export function secretRefusal({ name, root, hosts }: SecretUse, holders: Holder[], fix: string): CordonError {
  const message =
    holders.length === 0
      ? `The secret ${name} has no value.`
      : `The secret ${name} was given for ${describeHolders(holders)}, and not for ${describeHolders([{ root, hosts }])}.`;
  return new CordonError("REQUIREMENT_MISSING", message, { fix });
}

/** The key for a model's host. Throws unless a value was given for that host. */
export async function modelKeyFor(
  stores: Stores,
  caller: Caller,
  name: string,
  host: string,
): Promise<string> {
  const use = { name, root: null, hosts: [host], allowedHosts: [] };
  const found = await findSecretValue(stores, caller, use);
  if (found.value === undefined) throw secretRefusal(use, found.holders, setLine(name, use.hosts));
  return found.value;
}
