// Turns a proposed skill or prompt template into a copy that nothing else can change, beside the version it replaces.
import { lstatSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { basesOf, type Caller } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { isWithin, slashedRelative } from "../policy/index.js";
import { snapshotOf } from "../sandbox/index.js";
import {
  changedFiles,
  findSkill,
  installedRoot,
  isManifestName,
  loadSkill,
  lockedContent,
  lockScope,
  readSkillFile,
  SKIPPED_FOLDERS,
  type Skill,
  type SkillContent,
  skillFolders,
  unifiedDiff,
  validateSkill,
} from "../skill/index.js";
import { copyOf, copySkill, folderOf } from "./copies.js";
import { EXAMPLES_FILE, examplesOf, isExamplesFile, newExamples } from "./examples.js";
import { EVOLUTION_LIMITS, type Proposal } from "./proposal.js";
import type { Session } from "./records.js";
import { PROMPT_FILE, requireSmall, type Submission } from "./submission.js";

/** The skill that runs under this name. A draft that merely lies in the project is not one. */
export function installedSkill(caller: Caller, name: string): Skill | undefined {
  const places = skillFolders(basesOf(caller));
  try {
    const skill = findSkill(name, basesOf(caller));
    return skill.name === name && places.some((place) => isWithin(skill.path, place)) ? skill : undefined;
  } catch (error) {
    if (error instanceof CordonError && error.code === "NOT_FOUND") return undefined;
    throw error;
  }
}

function newPlace({ project, userHome }: Caller, name: string): string {
  if (SKIPPED_FOLDERS.has(name)) {
    throw new CordonError("BAD_INPUT", `No search for skills enters a folder named ${name}.`, {
      fix: "Give the skill another name.",
    });
  }
  const path = installedRoot(lockScope(project, userHome), name);
  if (!lstatSync(path, { throwIfNoEntry: false })) return path;
  throw new CordonError("ALREADY_EXISTS", `${path} exists, and is not a skill named ${name}.`, {
    fix: "Give the skill another name.",
  });
}

/** A skill within a skill is found under its own name, so it would arrive or vanish without a review of its own. */
function requireOneSkill({ name, files }: Skill): void {
  const inner = files.find(({ path }) => path.includes("/") && isManifestName(path.replace(/.*\//, "")));
  if (!inner) return;
  throw new CordonError(
    "BAD_INPUT",
    `A proposal changes one skill, and ${name} holds another: ${inner.path}.`,
    {
      fix: "Keep each skill in a folder of its own, and propose them one by one.",
    },
  );
}

function overlay(files: SkillContent, folder: string): void {
  for (const file of files.files) {
    const path = join(folder, file.path);
    mkdirSync(dirname(path), { recursive: true });
    rmSync(path, { force: true });
    writeFileSync(path, readSkillFile(files, file));
  }
}

function checkPrompts(skill: Skill, changed: string[]): void {
  const refuse = (message: string, fix: string) => new CordonError("BAD_INPUT", message, { fix });
  if (changed.length > EVOLUTION_LIMITS.rules)
    throw refuse(`A proposal may change at most ${EVOLUTION_LIMITS.rules} prompt templates.`, "Split it.");
  if (skill.format !== "skill.yaml") return;
  const problems = validateSkill(skill.root)
    .map(({ file, line, message }) => ({
      path: slashedRelative(skill.root, file),
      text: `:${line}: ${message}`,
    }))
    .filter(({ path }) => changed.includes(path));
  if (problems.length > 0)
    throw refuse(problems.map(({ path, text }) => path + text).join("\n"), "Correct the template.");
}

type Draft = Pick<Proposal, "kind" | "target" | "digest" | "replaces" | "path" | "files" | "diff" | "copy">;

export async function draftSkill(
  { services, caller }: Session,
  id: string,
  submission: Exclude<Submission, { entries: unknown }>,
): Promise<Draft> {
  const target = "skill" in submission ? submission.skill.name : submission.promptsFor;
  const installed = installedSkill(caller, target);
  const copy = copyOf(services, { id, target }, "after");
  for (const one of [installed, "skill" in submission ? submission.skill : undefined]) {
    if (!one) continue;
    requireSmall(one);
    requireOneSkill(one);
  }
  mkdirSync(dirname(copy), { recursive: true });
  if ("skill" in submission) renameSync(snapshotOf(submission.skill, folderOf(services, id)), copy);
  else if (installed?.format === "skill.yaml") {
    copySkill(installed, copy);
    overlay(submission.overlay, copy);
  } else {
    const problem = installed
      ? "has no tools in a skill.yaml, so it cannot have prompt templates"
      : "is not installed";
    throw new CordonError(installed ? "BAD_INPUT" : "NOT_FOUND", `The skill ${target} ${problem}.`, {
      fix: "Name another skill, or propose the whole skill.",
    });
  }

  const skill = loadSkill(copy);
  const files = changedFiles(installed ? lockedContent(installed).files : {}, lockedContent(skill).files);
  if (files.length === 0) {
    throw new CordonError("BAD_INPUT", `The proposal is the same as the installed ${target}.`, {
      fix: "Make the change in a copy outside the folders of installed skills, and propose that.",
    });
  }
  const paths = files.map(({ path }) => path);
  const prompts = paths.filter((path) => PROMPT_FILE.test(path));
  checkPrompts(skill, prompts);
  const added = newExamples(await examplesOf(skill), await examplesOf(installed).catch(() => []));
  if (added.length > EVOLUTION_LIMITS.newExamples) {
    throw new CordonError(
      "BAD_INPUT",
      `A proposal may add at most ${EVOLUTION_LIMITS.newExamples} examples.`,
      {
        fix: `Shorten ${EXAMPLES_FILE}, and add the others in a later proposal.`,
      },
    );
  }
  const isData = (path: string) => isExamplesFile(path) || PROMPT_FILE.test(path);
  // A link would let a template be run under another name.
  const onlyPrompts = prompts.length > 0 && paths.every(isData) && skill.files.every(({ link }) => !link);
  return {
    kind: onlyPrompts && skill.format === "skill.yaml" ? "prompt" : "skill",
    target,
    digest: skill.digest,
    replaces: installed?.digest ?? null,
    path: installed?.root ?? newPlace(caller, target),
    files,
    diff: await unifiedDiff(files, installed, skill),
    copy,
  };
}
