// `cordon scan`: reports on a skill, a tree of them or loose code, and lets the user accept a finding.

import { createReadStream, type Stats, statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { recordAcceptedFinding, requirePerson } from "../consent/index.js";
import { CordonError, messageOf, shellWord } from "../errors.js";
import { currentRules, resolveSkill, scanReportOn, scanString, withAcceptances } from "../gate/index.js";
import {
  ADVICE,
  type Finding,
  type Risk,
  readBounded,
  riskOf,
  type SkillScan,
  scanCode,
  scanFolder,
} from "../scan/index.js";
import { findSkillFolders, isManifestName } from "../skill/index.js";
import { withStep } from "../steps.js";
import type { Opened } from "./open.js";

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

function statsOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    throw new CordonError("BAD_INPUT", `${path} cannot be scanned: ${messageOf(error)}.`, {
      fix: "Give a skill, a folder of skills or one file that you can read.",
    });
  }
}

export function scanOperations({ services, caller }: Opened) {
  function foldersAt(target: string, isFolder?: boolean): string[] {
    const path = resolve(caller.cwd, target);
    if (isFolder === undefined) return [resolveSkill(services, caller, target).path];
    const folders = isFolder ? findSkillFolders(path) : [dirname(path)];
    if (folders.length > 0) return folders;
    throw new CordonError("NOT_FOUND", `There is no SKILL.md or skill.yaml in ${path} or below it.`, {
      fix: "Give a skill, a folder of skills, or one file.",
    });
  }

  return {
    /** Scans a skill, every skill in a tree, or one file. `target` is a path or an installed skill's name. */
    async scan(target: string, options: ScanOptions = {}): Promise<ScanResult> {
      const { rules, warnings } = await currentRules(services, caller);
      const path = resolve(caller.cwd, target);
      const stats = statsOf(path);
      const name = basename(path);
      const scans: SkillScan[] = [];
      if (stats?.isFile() && !isManifestName(name)) {
        const bytes = await readBounded(createReadStream(path));
        scans.push({ name, path: dirname(path), digest: null, ...(await scanCode({ name, bytes }, rules)) });
      } else {
        const folders = foldersAt(target, stats && !stats.isFile());
        for (const folder of folders) {
          options.onProgress?.(scans.length, folders.length);
          const step = `Scanning skill ${scans.length + 1} of ${folders.length}: ${basename(folder)}`;
          const scan = await withStep(step, () => scanFolder(folder, rules));
          scans.push(await withAcceptances(services, scan.digest, scan));
          // A host that scans a large tree goes on serving its other calls.
          await setImmediate();
        }
      }
      const skills = scans.map((scan) => ({ ...scan, advice: ADVICE[scan.risk] }));
      return { risk: riskOf(skills.flatMap(({ findings }) => findings)), skills, warnings };
    },

    /** Scans a string: code in a language, or with `markdown`, any text that an agent will read. */
    scanCode: (language: string, code: string) => scanString(services, caller, language, code),

    /** Accepts one finding that is not critical, until the skill changes or `revoke`. */
    async accept(reference: string, id: string): Promise<Finding> {
      await requirePerson(services, caller, ["accepting a finding"]);
      const skill = resolveSkill(services, caller, reference);
      const { findings } = await scanReportOn(services, skill, (await currentRules(services, caller)).rules);
      const finding = findings.find((candidate) => candidate.id === id);
      if (finding === undefined) {
        throw new CordonError("NOT_FOUND", `${skill.name} has no finding ${id}.`, {
          fix: `List its findings with: cordon scan ${shellWord(skill.path)} --all`,
        });
      }
      if (finding.severity === "critical") {
        throw new CordonError(
          "CRITICAL_FINDING",
          `The finding ${id} is critical, so it cannot be accepted.`,
          {
            fix: finding.remedy,
          },
        );
      }
      await recordAcceptedFinding(services, caller, skill, finding);
      return { ...finding, accepted: true };
    },
  };
}
