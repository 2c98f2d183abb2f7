// All that the console shows of one skill.

import type { Caller } from "../../consent/index.js";
import { withApiTools } from "../../egress/index.js";
import { resolveSkill, skillOverview } from "../../gate/index.js";
import type { Services } from "../../run/index.js";
import { withCode } from "./finding-code.js";

const MAX_SHOWN = { findings: 200, tools: 200, instructionCharacters: 50_000 };

export async function inspectSkill(services: Services, caller: Caller, reference: string) {
  const skill = await withApiTools(services, resolveSkill(services, caller, reference));
  const { summary, review, offers } = await skillOverview(services, caller, skill);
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
