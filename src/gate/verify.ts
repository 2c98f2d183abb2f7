// The gate's verify step: a skill's bytes against its lock and its signature, and this machine against its `requires`.

import { basesOf, type Caller, refuseInvalidSignature, signatureOf } from "../consent/index.js";
import { storedSecretNames } from "../egress/index.js";
import { CordonError, shellWord } from "../errors.js";
import type { Services } from "../run/index.js";
import { findProgram, pathFolders } from "../sandbox/index.js";
import { checkLock, installedRoot, type Locked, type SignatureCheck, type Skill } from "../skill/index.js";
import type { Provenance } from "./review.js";

/** Where this user's Cordon got a skill: an address, or a real path. */
export type Origin = { source: string; confirmed: boolean };

export interface Verified {
  provenance: Provenance;
  /** The entries of the skill and of its siblings. */
  locks: Locked[];
}

/** A valid signature from an unknown signer earns what no signature earns. */
export function provenanceOf(origin: Origin, { state }: SignatureCheck): Provenance {
  const signature = state === "trusted" ? "valid" : state === "invalid" ? "invalid" : "unsigned";
  return { ...origin, signature, intact: true };
}

/** The source that a lock names is only a claim, so a skill that this user never fetched is just a folder. */
export async function originOf(
  services: Services,
  root: string,
  digest: string,
): Promise<Origin | undefined> {
  const row = await services.store
    .selectFrom("installs")
    .select(["source", "confirmed"])
    .where("root", "=", root)
    .where("digest", "=", digest)
    .executeTakeFirst();
  return row && { source: row.source, confirmed: row.confirmed === 1 };
}

/** Throws if the skill or a sibling differs from its lock, or has an invalid signature. */
export async function verifySkill(services: Services, caller: Caller, skill: Skill): Promise<Verified> {
  const { own, all } = checkLock(skill, basesOf(caller));
  const signature = await signatureOf(services, skill);
  refuseInvalidSignature(skill.name, signature);
  for (const sibling of skill.siblings)
    refuseInvalidSignature(sibling.root, await signatureOf(services, sibling));
  const origin = own && (await originOf(services, installedRoot(own.scope, own.name), own.entry.digest));
  return {
    locks: all,
    provenance: provenanceOf(origin ?? { source: skill.root, confirmed: true }, signature),
  };
}

export interface Unmet {
  problem: string;
  fix: string;
}

/** What a skill's `requires` names and this machine lacks. */
export function unmetRequirements(skill: Skill, { cordonHome }: Services, env: NodeJS.ProcessEnv): Unmet[] {
  const { requires } = skill;
  const { os, bins, anyBins } = requires;
  const installed = (name: string): boolean => findProgram(name, pathFolders(env)) !== undefined;
  const unmet: Unmet[] = [];
  if (os.length > 0 && !os.includes(process.platform)) {
    unmet.push({
      problem: `it runs on ${os.join(" or ")}, not ${process.platform}`,
      fix: `use ${os.join(" or ")}`,
    });
  }
  for (const name of bins.filter((bin) => !installed(bin))) {
    unmet.push({ problem: `the program ${name} is not installed`, fix: `install ${name}` });
  }
  if (anyBins.length > 0 && !anyBins.some(installed)) {
    unmet.push({
      problem: `none of ${anyBins.join(", ")} is installed`,
      fix: `install one of ${anyBins.join(", ")}`,
    });
  }
  for (const name of requires.env.filter((variable) => !env[variable])) {
    const isSecret = name === skill.primaryEnv || Object.hasOwn(skill.permissions?.secrets ?? {}, name);
    if (isSecret && storedSecretNames(cordonHome).includes(name)) continue;
    const fix = isSecret
      ? `run \`cordon secret set ${name} --skill ${shellWord(skill.path)}\``
      : `set ${name}`;
    unmet.push({ problem: `the variable ${name} is not set`, fix });
  }
  return unmet;
}

export function checkRequirements(skill: Skill, services: Services, env: NodeJS.ProcessEnv): void {
  const unmet = unmetRequirements(skill, services, env);
  if (unmet.length === 0) return;
  const message = `${skill.name} cannot run here: ${unmet.map(({ problem }) => problem).join("; ")}.`;
  throw new CordonError("REQUIREMENT_MISSING", message, {
    fix: `First ${unmet.map(({ fix }) => fix).join(", and ")}.`,
  });
}
