// Judges a proposed skill against the installed one: its findings, its permissions and its integrity.
import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import {
  allowancesOf,
  approvedFor,
  basesOf,
  type Caller,
  currentSettings,
  refuseInvalidSignature,
  signatureOf,
} from "../consent/index.js";
import { withApiTools } from "../egress/index.js";
import { CordonError } from "../errors.js";
import {
  approvalDigest,
  provenanceOf,
  refuseCritical,
  refuseUnsafe,
  reviewSkill,
  scanString,
} from "../gate/index.js";
import {
  foldCase,
  formatPermission,
  isProtectedName,
  isWithin,
  itemsOf,
  type PermissionItem,
  permissionsNotCoveredBy,
  skillPermissions,
  widestPermissions,
} from "../policy/index.js";
import type { Services } from "../run/index.js";
import type { Finding } from "../scan/index.js";
import {
  checkLock,
  discoverSkills,
  loadSkill,
  lockedSkill,
  lockScope,
  readLock,
  type Skill,
} from "../skill/index.js";
import { copyOf, requireDigest } from "./copies.js";
import { consentFor } from "./display.js";
import { examplesOf, newExamples } from "./examples.js";
import type { ProposalRecord } from "./proposal.js";
import type { Session } from "./records.js";
import { installedSkill } from "./skill-draft.js";
import { type Assessment, findingMarks, permissionMark, type RiskMark } from "./tier.js";

/** The proposed skill, and the version that it would replace. */
type Versions = { skill: Skill; installed: Skill | undefined };

/** With one of these, a host takes the folder for a plugin, which can have hooks and servers. */
const PLUGIN_FILE = /(^|\/)(\.\w+-plugin\/|openclaw\.plugin\.json$|gemini-extension\.json$)/;

/** The reviewed copy, proven unchanged. */
export function proposedSkill(services: Services, proposal: ProposalRecord): Skill {
  const copy = copyOf(services, proposal, "after");
  requireDigest(copy, proposal.digest);
  return loadSkill(copy);
}

/** What a skill itself asks for, without the preset that an agent's commands would get. */
export function declaredPermissions(skill: Skill, allowances: PermissionItem[] = []) {
  const { timeoutSeconds } = skillPermissions(skill, "tool").limits;
  const longest = Math.max(timeoutSeconds, ...skill.tools.map((tool) => tool.timeoutSeconds ?? 0));
  return skillPermissions(skill, "tool", longest, allowances);
}

/** A lock is a person's word on what a skill's bytes are, so no proposal and no rollback changes them. */
export function refuseLocked(caller: Caller, name: string, installed: Skill | undefined): void {
  const { project, userHome: home } = caller;
  const isLocked = installed
    ? checkLock(installed, { project, home }).own
    : lockedSkill(readLock(lockScope(project, home).lockFile), name.normalize("NFC"));
  if (!isLocked) return;
  throw new CordonError("INTEGRITY_FAILED", `${name} is locked, so only an install can change it.`, {
    fix: "Have a person install the version that they want: cordon add FOLDER --force",
  });
}

async function refuseUnsigned(services: Services, { skill, installed }: Versions): Promise<void> {
  const signature = await signatureOf(services, skill);
  refuseInvalidSignature(skill.name, signature);
  const wasSigned = installed && (await signatureOf(services, installed)).state !== "unsigned";
  if (!wasSigned || signature.state === "trusted") return;
  throw new CordonError(
    "INTEGRITY_FAILED",
    `${skill.name} is signed, and no signer whom you trust signed this version.`,
    {
      fix: "Have its author sign the folder with `cordon sign`, and propose it again.",
    },
  );
}

/** Host agents read a skill too, and act on these outside any sandbox. */
function hostMarks({ skill, installed }: Versions): RiskMark[] {
  const commandsIn = (one?: Skill): string[] =>
    one?.instructions.match(/!`[^`]+`|```![\s\S]*?(```|$)/g) ?? [];
  const hooks = skill.frontMatter.hooks;
  return [
    ...skill.allowedTools
      .filter((tool) => !installed?.allowedTools.includes(tool))
      .map((tool) => `it adds ${tool} to allowed-tools`),
    ...(hooks === undefined || isDeepStrictEqual(hooks, installed?.frontMatter.hooks)
      ? []
      : ["it sets hooks, which a host runs"]),
    ...(commandsIn(skill).every((command) => commandsIn(installed).includes(command))
      ? []
      : ["its instructions hold a !`command`, which a host runs"]),
  ].map((text) => ({ tier: "high", text }));
}

/** A run's change to such a file is held back, since hosts, editors and shells act on it. So is a proposal's. */
function protectedMarks({ files }: ProposalRecord, root: string): RiskMark[] {
  return files
    .filter(({ path }) => isProtectedName(root, path, "file") || PLUGIN_FILE.test(foldCase(path)))
    .map(({ path }) => ({ tier: "high", text: `it changes ${path}, which other programs act on` }));
}

/** What a proposal would do to the other installed skills. */
function neighbourMarks(caller: Caller, { target, replaces }: ProposalRecord, root: string): RiskMark[] {
  const others = discoverSkills(basesOf(caller)).skills.filter((other) => other.root !== root);
  const isAlike = ({ name, path }: Skill) => [name, basename(path)].map(foldCase).includes(foldCase(target));
  return [
    ...others
      .filter((other) => replaces === null && isAlike(other))
      .map(({ path }) => `its name could be taken for that of the skill in ${path}`),
    ...others
      .filter(({ siblings }) => siblings.some((sibling) => isWithin(root, sibling.root)))
      .map(({ name }) => `${name} links to it, and would run it with its own permissions`),
  ].map((text) => ({ tier: "medium", text }));
}

/** Templates and descriptions as a model gets them, since in the file YAML's quotes and escapes can disguise them. */
async function modelTextFindings(
  { services, caller }: Session,
  { skill, installed }: Versions,
): Promise<Finding[]> {
  const textsOf = (one?: Skill): [place: string, text: string][] => [
    ["its descriptions", [one, ...(one?.tools ?? [])].map((part) => part?.description).join("\n\n")],
    ...(one?.prompts ?? []).map(({ name, description, template }): [string, string] => [
      `the prompt ${name}`,
      `${template}\n\n${description}`,
    ]),
  ];
  const earlier = installed && (await withApiTools(services, installed).catch(() => installed));
  const known = textsOf(earlier).map(([, text]) => text);
  const found: Finding[] = [];
  for (const [file, text] of textsOf(await withApiTools(services, skill))) {
    if (known.includes(text)) continue;
    const { findings } = await scanString(services, caller, "markdown", text);
    found.push(...findings.map((finding) => ({ ...finding, file })));
  }
  return found;
}

async function safeguardMarks({ skill, installed }: Versions): Promise<RiskMark[]> {
  const packagesOf = (one?: Skill) => Object.values(one?.dependencies ?? {}).flat();
  const asks = (one: Skill | undefined) =>
    one?.tools.filter((tool) => tool.requiresApproval).map(({ name }) => name) ?? [];
  const dropped = newExamples(await examplesOf(installed).catch(() => []), await examplesOf(skill));
  return [
    ...packagesOf(skill)
      .filter((name) => !packagesOf(installed).includes(name))
      .map((name) => `it adds the package ${name}`),
    ...asks(installed)
      .filter((name) => !asks(skill).includes(name))
      .map((name) => `the tool ${name} would no longer ask before each call`),
    ...(dropped.length > 0
      ? [`it drops or changes ${dropped.length} of the installed version's examples`]
      : []),
  ].map((text) => ({ tier: "medium", text }));
}

async function permissionChange(services: Services, { skill, installed }: Versions, root: string) {
  const allowances = await allowancesOf(services, { ...skill, root });
  const [asked, before] = [skill, installed].map((one) => one && declaredPermissions(one, allowances));
  const beyond = (one: typeof asked, other: typeof asked) =>
    one ? permissionsNotCoveredBy(one, other && itemsOf(other)) : [];
  // The user may have approved the `tools` preset for the installed version, or for whatever its folder holds.
  const digest = installed ? approvalDigest(installed) : skill.digest;
  const approved = await approvedFor(services.store, { skill: { name: skill.name, root }, digest });
  const widest = widestPermissions(skill, allowances);
  const unapproved = permissionsNotCoveredBy(widest, approved.items).map(formatPermission);
  const inherited = permissionsNotCoveredBy(widest).filter(
    (item) => !unapproved.includes(formatPermission(item)),
  );
  const held = [...beyond(asked, undefined), ...inherited, ...allowances];
  return {
    added: beyond(asked, before),
    dropped: beyond(before, asked),
    held: [...new Map(held.map((item) => [formatPermission(item), item])).values()],
  };
}

export async function assessProposedSkill(session: Session, proposal: ProposalRecord): Promise<Assessment> {
  const { services, caller } = session;
  const skill = proposedSkill(services, proposal);
  const installed = installedSkill(caller, proposal.target);
  const versions = { skill, installed };
  const root = proposal.path ?? skill.root;
  const { settings } = await currentSettings(services, caller, { level: 3 });
  const provenance = provenanceOf({ source: root, confirmed: true }, await signatureOf(services, skill));
  const review = await reviewSkill(services, caller, skill, settings, provenance);
  const findings = [...review.report.findings, ...(await modelTextFindings(session, versions))];
  const permissions = await permissionChange(services, versions, root);

  const added = permissions.added.map(formatPermission);
  const kept = permissions.held.map(formatPermission).filter((item) => !added.includes(item));
  const { unapproved, isRejected } = await consentFor(session, proposal, permissions.held);
  // A change to templates alone may be applied by the policy, which approves no permission.
  const granted =
    proposal.kind === "skill" ? unapproved.filter((item) => kept.includes(formatPermission(item))) : [];
  const medium = [
    isRejected && "a request of the installed version was rejected",
    kept.length > 0 && proposal.kind === "skill" && `changed content would hold ${kept.join(", ")}`,
    (!isWithin(root, caller.project) || caller.project === caller.userHome) &&
      `it writes ${root}, which other projects use`,
  ];
  return {
    findings,
    concerns: review.concerns.map(({ id }) => id),
    permissions,
    marks: [
      ...findingMarks(findings),
      ...permissions.added.map((item) => permissionMark(item)),
      ...granted.map((item) => permissionMark(item, "would be granted the unapproved permission")),
      ...hostMarks(versions),
      ...protectedMarks(proposal, root),
      ...neighbourMarks(caller, proposal, root),
      ...medium.flatMap((text): RiskMark[] => (text ? [{ tier: "medium", text }] : [])),
      ...(await safeguardMarks(versions)),
    ],
    async refuse() {
      await refuseUnsigned(services, versions);
      refuseUnsafe(services, caller, skill, review);
      refuseCritical(skill.name, findings, "Propose it without that.");
      refuseLocked(caller, skill.name, installed);
    },
  };
}
