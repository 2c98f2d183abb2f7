// `cordon secret`: storing a value for skills and hosts, listing and removing.
import { randomBytes } from "node:crypto";
import {
  allowancesOf,
  basesOf,
  describeHolders,
  FIRST_VALUE,
  type HeldValue,
  type Holder,
  hostsOf,
  logDecision,
  readStoredValues,
  requirePerson,
  writeHolders,
} from "../consent/index.js";
import { deleteSecret, storedSecretNames, storeSecret } from "../egress/index.js";
import { CordonError, shellWord } from "../errors.js";
import { resolveSkill } from "../gate/index.js";
import { formatBinding, isWithin, patchOf, skillPermissions, splitBinding } from "../policy/index.js";
import type { Services } from "../run/index.js";
import { discoverSkills, type Skill } from "../skill/index.js";
import { type Stores, withTransaction } from "../store/index.js";
import type { Opened } from "./open.js";

export interface StoredSecrets {
  /** Names only. Nothing gives a value back. */
  secrets: string[];
  /** Each value, with the folders of the skills and the hosts that it is for. With neither, it awaits its first use. */
  values: { name: string; skills: string[]; hosts: string[] }[];
}

export interface SecretScope {
  /** The skills that the value is for, by name or folder. */
  skills?: string[];
  /** The hosts that it may go to. Default: those to which each skill binds it now. */
  hosts?: string[];
}

async function listSecrets(services: Services): Promise<StoredSecrets> {
  const secrets = storedSecretNames(services.cordonHome);
  const values: StoredSecrets["values"] = [];
  for (const name of secrets) {
    for (const { holders } of await readStoredValues(services, name)) {
      const skills = [...new Set(holders.flatMap(({ root }) => root ?? []))];
      values.push({ name, skills, hosts: hostsOf(holders) });
    }
  }
  return { secrets, values };
}

/** The hosts to which a skill binds a secret now, or undefined if it takes no stored value of that name. */
async function boundHosts(services: Services, skill: Skill, name: string): Promise<string[] | undefined> {
  const allowances = await allowancesOf(services, skill);
  const allowed = allowances.filter(({ key }) => key === "secrets").map(({ value }) => splitBinding(value));
  const declared = Object.entries(skillPermissions(skill, "command", undefined, allowances).secrets);
  const binding = new Map([...declared, ...allowed]).get(name);
  return binding?.from ? undefined : binding?.hosts;
}

const isSameHolder = (one: Holder, other: Holder): boolean =>
  one.root === other.root && (one.root !== null || one.hosts.some((host) => other.hosts.includes(host)));

const without = (holders: Holder[], leaving: Holder[]): Holder[] =>
  holders.filter((holder) => !leaving.some((one) => isSameHolder(one, holder)));

const newValue = (holders: Holder[]): HeldValue => ({ id: randomBytes(6).toString("hex"), holders });

/**
 * Decides whom a value is for when the user has not said. It replaces the value that the skills in view have, or
 * is a new one for them. Where it could be for either of two services, a guess would send one's key to the other.
 */
function impliedValue(project: string, name: string, users: Holder[], stored: HeldValue[]): HeldValue {
  const isInView = ({ root }: Holder) =>
    users.length > 0 ? users.some((user) => user.root === root) : root === null || isWithin(root, project);
  const [present, rival] = stored.filter(({ holders }) => holders.some(isInView));
  const everyHolder = stored.flatMap(({ holders }) => holders);
  const newcomers = without(users, everyHolder);
  const destinations = new Set(users.map(({ hosts }) => hosts.toSorted().join()));
  if (users.length === 0 && everyHolder.length === 0) return { id: FIRST_VALUE, holders: [] };
  if (rival === undefined && (newcomers.length === 0 || destinations.size === 1)) {
    if (present) return { ...present, holders: [...present.holders, ...newcomers] };
    if (users.length > 0) return newValue(users);
  }
  const choices = users.length > 0 ? users : everyHolder;
  const { root, hosts = [] } = newcomers[0] ?? choices[0] ?? {};
  const flag = root ? `--skill ${shellWord(root)}` : `--host ${shellWord(hosts[0] ?? "HOST")}`;
  throw new CordonError(
    "BAD_INPUT",
    `Nothing was stored, since it is not clear whom this value is for. ${name} is used by ${describeHolders(choices)}.`,
    { fix: `cordon secret set ${name} ${flag}  # or name another skill` },
  );
}

/** Takes some holders off the stored values, and deletes each value that then has none. */
async function takeFrom(stores: Stores, name: string, stored: HeldValue[], leaving: Holder[]): Promise<void> {
  for (const { id, holders } of stored) {
    const staying = without(holders, leaving);
    if (staying.length === holders.length) continue;
    // The file goes first: a kill must not leave a value that has no holders and could be claimed.
    if (staying.length === 0) deleteSecret(stores.cordonHome, name, id);
    await writeHolders(stores.store, name, { id, holders: staying });
  }
}

export function secretOperations({ services, caller }: Opened) {
  async function namedHolders(name: string, scope: SecretScope): Promise<Holder[]> {
    const { skills = [] } = scope;
    const hosts = scope.hosts?.length ? scope.hosts.map((host) => host.toLowerCase()) : undefined;
    // This checks the hosts. The name is left out, since what was typed there may be NAME=VALUE.
    if (hosts) patchOf({ key: "secrets", value: formatBinding("NAME", { hosts }) });
    if (skills.length === 0) return hosts ? [{ root: null, hosts, isNamed: true }] : [];
    return Promise.all(
      skills.map(async (reference) => {
        const skill = resolveSkill(services, caller, reference);
        const bound = hosts ?? (await boundHosts(services, skill, name)) ?? [];
        return { root: skill.root, hosts: bound, isNamed: true };
      }),
    );
  }

  /** The skills in view that use a secret of this name. */
  async function usersOf(name: string): Promise<Holder[]> {
    const users: Holder[] = [];
    for (const skill of [...services.loadedSkills.values(), ...discoverSkills(basesOf(caller)).skills]) {
      const hosts = await boundHosts(services, skill, name);
      if (hosts) users.push({ root: skill.root, hosts });
    }
    return users;
  }

  return {
    /** The stored secrets, and whom each is for. Nothing gives a value back. */
    secrets: () => listSecrets(services),

    /** Stores a value for the named skills or hosts; by default, for the skills in view that use its name. */
    async setSecret(name: string, text: string, scope: SecretScope = {}): Promise<StoredSecrets> {
      // A swapped key would send approved skills' data to someone else's account.
      await requirePerson(services, caller, ["cordon secret set"]);
      const named = await namedHolders(name, scope);
      const users = named.length > 0 ? [] : await usersOf(name);
      await withTransaction(services, async (stores) => {
        const stored = await readStoredValues(stores, name);
        const value = named.length > 0 ? newValue(named) : impliedValue(caller.project, name, users, stored);
        await writeHolders(stores.store, name, value);
        const holders = value.holders.map(({ root, hosts }) => ({ root, hosts }));
        await logDecision(stores, caller, { event: "secret_set", details: { name, holders } });
        storeSecret(services.cordonHome, name, value.id, text);
        await takeFrom(stores, name, stored, named);
        // With nobody named, the new value also takes the place of one that nothing has used yet.
        for (const { id } of stored.filter((one) => named.length === 0 && one.holders.length === 0))
          if (id !== value.id) deleteSecret(services.cordonHome, name, id);
      });
      return listSecrets(services);
    },

    /** Removes every value of a name, or takes it only from the skills or hosts that are named. */
    async removeSecret(name: string, scope: SecretScope = {}): Promise<StoredSecrets> {
      const named = await namedHolders(name, scope);
      await withTransaction(services, async (stores) => {
        const stored = (await readStoredValues(stores, name)).filter(
          ({ holders }) => named.length === 0 || without(holders, named).length < holders.length,
        );
        if (stored.length === 0) {
          const whose = named.length > 0 ? ` for ${describeHolders(named)}` : "";
          throw new CordonError("NOT_FOUND", `No secret named ${name} is stored${whose}.`, {
            fix: "Run `cordon secret list`.",
          });
        }
        await logDecision(stores, caller, { event: "secret_removed", details: { name, ...scope } });
        if (named.length > 0) return takeFrom(stores, name, stored, named);
        for (const { id } of stored) {
          deleteSecret(services.cordonHome, name, id);
          await writeHolders(stores.store, name, { id, holders: [] });
        }
      });
      return listSecrets(services);
    },
  };
}
