// A skill's status: its integrity, findings, trust and permissions. Nothing is run.

import { type Caller, currentSettings, signatureOf } from "../consent/index.js";
import { CordonError, type ErrorReport } from "../errors.js";
import type { Trust } from "../policy/index.js";
import type { Services } from "../run/index.js";
import type { Risk } from "../scan/index.js";
import { loadSkill, type SignatureCheck, type Skill } from "../skill/index.js";
import { requestForAnyRun } from "./permissions.js";
import { type Review, refuseUnsafe, reviewSkill } from "./review.js";
import { type Verified, verifySkill } from "./verify.js";

export interface SkillStatus {
  /** `unlocked`: no lock covers it, so there is nothing to compare its files with. */
  integrity: "intact" | "changed" | "unlocked";
  signature: SignatureCheck;
  source?: string;
  trust: Trust;
  risk: Risk;
  /** Why the gate would refuse it, whatever is approved. */
  refusal?: ErrorReport;
}

function asRefusal(error: unknown): ErrorReport {
  if (error instanceof CordonError) return error.toJSON();
  throw error;
}

/** The gate's verify and scan steps, which here go on after a refusal. */
export async function assessSkill(
  services: Services,
  caller: Caller,
  skill: Skill,
): Promise<{ status: SkillStatus; review: Review; verified?: Verified }> {
  const { settings } = await currentSettings(services, caller, { level: 3 });
  let verified: Verified | undefined;
  let refusal: ErrorReport | undefined;
  try {
    verified = await verifySkill(services, caller, skill);
  } catch (error) {
    refusal = asRefusal(error);
  }
  const broken = { confirmed: false, signature: "unsigned", intact: false } as const;
  const review = await reviewSkill(services, caller, skill, settings, verified?.provenance ?? broken);
  try {
    refuseUnsafe(services, caller, skill, review);
  } catch (error) {
    refusal ??= asRefusal(error);
  }
  const status: SkillStatus = {
    integrity: !verified ? "changed" : verified.locks.length > 0 ? "intact" : "unlocked",
    signature: await signatureOf(services, skill),
    source: verified?.provenance.source,
    trust: review.trust,
    risk: review.report.risk,
    refusal,
  };
  return { status, review, verified };
}

export async function skillOverview(services: Services, caller: Caller, skill: Skill) {
  const { status, review, verified } = await assessSkill(services, caller, skill);
  const entries = verified?.locks.map(({ entry }) => entry) ?? [];
  const subject = { skill, root: skill.root };
  const { permissions } = await requestForAnyRun(services, subject, review, entries);
  const { name, description, version, path } = skill;
  return { summary: { name, description, version, path, ...status, permissions }, review };
}

/** The skill in a folder, as it is on disk now. `permissions` is the most that any of its runs asks for. */
export async function skillStatus(services: Services, caller: Caller, folder: string) {
  return (await skillOverview(services, caller, loadSkill(folder))).summary;
}
