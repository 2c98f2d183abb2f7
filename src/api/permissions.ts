// What the user grants and withdraws ahead of any run: `allow`, `revoke` and `trust`.

import { existsSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import {
  addAllowances,
  allowancesOf,
  currentSettings,
  distrustSource,
  namesSigner,
  recordAnswer,
  requirePerson,
  type TrustedSigner,
  trustFile,
  trustSigner,
  trustSource,
  withdrawConsent,
} from "../consent/index.js";
import { CordonError, shellWord } from "../errors.js";
import {
  agentNamedBy,
  approvalDigest,
  parseUserPermission,
  refuseUnsafe,
  requestForAnyRun,
  resolveSkill,
  reviewSkill,
} from "../gate/index.js";
import { sha256Hex } from "../hash.js";
import {
  AGENT,
  formatPermission,
  type PermissionItem,
  repositoryOf,
  secretsFreedOfRules,
  splitItem,
  widestPermissions,
  withItems,
} from "../policy/index.js";
import { hostOf, stopRunsOfSkill } from "../run/index.js";
import type { Opened } from "./open.js";

const MAX_TRUSTED_FILE_BYTES = 2 ** 24;

export interface Allowances {
  skill: string;
  /** Everything the user has allowed this skill, as `KEY=VALUE`. */
  allowed: string[];
}

export type Trusted =
  | TrustedSigner
  | { kind: "source"; source: string }
  | { kind: "file"; path: string; sha256: string }
  | { kind: "folder"; path: string; permissions: string[]; concerns: string[] };

export function permissionOperations({ services, caller }: Pick<Opened, "services" | "caller">) {
  /** An author's own folder stays approved through edits, until its findings or permissions grow. */
  async function trustFolder(path: string): Promise<Trusted> {
    const skill = resolveSkill(services, caller, path);
    const { settings } = await currentSettings(services, caller, { level: 3 });
    const review = await reviewSkill(services, caller, skill, settings);
    refuseUnsafe(services, caller, skill, review);
    const request = await requestForAnyRun(services, { skill, root: skill.root }, review, []);
    await recordAnswer(services, caller, request, { approved: true, by: "cordon trust", byPath: true });
    return {
      kind: "folder",
      path: skill.root,
      permissions: request.permissions.map(formatPermission),
      concerns: review.concerns.map(({ text }) => text),
    };
  }

  /** A skill, or as `agent:NAME`, an agent in this project. */
  function holderNamedBy(reference: string) {
    const agent = agentNamedBy(reference, caller);
    if (agent)
      return { ...agent, contentDigest: agent.digest, path: reference, files: [], declared: () => AGENT };
    const skill = resolveSkill(services, caller, reference);
    const declared = (items: PermissionItem[]) => widestPermissions(skill, items);
    return {
      skill,
      digest: approvalDigest(skill),
      contentDigest: skill.digest,
      path: skill.path,
      files: skill.files,
      declared,
    };
  }

  return {
    /** Adds `KEY=VALUE` permissions to a skill for good. Those that were only `proposed` move no key to a new host. */
    async allow(reference: string, permissions: string[], { proposed = false } = {}): Promise<Allowances> {
      const loaded = await currentSettings(services, caller);
      await requirePerson(services, caller, permissions.length > 0 ? ["cordon allow"] : [], loaded);
      const { skill, digest, files } = holderNamedBy(reference);
      const items = permissions.map((text) => parseUserPermission(text, hostOf(services, caller, loaded)));
      const state = items.find(({ key }) => key === "state")?.value;
      if (files.some(({ path }) => `${state}/`.startsWith(`${path}/`))) {
        throw new CordonError("BAD_INPUT", `${state} is not a folder of ${skill.name}.`, {
          fix: "Name a folder, such as data.",
        });
      }

      if (items.length > 0) await addAllowances(services, caller, { skill, digest }, items, { proposed });
      return { skill: skill.name, allowed: (await allowancesOf(services, skill)).map(formatPermission) };
    },

    /** Withdraws the named allowances (`KEY=VALUE`, or every one of a `KEY`), or with none, every approval and allowance. */
    async revoke(reference: string, permissions: string[] = []): Promise<Allowances> {
      const { skill, path: own, declared, ...subject } = holderNamedBy(reference);
      const held = await allowancesOf(services, skill);
      const withdrawn = permissions.flatMap((text): PermissionItem[] => {
        const { key, value } = splitItem(text);
        const path = resolve(caller.cwd, value.replace(/^~(?=\/|$)/, caller.userHome));
        const matches = held.filter(
          (item) => item.key === key && ["", item.value].some((v) => v === value || v === path),
        );
        if (matches.length > 0) return matches;
        throw new CordonError("NOT_FOUND", `You have not allowed ${text} for ${skill.name}.`, {
          fix: `To withdraw what the skill itself declares, withdraw its approval: cordon revoke ${shellWord(own)}`,
        });
      });

      const permissionsWith = (items: PermissionItem[]) => withItems(declared(items), items);
      const kept = held.filter((item) => !withdrawn.includes(item));
      const freed = secretsFreedOfRules(permissionsWith(held), permissionsWith(kept));
      await withdrawConsent(
        services,
        caller,
        { ...subject, skill },
        permissions.length > 0 ? withdrawn : "all",
        freed,
      );
      await stopRunsOfSkill(
        services,
        skill.root,
        `Its ${own === skill.name ? "" : "skill's "}permissions were withdrawn.`,
      );
      return { skill: skill.name, allowed: (await allowancesOf(services, skill)).map(formatPermission) };
    },

    /** Trusts a project file as it is now, your own skill's folder through later edits, a signer or a source. */
    async trust(target: string): Promise<Trusted> {
      await requirePerson(services, caller, ["cordon trust"]);
      const path = resolve(caller.cwd, target);
      const stats = existsSync(path) ? statSync(path) : undefined;
      if (stats?.isDirectory()) return trustFolder(path);
      if (stats?.isFile() && namesSigner(path)) return trustSigner(services, caller, path, true);
      if (stats?.isFile() && stats.size <= MAX_TRUSTED_FILE_BYTES) {
        const sha256 = sha256Hex(readFileSync(path));
        await trustFile(services, caller, path, sha256);
        return { kind: "file", path, sha256 };
      }
      const source = stats ? undefined : repositoryOf(target);
      if (source) return trustSource(services, caller, source);
      throw new CordonError("NOT_FOUND", `${target} is not a project file, a skill's folder or a source.`, {
        fix: "Give the path of cordon.yaml or of a skill that you are writing, or a source such as github.com/OWNER.",
      });
    },

    /** Withdraws the trust in a signer or a source. */
    distrust: (target: string): Promise<TrustedSigner | { source: string }> =>
      namesSigner(target)
        ? trustSigner(services, caller, resolve(caller.cwd, target), false)
        : distrustSource(services, caller, target),
  };
}
