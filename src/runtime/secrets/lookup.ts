// Finds the value that a secret has for one skill or model. A value goes only to those it was given for.
import { hash } from "node:crypto";
import { appendAudit } from "../../audit/index.js";
import { exportedValue, readSecret } from "../../egress/index.js";
import { CordonError, shellWord } from "../../errors.js";
import {
  coversHost,
  type PermissionItem,
  type Permissions,
  type SecretBinding,
  spellBinding,
  splitBinding,
  splitItem,
} from "../../policy/index.js";
import { inTransaction } from "../../store/index.js";
import type { Context } from "../context.js";
import { allowancesOf } from "../decide.js";
import { allowLine } from "../denials/observed.js";
import type { CallOptions, Job } from "../jobs/job.js";
import {
  describeHolders,
  type HeldValue,
  type Holder,
  hostsOf,
  isUnclaimed,
  readHolders,
  readStoredValues,
  writeHolders,
} from "./holders.js";

/** Who wants a secret, and for which hosts. */
interface Use extends Holder {
  name: string;
  /** The hosts that the user, and not the skill's author, named for this secret. */
  allowedHosts: string[];
}

/** Without a value, `holders` are those who have one, and `isAllowable` says whether `cordon allow` would give it. */
type Found = { value: string } | { value?: undefined; holders: Holder[]; isAllowable: boolean };

const coversAll = (given: string[], wanted: string[]): boolean =>
  wanted.every((host) => given.some((pattern) => coversHost(pattern, host)));

async function claim(context: Context, { name, root, hosts }: Use, id: string): Promise<void> {
  // A proposal's example runs in a folder that is about to vanish.
  if (context.trial) return;
  await writeHolders(context.store, name, { id, holders: [{ root, hosts }] });
  await appendAudit(context.store, { event: "secret_given", details: { name, root, hosts } }, context.now());
}

async function findStored(context: Context, use: Use, values: HeldValue[]): Promise<Found> {
  const { name, root, hosts, allowedHosts } = use;
  const found = ({ id }: HeldValue) => ({ value: readSecret(context.cordonHome, name, id) });
  for (const value of values) {
    const own = value.holders.filter((holder) => holder.root === root);
    if (own.length === 0) continue;
    if (coversAll([...hostsOf(own), ...(root === null ? [] : allowedHosts)], hosts)) return found(value);
    if (root !== null) return { holders: own, isAllowable: true };
  }
  const unclaimed = values.find(isUnclaimed);
  if (unclaimed) {
    await claim(context, use, unclaimed.id);
    return found(unclaimed);
  }
  // The user may lend another's value, but only for the hosts that it was given for.
  const [lendable, rival] = values.filter(({ holders }) => coversAll(hostsOf(holders), hosts));
  const isAllowable = lendable !== undefined && rival === undefined && hosts.length > 0;
  if (isAllowable && (root === null || coversAll(allowedHosts, hosts))) return found(lendable);
  return { holders: values.flatMap(({ holders }) => holders), isAllowable };
}

/** An exported value is for every skill, so it is held only to the hosts that it was first used for. */
async function findExported(context: Context, use: Use, value: string, stored: HeldValue[]): Promise<Found> {
  const { name, hosts, allowedHosts } = use;
  const id = `sha256:${hash("sha256", value)}`;
  const copies = stored.filter((one) => readSecret(context.cordonHome, name, one.id) === value);
  const holders = [...(await readHolders(context.store, name, id)), ...copies.flatMap((one) => one.holders)];
  if (hostsOf(holders).length === 0) {
    if (hosts.length > 0) await claim(context, use, id);
    return { value };
  }
  return coversAll([...hostsOf(holders), ...allowedHosts], hosts)
    ? { value }
    : { holders, isAllowable: true };
}

/** In one transaction, so that two first uses cannot both claim a value. */
function findValue(outer: Context, use: Use): Promise<Found> {
  return inTransaction(outer.store, async (store) => {
    const context = { ...outer, store };
    const stored = await readStoredValues(context, use.name);
    const exported = exportedValue(context.env, use.name);
    const isNamed = ({ isNamed, root, hosts }: Holder) =>
      isNamed && root === use.root && (root !== null || coversAll(hosts, use.hosts));
    if (exported === undefined || stored.some(({ holders }) => holders.some(isNamed)))
      return findStored(context, use, stored);
    const found = await findExported(context, use, exported, stored);
    if (found.value !== undefined) return found;
    const own = await findStored(context, use, stored);
    return own.value === undefined ? found : own;
  });
}

/** The command that stores a value for a skill, or else for hosts. */
export function setLine(name: string, hosts: string[], reference?: string): string {
  const flags = reference === undefined ? hosts.flatMap((host) => ["--host", host]) : ["--skill", reference];
  return ["cordon", "secret", "set", name, ...flags].map(shellWord).join(" ");
}

function refusal({ name, root, hosts }: Use, holders: Holder[], fix: string): CordonError {
  const message =
    holders.length === 0
      ? `The secret ${name} has no value.`
      : `The secret ${name} was given for ${describeHolders(holders)}, and not for ${describeHolders([{ root, hosts }])}.`;
  return new CordonError("REQUIREMENT_MISSING", message, { fix });
}

function hostsAllowed(name: string, items: PermissionItem[], job: Job): string[] {
  return items.flatMap(({ key, value }) => {
    // A main credential is proposed for each of the skill's hosts, and the person is asked about each new one.
    if (key === "network") return name === job.skill?.primaryEnv && value !== "*" ? [value] : [];
    const [bound, { hosts }] = splitBinding(value);
    return key === "secrets" && bound === name ? hosts : [];
  });
}

async function valueFor(context: Context, job: Job, use: Use, binding: SecretBinding) {
  const { skill, reference } = job;
  const { name, root, hosts } = use;
  const found = await findValue(context, use);
  if (found.value !== undefined) return found.value;
  const { holders, isAllowable } = found;
  const isOwn = root !== null && holders.some((holder) => holder.root === root);
  // A skill may name a main credential without requiring it.
  if (!isOwn && name === skill?.primaryEnv && !skill.requires.env.includes(name)) return undefined;
  const store = setLine(name, hosts, reference);
  const allow = allowLine(job, `secrets=${spellBinding(name, binding)}`);
  const lend = isAllowable ? `${store}  # or, to use that same value: ${allow}` : store;
  throw refusal(use, holders, isOwn ? allow : lend);
}

/** The values of a run's secrets, by name. Throws if one has no value that is for this skill and these hosts. */
export async function secretValuesFor(
  context: Context,
  job: Job,
  call: CallOptions,
  { secrets }: Permissions,
): Promise<Record<string, string>> {
  const bindings = Object.entries(secrets);
  if (bindings.length === 0) return {};
  const userItems = [...(await allowancesOf(context, job.skill)), ...(call.allow ?? []).map(splitItem)];
  const values: [string, string][] = [];
  for (const [name, binding] of bindings) {
    const { hosts } = binding;
    // A trial has the permissions that a person is approving, and can use a value only for that value's hosts.
    const root = context.trial ? null : (job.skill?.root ?? null);
    const allowedHosts = hostsAllowed(name, userItems, job);
    const value = await valueFor(context, job, { name, root, hosts, allowedHosts }, binding);
    if (value !== undefined) values.push([name, value]);
  }
  return Object.fromEntries(values);
}

/** The key for a model's host. Throws unless a value was given for that host. */
export async function modelKeyFor(context: Context, name: string, host: string): Promise<string> {
  const use = { name, root: null, hosts: [host], allowedHosts: [] };
  const found = await findValue(context, use);
  if (found.value === undefined) throw refusal(use, found.holders, setLine(name, use.hosts));
  return found.value;
}
