// The project's lasting memory, which is one JSON document for each space, and the edits to it.
import * as z from "zod";
import type { EventName } from "../../audit/index.js";
import { CordonError } from "../../errors.js";
import { isCollection, parseJson, stringifyJson } from "../../json.js";
import { checked, jsonOrText, jsonValue, note } from "../fields.js";
import type { InputFor } from "../operation.js";
import { selectIn, upsertIn } from "../rows.js";
import { excerpt, exclusively, record, type Space, timeIn } from "../space.js";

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

async function saveContext(space: Space, changed: ProjectContext): Promise<ProjectContext> {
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

export function updateFields() {
  const object = z.record(z.string(), z.unknown(), "expected a JSON object");
  return {
    section: z
      .enum(["goals", "banned", "decisions", "stack", "project", "milestones"])
      .describe("the section"),
    add: z
      .union([z.string(), object])
      .optional()
      .describe('text, {"decision", "rationale"}, or {"planned": NAME}'),
    set: object.optional().describe("JSON to merge into stack or project"),
    complete: note.min(1).optional().describe("a milestone that is now complete"),
  };
}

type Update = InputFor<typeof updateFields>;

const EXAMPLES = {
  goals: '--add "Ship version 1"',
  banned: '--add "Polling the database"',
  decisions: `--add '{"decision": "Use SQLite", "rationale": "No server to run"}'`,
  stack: `--set '{"language": "TypeScript"}'`,
  project: `--set '{"version": "1.1"}'`,
  milestones: `--add '{"planned": "Beta"}', or --complete Beta`,
};

/** Returns the sections that change, and the audit event. */
function apply(context: ProjectContext, update: Update): [Partial<ProjectContext>, EventName] {
  const { section, add, set, complete } = update;
  const fix = `cordon context update --section ${section} ${EXAMPLES[section]}`;
  const expect = <T>(schema: z.ZodType<T>, value: unknown) =>
    checked(schema, value, `The update to ${section}`, fix);
  const flag =
    section === "stack" || section === "project"
      ? "set"
      : section === "milestones" && complete
        ? "complete"
        : "add";
  if (update[flag] === undefined || [add, set, complete].filter((given) => given !== undefined).length > 1) {
    throw new CordonError("BAD_INPUT", `An update to ${section} takes --${flag} and nothing else.`, { fix });
  }
  const text = z.string().trim().min(1);
  // Text that opens like an object is meant as one, and must not be kept as a title if it is mistyped.
  const titled = (field: string) =>
    typeof add !== "string" ? add : /^\s*\{/.test(add) ? jsonOrText(add) : { [field]: add };
  if (section === "stack" || section === "project")
    return [{ [section]: { ...context[section], ...set } }, `update_${section}`];
  if (section === "decisions") {
    const decision = expect(
      z.looseObject({ decision: text, rationale: z.string().optional() }),
      titled("decision"),
    );
    return [{ decisions: [...(context.decisions ?? []), decision] }, "update_decisions"];
  }
  if (section !== "milestones") {
    const list = section === "goals" ? section : "banned_approaches";
    return [{ [list]: [...(context[list] ?? []), expect(text, add)] }, `update_${section}`];
  }
  const moves = expect(
    z
      .partialRecord(z.enum(BUCKETS), text)
      .refine((given) => Object.keys(given).length > 0, "expected a milestone"),
    complete ? { completed: complete } : titled("planned"),
  );
  const milestones = { ...context.milestones };
  for (const bucket of BUCKETS) {
    const kept = (milestones[bucket] ?? []).filter((name) => !Object.values<unknown>(moves).includes(name));
    milestones[bucket] = moves[bucket] ? [...kept, moves[bucket]] : kept;
  }
  return [{ milestones }, complete ? "milestone_complete" : "milestone_add"];
}

export function updateContext(outer: Space, update: Update): Promise<ProjectContext> {
  return exclusively(outer, "context", async (space) => {
    const context = await readContext(space);
    const [changes, event] = apply(context, update);
    const saved = await saveContext(space, { ...context, ...changes });
    await record(space, event, { change: excerpt(update.add ?? update.set ?? update.complete) });
    return saved;
  });
}

/** Removes one entry or field by its place, such as `goals.0` or `stack.language`. */
export function removeFromContext(outer: Space, { place }: { place: string }): Promise<ProjectContext> {
  return exclusively(outer, "context", async (space) => {
    const context = await readContext(space);
    if (REQUIRED_SECTIONS.includes(place) || !removeAt(context, place)) {
      throw new CordonError("NOT_FOUND", `The context has no entry at ${place}.`, {
        fix: "Name one such as goals.0 or milestones.planned.2, counting from 0, as `cordon context show` lists them.",
      });
    }
    const saved = await saveContext(space, context);
    await record(space, "context_remove", { place });
    return saved;
  });
}

/** A key may itself hold a dot, as `node.js` does. */
function removeAt(parent: unknown, place: string): boolean {
  if (!isCollection(parent)) return false;
  if (!Object.keys(parent).includes(place)) {
    return Object.entries(parent).some(
      ([key, inner]) => place.startsWith(`${key}.`) && removeAt(inner, place.slice(key.length + 1)),
    );
  }
  return Array.isArray(parent)
    ? parent.splice(Number(place), 1).length > 0
    : Reflect.deleteProperty(parent, place);
}
