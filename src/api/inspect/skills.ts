// All that the console shows of one skill, with the lines of its code around each finding.
import { join } from "node:path";
import { allowancesOf, type Caller } from "../../consent/index.js";
import { withApiTools } from "../../egress/index.js";
import { offersFor, resolveSkill, skillOverview } from "../../gate/index.js";
import { slashedRelative } from "../../policy/index.js";
import type { Services } from "../../run/index.js";
import type { Finding } from "../../scan/index.js";
import { readSkillFile, type Skill } from "../../skill/index.js";

const LINES_AROUND = 3;
const MAX_LINE_CHARACTERS = 1000;
/** @limit A file whose code is shown around a finding */
const MAX_FILE_BYTES = 2 ** 21;
/** @limit Findings shown with the code around them */
const MAX_FINDINGS_WITH_CODE = 50;

export type FindingWithCode = Finding & { code?: { firstLine: number; lines: string[] } };

const clipped = (line: string): string =>
  line.length > MAX_LINE_CHARACTERS
    ? `${line.slice(0, MAX_LINE_CHARACTERS)} [${line.length - MAX_LINE_CHARACTERS} more characters]`
    : line;

/** Only a file that the digest covers is read, and only if it still has those bytes. */
function linesOf(skill: Skill, path: string): string[] | undefined {
  for (const content of [skill, ...skill.siblings]) {
    const inside = slashedRelative(content.root, join(skill.root, path));
    const file = content.files.find((one) => one.path === inside && one.link === undefined);
    if (file === undefined || file.size > MAX_FILE_BYTES) continue;
    const text = new TextDecoder().decode(readSkillFile(content, file));
    return text.includes("\0") ? undefined : text.replace(/\r?\n$/, "").split(/\r?\n/);
  }
  return undefined;
}

export function withCode(skill: Skill, findings: Finding[]): FindingWithCode[] {
  const files = new Set(findings.slice(0, MAX_FINDINGS_WITH_CODE).map(({ file }) => file));
  const texts = new Map([...files].map((file) => [file, linesOf(skill, file)]));
  return findings.map((finding, index) => {
    const all = index < MAX_FINDINGS_WITH_CODE ? texts.get(finding.file) : undefined;
    if (all === undefined || finding.line > all.length) return finding;
    const firstLine = Math.max(1, finding.line - LINES_AROUND);
    const lines = all.slice(firstLine - 1, finding.line + LINES_AROUND).map(clipped);
    return { ...finding, code: { firstLine, lines } };
  });
}

const MAX_SHOWN = {
  /** @limit Findings shown for a skill */
  findings: 200,
  /** @limit Tools shown for a skill */
  tools: 200,
  /** @limit Instructions shown for a skill */
  instructionCharacters: 50_000,
};

export async function inspectSkill(services: Services, caller: Caller, reference: string) {
  const skill = await withApiTools(services, resolveSkill(services, caller, reference));
  const { summary, review } = await skillOverview(services, caller, skill);
  const offers = offersFor(
    skill,
    review.report.capabilities,
    await allowancesOf(services, skill),
    caller,
    services,
  );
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
