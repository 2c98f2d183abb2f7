// The project's lasting memory: one JSON document for each space.

import * as z from "zod";
import { CordonError } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { checked, jsonValue } from "../fields.js";
import { selectIn, upsertIn } from "../rows.js";
import { exclusively, record, type Space, timeIn } from "../space.js";

export const BUCKETS = ["in_progress", "planned", "completed"] as const;
export const REQUIRED_SECTIONS = [
  "project",
  "goals",
  "stack",
  "milestones",
  "decisions",
  "banned_approaches",
];

/** A section may be missing from an imported document, which `inject` then refuses. */
export function contextSchema() {
  const list = z.array(z.unknown()).optional();
  const table = z.record(z.string(), z.unknown()).optional();
  return z.looseObject({
    project: table,
    goals: list,
    stack: table,
    milestones: z.looseObject({ completed: list, in_progress: list, planned: list }).optional(),
    decisions: list,
    banned_approaches: list,
    agents: table,
    updated_at: z.string().optional(),
  });
}

export type ProjectContext = z.infer<ReturnType<typeof contextSchema>>;

export async function findContext(space: Space): Promise<ProjectContext | undefined> {
  const row = await selectIn(space, "project_contexts").select("document").executeTakeFirst();
  return row && parseJson(row.document);
}

export async function readContext(space: Space): Promise<ProjectContext> {
  const context = await findContext(space);
  if (context) return context;
  throw new CordonError("NOT_FOUND", "This project has no context yet.", {
    fix: "cordon context init --name NAME",
  });
}

export async function saveContext(space: Space, changed: ProjectContext): Promise<ProjectContext> {
  const context = { ...changed, updated_at: timeIn(space) };
  checked(jsonValue, context, "The project context", "Keep it short: it goes into every agent's prompt.");
  await upsertIn(space, "project_contexts", {}, { document: stringifyJson(context) }).execute();
  return context;
}

export function initContext(outer: Space, project: { name: string; description: string; version: string }) {
  return exclusively(outer, "context", async (space) => {
    if (await findContext(space)) {
      throw new CordonError("ALREADY_EXISTS", "This project already has a context.", {
        fix: "Change it with `cordon context update`.",
      });
    }
    const milestones = { completed: [], in_progress: [], planned: [] };
    const context = await saveContext(space, {
      project,
      goals: [],
      stack: {},
      milestones,
      decisions: [],
      banned_approaches: [],
      agents: {},
    });
    await record(space, "init", { name: project.name, version: project.version });
    return context;
  });
}

/** Saves what `revise` makes of the context, in one transaction. */
export function reviseContext(outer: Space, revise: (context: ProjectContext) => ProjectContext) {
  return exclusively(outer, "context", async (space) => saveContext(space, revise(await readContext(space))));
}
