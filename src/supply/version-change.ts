// What differs between the installed version of a skill and the one that would replace it.
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { InstallReview } from "../consent/index.js";
import { concernsAbout, loadResolver, packagesIn } from "../gate/index.js";
import {
  formatPermission,
  itemsOf,
  permissionsNotCoveredBy,
  slashedRelative,
  widestPermissions,
} from "../policy/index.js";
import type { ScanReport } from "../scan/index.js";
import {
  changedFiles,
  describeSkillChanges,
  type LockedSkill,
  SIGNATURE_FILE,
  type SignatureCheck,
  type Skill,
  type SkillContent,
  sortedJson,
  unifiedDiff,
} from "../skill/index.js";
import { describeSource } from "./source.js";

const MARKDOWN = /\.md$/i;

interface Judged {
  skill: Skill;
  report: ScanReport;
  signature: SignatureCheck;
}

export interface SkillVersion {
  entry: LockedSkill;
  /** Absent when its files are missing or edited, so that only the lock says what it was. */
  judged?: Judged;
}

/** The text of everything that a version has, by a key that is the same in any version that has it too. */
async function traitsOf({ entry, judged }: SkillVersion): Promise<Map<string, string>> {
  const packages = await packagesIn(entry);
  const releases = packages ? (await loadResolver()).lockedPackages(packages.locked) : [];
  const { skill, report, signature } = judged ?? {};
  const { programs = [], hosts = [], variables = [] } = report?.capabilities ?? {};
  const plain = [
    ...releases.map(({ name, version }) => `package ${name} ${version}`),
    ...programs.map((name) => `use of the program ${name}`),
    ...hosts.map((name) => `use of the host ${name}`),
    ...variables.map((name) => `use of the variable ${name}`),
    ...(skill?.allowedTools ?? []).map((tool) => `allowed-tools ${tool}`),
    ...(signature?.state === "trusted" ? [] : ["no signature that you trust"]),
  ];
  const findings = concernsAbout(report?.findings.filter(({ severity }) => severity !== "info") ?? []);
  return new Map([
    ...plain.map((text) => [text, text] as const),
    ...findings.map(({ id, text }) => [id, `finding ${text}`] as const),
    ...(skill?.tools ?? []).map(
      ({ name, file, function: handler, requiresApproval }) =>
        [sortedJson([name, file, handler, requiresApproval]), `tool ${name}`] as const,
    ),
  ]);
}

async function beyond(version: SkillVersion, other: SkillVersion): Promise<string[]> {
  const [own, others] = [await traitsOf(version), await traitsOf(other)];
  const held = other.judged ? itemsOf(widestPermissions(other.judged.skill)) : [];
  const permissions = version.judged
    ? permissionsNotCoveredBy(widestPermissions(version.judged.skill), held)
    : [];
  return [
    ...permissions.map((item) => `permission ${formatPermission(item)}`),
    ...[...own].flatMap(([key, text]) => (others.has(key) ? [] : text)),
  ];
}

/** Files that are run whatever their names say: executables, and what a link such as `main.py` leads to. */
function runnableFiles({ root, files }: Skill): string[] {
  return files.flatMap(({ path, link, executable }) => {
    if (!link) return executable ? path : [];
    const target = join(root, path);
    return MARKDOWN.test(path) || !existsSync(target)
      ? []
      : slashedRelative(root, realpathSync.native(target));
  });
}

/** `onDisk` is the installed folder as it is now. Any file that is not plain Markdown may be run, so it is code. */
export async function compareVersions(
  old: SkillVersion,
  current: Required<SkillVersion>,
  onDisk: SkillContent | undefined,
): Promise<NonNullable<InstallReview["change"]>> {
  const { skill } = current.judged;
  const files = changedFiles(old.entry.files, current.entry.files);
  const runnable = runnableFiles(skill);
  const isProse = (path: string) => MARKDOWN.test(path) && !runnable.includes(path);
  const code = files.filter(
    ({ path, kind }) => kind !== "deleted" && path !== SIGNATURE_FILE && !isProse(path),
  );
  return {
    from: describeSource(old.entry.source),
    files,
    diff: await unifiedDiff(files, onDisk, skill),
    grown: [
      ...(code.length > 0 ? [`code in ${describeSkillChanges(code)}`] : []),
      ...(await beyond(current, old)),
    ],
    dropped: await beyond(old, current),
  };
}
