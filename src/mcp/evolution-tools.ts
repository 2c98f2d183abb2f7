// The tools by which a model proposes a change. None of them answers a proposal: that is for a person.

import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import * as z from "zod";
import { EVOLUTION_LIMITS, isWithin, type Proposal } from "../api/index.js";
import { CordonError, inProject } from "../errors.js";
import { stringifyJson } from "../json.js";
import { type OwnTool, ownTool } from "./own-tool.js";
import { cutList, jsonResult } from "./results.js";

const FIELDS = {
  reason: z.string().optional().describe("why, for the person who reviews it"),
  files: z
    .record(z.string(), z.string())
    .optional()
    .describe(
      "a whole skill, new or changed, as text by relative path: SKILL.md or skill.yaml, its scripts, and " +
        `examples.yaml ({examples: [{tool, input, output}]}, at most ${EVOLUTION_LIMITS.newExamples} new ones)`,
    ),
  folder: z.string().optional().describe("in place of files, a folder of the project that holds them"),
  prompt: z
    .strictObject({
      skill: z.string().describe("the installed skill that it belongs to"),
      name: z.string().regex(/^\w[\w.-]{0,63}$/),
      template: z.string().describe("the text, with {{placeholders}}"),
      description: z.string().optional(),
    })
    .optional()
    .describe("a new or changed prompt template"),
  context: z
    .array(z.record(z.string(), z.unknown()))
    .optional()
    .describe(
      "entries of the project context: {section: goals | banned | decisions | milestones, add, replaces?} " +
        "or {section: stack, set: {KEY: VALUE}}",
    ),
};

type Input = z.output<z.ZodObject<typeof FIELDS>>;

/** A model must not have a folder read that it could not name to a run. */
function projectFolder(project: string, folder: string): string {
  const path = resolve(project, folder);
  const real = existsSync(path) ? realpathSync.native(path) : path;
  if (isWithin(real, project)) return real;
  throw new CordonError("PROTECTED_PATH", `${folder} is outside the project.`, {
    fix: "Pass its text as files.",
  });
}

function sourceOf(project: string, { files, folder, prompt, context }: Input) {
  if ([files, folder, prompt, context].filter((given) => given !== undefined).length !== 1) {
    throw new CordonError("BAD_INPUT", "A proposal is one of files, folder, prompt and context.", {
      fix: "Give exactly one of them.",
    });
  }
  if (files) return { files };
  if (folder !== undefined) return projectFolder(project, folder);
  if (!prompt) return { files: { "proposal.yaml": stringifyJson({ context }) } };
  const { skill, ...template } = prompt;
  const text = (value: object) => `${stringifyJson(value, 2)}\n`;
  return { files: { "proposal.yaml": text({ skill }), [`prompts/${prompt.name}.yaml`]: text(template) } };
}

function summaryOf({ id, kind, target, status, note, tier }: Proposal) {
  return { id, kind, target, status, note, tier };
}

export const EVOLUTION_TOOLS: Record<string, OwnTool> = {
  propose_change: ownTool({
    description:
      "Propose a new or changed skill, a prompt template, or entries of the project context. It is scanned and " +
      "run against its examples. Low risk is applied within a daily budget; anything else waits for a person.",
    fields: FIELDS,
    async call({ api, options: { agent, env, signal } }, input) {
      const source = sourceOf(api.project, input);
      const proposal = await api.evolve.propose(source, { reason: input.reason, agent, env, signal });
      const { id, status, why, findings, permissions, trial, error } = proposal;
      const approve = inProject(api.project, `cordon evolve approve ${id}`);
      const next = status === "waiting" && { next: `Ask the person to run: ${approve}` };
      const details = { why: cutList(why), findings: cutList(findings), permissions, trial };
      return jsonResult({ ok: !error, ...summaryOf(proposal), ...details, ...next, error }, Boolean(error));
    },
  }),
  list_proposals: ownTool({
    description: "List this project's latest proposals, and what became of each.",
    readOnly: true,
    fields: {},
    async call({ api }) {
      const proposals = await api.evolve.list({ all: true });
      return jsonResult({ proposals: cutList(proposals.map(summaryOf)) });
    },
  }),
};
