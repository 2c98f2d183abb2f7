// Proposed entries of the project context: what they change, their review, and making or undoing them.

import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import {
  injectionIn,
  type ProjectContext,
  readContext,
  reviseContext,
  spaceOf,
} from "../coordination/index.js";
import { CordonError } from "../errors.js";
import { refuseCritical, scanString } from "../gate/index.js";
import { copyData, isCollection, stringifyJson } from "../json.js";
import type { Finding } from "../scan/index.js";
import { sortedJson } from "../skill/index.js";
import type { ContextEdit, ProposalRecord } from "./proposal.js";
import type { Session } from "./records.js";
import { type Assessment, findingMarks, type RiskMark } from "./tier.js";

/** The most that `context inject` takes. */
const text = z.string().trim().min(1).max(2000);

export const contextEntry = z.discriminatedUnion("section", [
  z.strictObject({
    /** Where the entry goes. */
    section: z.enum(["goals", "banned", "milestones"]),
    /** The entry. */
    add: text,
    /** The text of an entry that it replaces. */
    replaces: text.optional(),
  }),
  z.strictObject({
    section: z.literal("decisions"),
    add: z.union([
      text.transform((decision) => ({ decision })),
      z.strictObject({
        /** What was decided. */
        decision: text,
        /** Why it was decided. */
        rationale: text.optional(),
      }),
    ]),
    replaces: text.optional(),
  }),
  z.strictObject({
    section: z.literal("stack"),
    /** For `stack`, one key and its value. */
    set: z
      .record(text, z.union([text, z.number(), z.boolean()]))
      .refine((set) => Object.keys(set).length === 1, "expected one key"),
  }),
]);

export type ContextEntry = z.output<typeof contextEntry>;

function listIn(document: ProjectContext, section: Exclude<ContextEdit["section"], "stack">): unknown[] {
  const parent: Record<string, unknown> = section === "milestones" ? { ...document.milestones } : document;
  const name = { goals: "goals", banned: "banned_approaches", decisions: "decisions", milestones: "planned" }[
    section
  ];
  const list = Array.isArray(parent[name]) ? parent[name] : [];
  parent[name] = list;
  if (section === "milestones") document.milestones = parent;
  return list;
}

const titleOf = (entry: unknown): unknown =>
  isCollection(entry) && "decision" in entry ? entry.decision : entry;

const inStack = ({ stack = {} }: ProjectContext, key: string): unknown =>
  Object.hasOwn(stack, key) ? stack[key] : undefined;

/** Changes `document`. An edit that is already made counts as made; false if its entry has become something else. */
function makeEdit(document: ProjectContext, { section, key = "", before, after }: ContextEdit): boolean {
  if (section === "stack") {
    const present = inStack(document, key);
    if (!isDeepStrictEqual(present, before)) return isDeepStrictEqual(present, after);
    document.stack = { ...document.stack, [key]: after };
    if (after === undefined) delete document.stack[key];
    return true;
  }
  const list = listIn(document, section);
  const indexOf = (value: unknown) => list.findIndex((entry) => isDeepStrictEqual(entry, value));
  const at = indexOf(before);
  if (at >= 0) list.splice(at, 1, ...(after === undefined ? [] : [after]));
  else if (after === undefined || indexOf(after) >= 0) return true;
  else if (before === undefined) list.push(after);
  else return false;
  return true;
}

function editFor(document: ProjectContext, entry: ContextEntry): ContextEdit {
  const refuse = (problem: string) =>
    new CordonError("BAD_INPUT", `The context's ${entry.section} ${problem}.`, {
      fix: "See what it holds: cordon context show",
    });
  if (entry.section === "stack") {
    const [key = "", after] = Object.entries(entry.set)[0] ?? [];
    const before = inStack(document, key);
    if (before === after) throw refuse(`already has ${key}: ${after}`);
    return { section: "stack", key, before, after };
  }
  const { section, add, replaces } = entry;
  const list = listIn(document, section);
  if (list.some((held) => isDeepStrictEqual(held, add)))
    throw refuse(`already has ${stringifyJson(titleOf(add))}`);
  const before = replaces === undefined ? undefined : list.find((held) => titleOf(held) === replaces);
  if (replaces !== undefined && before === undefined) throw refuse(`has no entry ${stringifyJson(replaces)}`);
  return { section, before, after: add };
}

/** What the entries would change in the context as it is now. */
export async function draftEntries(
  { services, caller }: Session,
  entries: ContextEntry[],
  env: string | undefined,
) {
  const document = await readContext(spaceOf(services, caller, env));
  const edits = entries.map((entry) => {
    const edit = editFor(document, entry);
    makeEdit(document, edit);
    return edit;
  });
  const line = (sign: string, value: unknown) => (value === undefined ? [] : [sign + stringifyJson(value)]);
  const diff = edits.flatMap(({ section, key, before, after }) => [
    `--- ${section}${key === undefined ? "" : ` ${stringifyJson(key)}`}${env ? ` (in the environment ${env})` : ""}`,
    ...line("-", before),
    ...line("+", after),
  ]);
  const digest = `sha256:${hash("sha256", sortedJson([spaceOf(services, caller, env).scope, edits]))}`;
  return { edits, digest, diff: diff.join("\n") };
}

/** Every agent's prompt holds the context, so an entry is scanned as instructions. */
export async function assessEntries(
  { services, caller }: Session,
  edits: ContextEdit[],
): Promise<Assessment> {
  const findings: Finding[] = [];
  const marks: RiskMark[] = [];
  for (const { section, key, before, after } of edits) {
    const parts = isCollection(after) ? Object.values(after) : [after];
    const words = [...(key === undefined ? [] : [key]), ...parts].join("\n");
    const report = await scanString(services, caller, "markdown", words);
    findings.push(...report.findings.map((finding) => ({ ...finding, file: section })));
    const kind = await injectionIn(words, { mayNamePractices: section === "banned" });
    if (kind)
      marks.push({ tier: "high", text: `an entry of ${section} reads as prompt injection (${kind})` });
    if (section === "banned" && before !== undefined)
      marks.push({ tier: "medium", text: "it rewrites a ban" });
  }
  return {
    findings,
    marks: [...findingMarks(findings), ...marks],
    concerns: [],
    permissions: { added: [], dropped: [], held: [] },
    refuse: async () => refuseCritical("The entry", findings, "Propose it without that."),
  };
}

/** Makes a proposal's edits, or undoes them, and leaves other entries alone. False if one no longer fits. */
export async function swapEntries(
  { services, caller }: Session,
  { internal }: ProposalRecord,
  undo: boolean,
): Promise<boolean> {
  const reversed = internal.edits
    .map((edit) => ({ ...edit, before: edit.after, after: edit.before }))
    .reverse();
  let fits = false;
  await reviseContext(
    spaceOf(services, caller.at({ project: internal.project, env: {} }), internal.env),
    (document) => {
      const revised = copyData(document);
      fits = (undo ? reversed : internal.edits).every((edit) => makeEdit(revised, edit));
      return fits ? revised : document;
    },
  );
  return fits;
}
