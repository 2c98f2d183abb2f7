// Every data route: what it takes, and the one call that answers it. The page's types come from here too.
import * as z from "zod";
import { auditEventNames, searchAudit, verifyAudit } from "../audit/index.js";
import { browseBoards, budgetHistory, checked, listBudgets, type Space } from "../coordination/index.js";
import { MEANINGS, type PermissionItem, spell } from "../policy/index.js";
import * as runtime from "../runtime/index.js";
import { CONSOLE_LIMITS } from "./limits.js";
import type { SkillList } from "./skill-list.js";

export interface Served {
  context: runtime.Context;
  space: Space;
  env?: string;
  skills: SkillList;
}

export interface Route<Input = unknown, Output = unknown> {
  method: "GET" | "POST";
  answer(served: Served, query: Input): Promise<Output>;
}

const route =
  (method: Route["method"]) =>
  <Shape extends z.ZodRawShape, Output>(
    shape: Shape,
    answer: (served: Served, query: z.output<z.ZodObject<Shape>>) => Promise<Output>,
  ): Route<z.input<z.ZodObject<Shape>>, Output> => {
    const schema = z.object(shape);
    return {
      method,
      answer: (served, query) => answer(served, checked(schema, query, "Bad input", "Correct the address.")),
    };
  };
const reads = route("GET");
const acts = route("POST");

const { rowsOnPage, skillsOnPage, budgetsOnPage } = CONSOLE_LIMITS;
const name = z.string().min(1).max(CONSOLE_LIMITS.nameCharacters);
const whole = z.coerce
  .number<number | string>()
  .int()
  .min(0)
  .max(2 ** 31 - 1);
const time = z.iso.datetime({ offset: true }).transform((text) => new Date(text));
const text = z.string().trim().max(CONSOLE_LIMITS.searchCharacters).default("");
const paged = { text, offset: whole.default(0) };
const searched = { text, skill: name.optional(), before: whole.optional() };

/** The permissions in plain words, by their spelling. */
const wordsFor = (items: PermissionItem[]): Record<string, string | undefined> =>
  Object.fromEntries(items.map((item) => [spell(item), MEANINGS[item.key]?.(item.value)]));

export const ROUTES = {
  pulse: reads({}, async ({ context, space, env, skills }) => {
    const { stamp, waiting } = await runtime.pulse(context, space);
    return { stamp: `${stamp} ${skills.version}`, waiting, project: context.project, env };
  }),

  requests: reads({}, ({ context }) => runtime.listRequests(context)),
  request: reads({ id: name }, async ({ context }, { id }) => {
    const review = await runtime.reviewRequest(context, id);
    const askers = [review, ...(review.install ?? [])];
    return {
      ...review,
      words: wordsFor(askers.flatMap(({ permissions, offers }) => [...permissions, ...offers])),
    };
  }),
  approve: acts({ id: name, shown: name }, async ({ context }, { id, shown }) => {
    await runtime.approveAsShown(context, id, shown);
    return { id };
  }),
  reject: acts({ id: name }, async ({ context }, { id }) => {
    await runtime.answerRequest(context, id, false);
    return { id };
  }),

  skills: reads(paged, async ({ skills }, query) => ({
    ...(await skills.page({ ...query, limit: skillsOnPage })),
    limit: skillsOnPage,
  })),
  skill: reads({ name }, async ({ context }, query) => {
    const skill = await runtime.inspectSkill(context, query.name);
    return { ...skill, words: wordsFor([...skill.permissions, ...skill.offers]) };
  }),

  runs: reads(searched, ({ context }, query) => runtime.listRuns(context, { ...query, limit: rowsOnPage })),
  run: reads({ id: name }, ({ context }, { id }) => runtime.showRun(context, id)),
  diff: reads({ id: name, change: whole }, ({ context }, { id, change }) =>
    runtime.fileDiff(context, id, change),
  ),
  undo: acts({ id: name }, ({ context }, { id }) => runtime.undoRun(context, id)),

  budgets: reads(paged, async ({ space }, query) => ({
    ...(await listBudgets(space, { ...query, limit: budgetsOnPage })),
    limit: budgetsOnPage,
  })),
  budget: reads({ id: name }, ({ space }, { id }) => budgetHistory(space, id)),
  blackboard: reads(paged, async ({ space }, query) => ({
    ...(await browseBoards(space, { ...query, limit: rowsOnPage })),
    limit: rowsOnPage,
  })),

  audit: reads(
    {
      ...searched,
      event: name.optional(),
      runId: name.optional(),
      since: time.optional(),
      until: time.optional(),
    },
    ({ context }, query) => searchAudit(context.shared, { ...query, limit: rowsOnPage }),
  ),
  events: reads({}, ({ context }) => auditEventNames(context.shared)),
  verify: reads({}, ({ context }) => verifyAudit(context.shared)),
};

/** `session` is the server's own: it exchanges the token that it is called with for a new one. */
export type Routes = typeof ROUTES & { session: Route<Record<string, never>, { token: string }> };
