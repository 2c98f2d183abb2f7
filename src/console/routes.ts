// Every data route: what it takes, and the one call that answers it. The page's types come from here too.
import { abridge, auditEventNames, redact, searchAudit, verifyAudit } from "../audit/index.js";
import { browseBoards, budgetHistory, listBudgets } from "../coordination/index.js";
import { countOpenProposals, evolutionCalls } from "../evolution/index.js";
import { MEANINGS, type PermissionItem, spell } from "../policy/index.js";
import * as runtime from "../runtime/index.js";
import { swarmReport, swarmRuns } from "../swarm/index.js";
import { CONSOLE_LIMITS } from "./limits.js";
import { acts, name, paged, type Route, reads, searched, time, whole } from "./route.js";

const { rowsOnPage, skillsOnPage, budgetsOnPage } = CONSOLE_LIMITS;

/** The permissions in plain words, by their spelling. */
const wordsFor = (items: PermissionItem[]): Record<string, string | undefined> =>
  Object.fromEntries(items.map((item) => [spell(item), MEANINGS[item.key]?.(item.value)]));

export const ROUTES = {
  pulse: reads({}, async ({ context, space, env, skills }) => {
    const { stamp, waiting } = await runtime.pulse(context, space);
    const proposed = await countOpenProposals(context);
    return {
      stamp: `${stamp} ${skills.version}`,
      waiting: waiting + proposed,
      project: context.project,
      env,
    };
  }),

  requests: reads({}, async ({ context }) => [
    ...(await runtime.listRequests(context)),
    ...(await evolutionCalls(context).list()).map(({ id, createdAt, target, kind, why }) => ({
      id,
      time: createdAt,
      kind: "proposal" as const,
      name: target,
      action: `change a ${kind}`,
      concernCount: why.length,
    })),
  ]),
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

  proposal: reads({ id: name }, async ({ context }, { id }) => {
    const proposal = await evolutionCalls(context).show(id);
    return { ...proposal, words: wordsFor([...proposal.permissions.held, ...proposal.permissions.dropped]) };
  }),
  "approve-proposal": acts({ id: name, shown: name }, ({ context }, { id, shown }) =>
    evolutionCalls(context).approve(id, shown),
  ),
  "reject-proposal": acts({ id: name }, ({ context }, { id }) => evolutionCalls(context).reject(id)),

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
  redo: acts({ id: name }, ({ context }, { id }) => runtime.redoRun(context, id)),

  budgets: reads(paged, async ({ space }, query) => ({
    ...(await listBudgets(space, { ...query, limit: budgetsOnPage })),
    limit: budgetsOnPage,
  })),
  budget: reads({ id: name }, ({ space }, { id }) => budgetHistory(space, id)),
  swarms: reads({}, ({ context, env }) => swarmRuns(context, { env, limit: CONSOLE_LIMITS.swarms })),
  swarm: reads({ id: name }, async ({ context, env }, { id }) => {
    const report = await swarmReport(context, id, { env });
    return { ...report, result: redact(abridge(report.result, CONSOLE_LIMITS.resultCharacters)) };
  }),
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
