// Where a skill stands with the gate: its integrity, findings, trust and permissions. Nothing is run.
import { CordonError, type ErrorReport } from "../../errors.js";
import type { Trust } from "../../policy/index.js";
import type { Risk } from "../../scan/index.js";
import { loadSkill, type SignatureCheck, type Skill } from "../../skill/index.js";
import { runRequest } from "../consent/install-consent.js";
import { signatureOf } from "../consent/signers.js";
import { type Context, currentSettings } from "../context.js";
import { type Verified, verifySkill } from "../integrity.js";
import { withApiTools } from "../jobs/api-tools.js";
import { resolveSkill } from "../jobs/job.js";
import { type Review, refuseUnsafe, reviewSkill } from "../scanning/review.js";
import { withCode } from "./finding-code.js";

const MAX_SHOWN = { findings: 200, tools: 200, instructionCharacters: 50_000 };

export interface Standing {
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
export async function assess(
  context: Context,
  skill: Skill,
): Promise<{ standing: Standing; review: Review; verified?: Verified }> {
  const { settings } = await currentSettings(context, { level: 3 });
  let verified: Verified | undefined;
  let refusal: ErrorReport | undefined;
  try {
    verified = await verifySkill(context, skill);
  } catch (error) {
    refusal = asRefusal(error);
  }
  const broken = { confirmed: false, signature: "unsigned", intact: false } as const;
  const review = await reviewSkill(context, skill, settings, verified?.provenance ?? broken);
  try {
    refuseUnsafe(context, skill, review);
  } catch (error) {
    refusal ??= asRefusal(error);
  }
  const standing: Standing = {
    integrity: !verified ? "changed" : verified.locks.length > 0 ? "intact" : "unlocked",
    signature: await signatureOf(context, skill),
    source: verified?.provenance.source,
    trust: review.trust,
    risk: review.report.risk,
    refusal,
  };
  return { standing, review, verified };
}

async function overview(context: Context, skill: Skill) {
  const { standing, review, verified } = await assess(context, skill);
  const entries = verified?.locks.map(({ entry }) => entry) ?? [];
  const { permissions, offers } = await runRequest(context, { skill, root: skill.root }, review, entries);
  const { name, description, version, path } = skill;
  return { summary: { name, description, version, path, ...standing, permissions }, review, offers };
}

/** The skill in a folder, as it is on disk now. `permissions` is the most that any of its runs asks for. */
export async function skillStanding(context: Context, folder: string) {
  return (await overview(context, loadSkill(folder))).summary;
}

export async function inspectSkill(context: Context, reference: string) {
  const skill = await withApiTools(context, resolveSkill(context, reference));
  const { summary, review, offers } = await overview(context, skill);
  const { findings } = review.report;
  const { digest, format, warnings, instructions, tools } = skill;
  return {
    ...{ ...summary, offers, digest, format, warnings },
    findings: withCode(skill, findings.slice(0, MAX_SHOWN.findings)),
    findingCount: findings.length,
    tools: tools.slice(0, MAX_SHOWN.tools).map(({ name, description }) => ({ name, description })),
    toolCount: tools.length,
    instructions: instructions.slice(0, MAX_SHOWN.instructionCharacters),
    instructionLength: instructions.length,
  };
}
