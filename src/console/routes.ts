// Every data route: what it takes, and the one call that answers it. The page's types come from here too.
import * as z from "zod";
import { abridge, describeTarget, formatPermission, HOST_ANSWERS, MEANINGS, redact } from "../api/index.js";
import type { PermissionItem } from "../policy/index.js";
import { CONSOLE_LIMITS } from "./limits.js";
import { acts, type DataRoute, identifier, pages, reads, searched, time, whole } from "./route.js";

const { rowsOnPage, skillsOnPage, budgetsOnPage } = CONSOLE_LIMITS;

/** The permissions in plain words, by their spelling. */
const wordsFor = (items: PermissionItem[]): Record<string, string | undefined> =>
  Object.fromEntries(items.map((item) => [formatPermission(item), MEANINGS[item.key]?.(item.value)]));

export const ROUTES = {
  pulse: reads({}, async ({ api, env, space, skills }) => {
    const { stamp, waiting } = await space.storeRevision();
    const proposed = await api.countOpenProposals();
    const questions = api.hostQuestions().map(({ id }) => id);
    return {
      stamp: [stamp, skills.version, ...questions].join(" "),
      waiting: waiting + proposed + questions.length,
      project: api.project,
      env,
    };
  }),

  requests: reads({}, async ({ api }) => [
    ...(await api.listRequests()),
    ...(await api.evolve.list()).map(({ id, createdAt, target, kind, why }) => ({
      id,
      time: createdAt,
      kind: "proposal" as const,
      name: target,
      action: `change a ${kind}`,
      concernCount: why.length,
    })),
  ]),
  request: reads({ id: identifier }, async ({ api }, { id }) => {
    const review = await api.reviewRequest(id);
    const askers = [review, ...(review.install ?? [])];
    return {
      ...review,
      words: wordsFor(askers.flatMap(({ permissions, offers }) => [...permissions, ...offers])),
    };
  }),
  approve: acts({ id: identifier, shown: identifier }, async ({ api }, { id, shown }) => {
    await api.approveAsShown(id, shown);
    return { id };
  }),
  reject: acts({ id: identifier }, async ({ api }, { id }) => {
    await api.reject(id);
    return { id };
  }),

  "host-questions": reads({}, async ({ api }) =>
    api.hostQuestions().map((question) => ({ ...question, described: describeTarget(question) })),
  ),
  "answer-host": acts({ id: identifier, answer: z.enum(HOST_ANSWERS) }, async ({ api }, { id, answer }) => {
    await api.answerHost(id, answer);
    return { id };
  }),

  proposal: reads({ id: identifier }, async ({ api }, { id }) => {
    const proposal = await api.evolve.show(id);
    return { ...proposal, words: wordsFor([...proposal.permissions.held, ...proposal.permissions.dropped]) };
  }),
  "approve-proposal": acts({ id: identifier, shown: identifier }, ({ api }, { id, shown }) =>
    api.evolve.approve(id, shown),
  ),
  "reject-proposal": acts({ id: identifier }, ({ api }, { id }) => api.evolve.reject(id)),

  skills: pages(skillsOnPage, ({ skills }, query) => skills.page(query)),
  skill: reads({ name: identifier }, async ({ api }, query) => {
    const skill = await api.inspectSkill(query.name);
    return { ...skill, words: wordsFor([...skill.permissions, ...skill.offers]) };
  }),

  runs: reads(searched, ({ api }, query) => api.listRuns({ ...query, limit: rowsOnPage })),
  run: reads({ id: identifier }, ({ api }, { id }) => api.showRun(id)),
  diff: reads({ id: identifier, change: whole }, ({ api }, { id, change }) => api.fileDiff(id, change)),
  undo: acts({ id: identifier }, ({ api }, { id }) => api.undo(id)),
  redo: acts({ id: identifier }, ({ api }, { id }) => api.redo(id)),

  budgets: pages(budgetsOnPage, ({ space }, query) => space.listBudgets(query)),
  budget: reads({ id: identifier }, ({ space }, { id }) => space.budgetHistory(id)),
  swarms: reads({}, ({ api, env }) => api.swarmRuns({ env, limit: CONSOLE_LIMITS.swarms })),
  swarm: reads({ id: identifier }, async ({ api, env }, { id }) => {
    const report = await api.swarmReport(id, { env });
    return { ...report, result: redact(abridge(report.result, CONSOLE_LIMITS.resultCharacters)) };
  }),
  blackboard: pages(rowsOnPage, ({ space }, query) => space.browseBoards(query)),

  audit: reads(
    {
      ...searched,
      event: identifier.optional(),
      runId: identifier.optional(),
      agent: identifier.optional(),
      task: identifier.optional(),
      swarm: identifier.optional(),
      since: time.optional(),
      until: time.optional(),
    },
    ({ api }, query) => api.searchAudit({ ...query, limit: rowsOnPage }),
  ),
  events: reads({}, ({ api }) => api.auditEventNames()),
  verify: reads({}, ({ api }) => api.verifyAudit()),
};

/** `session` is the server's own: it exchanges the token that it is called with for a new one. */
export type Routes = typeof ROUTES & { session: DataRoute<Record<string, never>, { token: string }> };
