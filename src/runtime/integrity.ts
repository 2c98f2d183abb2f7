// The gate's verify step: a skill's bytes against its lock and its signature.
import { checkLock, installedRoot, type Locked, type SignatureCheck, type Skill } from "../skill/index.js";
import { refuseInvalidSignature, signatureOf } from "./consent/signers.js";
import type { Context } from "./context.js";
import type { Provenance } from "./scanning/review.js";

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
export async function originOf(context: Context, root: string, digest: string): Promise<Origin | undefined> {
  const row = await context.store
    .selectFrom("installs")
    .select(["source", "confirmed"])
    .where("root", "=", root)
    .where("digest", "=", digest)
    .executeTakeFirst();
  return row && { source: row.source, confirmed: row.confirmed === 1 };
}

/** Throws if the skill or a sibling differs from its lock, or has an invalid signature. */
export async function verifySkill(context: Context, skill: Skill): Promise<Verified> {
  const { own, all } = checkLock(skill, { project: context.project, home: context.userHome });
  const signature = await signatureOf(context, skill);
  refuseInvalidSignature(skill.name, signature);
  for (const sibling of skill.siblings)
    refuseInvalidSignature(sibling.root, await signatureOf(context, sibling));
  const origin = own && (await originOf(context, installedRoot(own.scope, own.name), own.entry.digest));
  return {
    locks: all,
    provenance: provenanceOf(origin ?? { source: skill.root, confirmed: true }, signature),
  };
}
