// Reads what was proposed: a skill's folder, or a folder with a `proposal.yaml`.

import { mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import * as z from "zod";
import { findYamlFile, readYamlFile, yamlSpellings } from "../config/index.js";
import type { Caller } from "../consent/index.js";
import { checked } from "../coordination/index.js";
import { CordonError, messageOf } from "../errors.js";
import { isManifestName, loadSkill, readContent, type Skill, type SkillContent } from "../skill/index.js";
import { type ContextEntry, contextEntry } from "./context-entries.js";
import { blankOr, EXAMPLES_FILE, isExamplesFile, textFiles } from "./examples.js";
import { EVOLUTION_LIMITS } from "./proposal.js";

const PROPOSAL_FILE = "proposal.yaml";
const isProposalFile = (path: string): boolean => yamlSpellings(PROPOSAL_FILE).includes(path);
export const PROMPT_FILE = /^prompts\/[^/.][^/]*\.ya?ml$/;

/** A folder, or the text of the files that it would hold. */
export type ProposalSource = string | { files: Record<string, string> };

export type Submission = { reason?: string } & (
  | { skill: Skill }
  | { promptsFor: string; overlay: SkillContent }
  | { entries: ContextEntry[] }
);

export const reasonText = z.string().trim().max(EVOLUTION_LIMITS.reasonCharacters);

/**
 * An agent proposes a whole skill's folder, or a folder with a `proposal.yaml` that has either `skill` or
 * `context`.
 */
const proposalFile = z
  .strictObject({
    /** Why, for the person who reviews it. */
    reason: blankOr(reasonText),
    /** The installed skill that the folder's `prompts/NAME.yaml` templates are for. */
    skill: z
      .string()
      .trim()
      .regex(/^[^./\\][^/\\]*$/, "expected an installed skill's name")
      .optional(),
    /** Entries for the project context. */
    context: z.array(contextEntry).min(1).max(EVOLUTION_LIMITS.rules).optional(),
  })
  .refine(
    ({ skill, context }) => (skill === undefined) !== (context === undefined),
    "expected either `skill`, with templates in prompts/, or `context`",
  );

function writeFiles(given: unknown, folder: string): string {
  const { files } = checked(
    z.object({ files: textFiles }),
    given,
    "The proposal",
    "Give a folder, or { files }.",
  );
  try {
    mkdirSync(folder, { recursive: true });
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text, { flag: "wx" });
    }
  } catch (cause) {
    throw new CordonError("BAD_INPUT", `The proposal's files cannot be written: ${messageOf(cause)}`, {
      fix: "Give each file a short path of its own.",
      cause,
    });
  }
  return folder;
}

export function requireSmall({ files }: SkillContent): void {
  const { files: most, megabytes } = EVOLUTION_LIMITS;
  if (files.length <= most && files.reduce((sum, { size }) => sum + size, 0) <= megabytes * 2 ** 20) return;
  throw new CordonError("LIMIT_EXCEEDED", `A proposal may hold at most ${most} files and ${megabytes} MB.`, {
    fix: "Leave out what the skill does not need, or have a person install it with `cordon add`.",
  });
}

function promptOverlay(folder: string): SkillContent {
  const content = readContent(folder);
  requireSmall(content);
  const files = content.files.filter(({ path }) => !isProposalFile(path) && !/(^|\/)\./.test(path));
  const stray = files.find(({ path, link }) => link || !(PROMPT_FILE.test(path) || isExamplesFile(path)));
  if (!stray && files.some(({ path }) => PROMPT_FILE.test(path))) return { ...content, files };
  const problem = stray ? `${stray.path} is not a prompt template` : "there is no prompts/NAME.yaml";
  throw new CordonError("BAD_INPUT", `In ${folder}, ${problem}.`, {
    fix: `Beside ${PROPOSAL_FILE} put only prompts/NAME.yaml and ${EXAMPLES_FILE}. To change more, propose the whole skill.`,
  });
}

/** Files that are given as text are written to `scratch`. */
export async function readSubmission(
  caller: Caller,
  source: ProposalSource,
  scratch: string,
): Promise<Submission> {
  const given = typeof source === "string" ? resolve(caller.cwd, source) : writeFiles(source, scratch);
  const stats = statSync(given, { throwIfNoEntry: false });
  if (!stats) {
    throw new CordonError("NOT_FOUND", `There is no folder at ${given}.`, {
      fix: "cordon evolve propose --help",
    });
  }
  // People often give the manifest's path for the folder's.
  const folder = stats.isDirectory() ? given : dirname(given);
  const names = readdirSync(folder).filter((name) => folder === given || join(folder, name) === given);
  if (names.some(isManifestName)) return { skill: loadSkill(folder) };
  const file = names.some(isProposalFile)
    ? await readYamlFile(findYamlFile(join(folder, PROPOSAL_FILE)), proposalFile, {
        code: "BAD_INPUT",
        textAt: /^context\./,
        proseAt: /^(reason$|context\.(add|replaces))/,
        dataAt: /^context\.set/,
      })
    : undefined;
  if (!file) {
    const where = typeof source === "string" ? given : "The proposal";
    throw new CordonError("BAD_INPUT", `${where} holds no SKILL.md, skill.yaml or ${PROPOSAL_FILE}.`, {
      fix: "cordon evolve propose --help",
    });
  }
  const { reason, skill, context: entries = [] } = file.value;
  return skill ? { reason, promptsFor: skill, overlay: promptOverlay(folder) } : { reason, entries };
}
