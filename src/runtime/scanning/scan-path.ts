// `cordon scan`: reports on a skill, a tree of them or loose code, and lets the user accept a finding.

import { createReadStream, type Stats, statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { CordonError, messageOf, shellWord } from "../../errors.js";
import {
  ADVICE,
  type Code,
  type Finding,
  type Risk,
  riskOf,
  type ScanReport,
  type SkillScan,
  scanCode,
  scanFolder,
} from "../../scan/index.js";
import { findSkillFolders, isManifestName } from "../../skill/index.js";
import { inTransaction } from "../../store/index.js";
import { logDecision } from "../consent/decisions.js";
import { type Context, currentSettings, requirePerson } from "../context.js";
import { resolveSkill } from "../jobs/job.js";
import { readBounded } from "./given-code.js";
import { currentRules, reportOn, withAcceptances } from "./scans.js";

export interface ScanResult {
  /** The worst of the skills' risks. */
  risk: Risk;
  skills: (SkillScan & { advice: string })[];
  warnings: string[];
}

export interface ScanOptions {
  /** Called before each skill. */
  onProgress?(done: number, total: number): void;
}

const LANGUAGES = new Map<string, Code["language"]>([
  ["python", "python"],
  ["javascript", "javascript"],
  ["typescript", "typescript"],
  ["shell", "shell"],
  ["bash", "shell"],
  ["powershell", "other"],
  ["markdown", "instructions"],
]);

function statsOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    throw new CordonError("BAD_INPUT", `${path} cannot be scanned: ${messageOf(error)}.`, {
      fix: "Give a skill, a folder of skills or one file that you can read.",
    });
  }
}

function foldersAt(context: Context, target: string, isFolder?: boolean): string[] {
  const path = resolve(context.cwd, target);
  if (isFolder === undefined) return [resolveSkill(context, target).path];
  const folders = isFolder ? findSkillFolders(path) : [dirname(path)];
  if (folders.length > 0) return folders;
  throw new CordonError("NOT_FOUND", `There is no SKILL.md or skill.yaml in ${path} or below it.`, {
    fix: "Give a skill, a folder of skills, or one file.",
  });
}

/** `target` is a folder, a file or an installed skill's name. */
export async function scanPath(
  context: Context,
  target: string,
  options: ScanOptions = {},
): Promise<ScanResult> {
  const { rules, warnings } = await currentRules(context);
  const path = resolve(context.cwd, target);
  const stats = statsOf(path);
  const name = basename(path);
  const scans: SkillScan[] = [];
  if (stats?.isFile() && !isManifestName(name)) {
    const bytes = await readBounded(createReadStream(path));
    scans.push({ name, path: dirname(path), digest: null, ...(await scanCode({ name, bytes }, rules)) });
  } else {
    const folders = foldersAt(context, target, stats && !stats.isFile());
    for (const folder of folders) {
      options.onProgress?.(scans.length, folders.length);
      const scan = await scanFolder(folder, rules);
      scans.push(await withAcceptances(context, scan.digest, scan));
      // A host that scans a large tree goes on serving its other calls.
      await setImmediate();
    }
  }
  const skills = scans.map((scan) => ({ ...scan, advice: ADVICE[scan.risk] }));
  return { risk: riskOf(skills.flatMap(({ findings }) => findings)), skills, warnings };
}

/** Scans a string: code in a language, or with `markdown`, any text that an agent will read. */
export async function scanString(context: Context, language: string, text: string): Promise<ScanReport> {
  if (!LANGUAGES.has(language)) {
    throw new CordonError("BAD_INPUT", `Cordon does not scan a language called ${language}.`, {
      fix: `Use one of: ${[...LANGUAGES.keys()].join(", ")}.`,
    });
  }
  const { rules } = await currentRules(context);
  return scanCode({ name: language, bytes: Buffer.from(text), language: LANGUAGES.get(language) }, rules);
}

/** Accepts one finding for the skill's present content, until that changes or `revoke`. */
export async function acceptFinding(context: Context, reference: string, id: string): Promise<Finding> {
  await requirePerson(context, await currentSettings(context), ["accepting a finding"]);
  const skill = resolveSkill(context, reference);
  const { findings } = await reportOn(context, skill, (await currentRules(context)).rules);
  const finding = findings.find((candidate) => candidate.id === id);
  if (finding === undefined) {
    throw new CordonError("NOT_FOUND", `${skill.name} has no finding ${id}.`, {
      fix: `List its findings with: cordon scan ${shellWord(skill.path)} --all`,
    });
  }
  if (finding.severity === "critical") {
    throw new CordonError("CRITICAL_FINDING", `The finding ${id} is critical, so it cannot be accepted.`, {
      fix: finding.remedy,
    });
  }
  await inTransaction(context.store, async (store) => {
    await store
      .insertInto("accepted_findings")
      .values({ digest: skill.digest, finding: id })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    const { ruleId, file, line } = finding;
    const details = { digest: skill.digest, id, ruleId, file, line };
    await logDecision({ ...context, store }, { event: "finding_accepted", skill: skill.name, details });
  });
  return { ...finding, accepted: true };
}
