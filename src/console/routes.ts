// Every data route: what it takes, and the one call that answers it. The page's types come from here too.
import * as z from "zod";
import {
  abridge,
  describeTarget,
  formatPermission,
  HOST_ANSWERS,
  isDiffPartial,
  MEANINGS,
  partialDiffError,
  RUN_OUTCOMES,
  redact,
  SEVERITIES,
} from "../api/index.js";
import type { PermissionItem } from "../policy/index.js";
import { CONSOLE_LIMITS } from "./limits.js";
import {
  acts,
  type DataRoute,
  flag,
  identifier,
  pages,
  reads,
  searched,
  text,
  time,
  whole,
} from "./route.js";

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
      stamp: [stamp, skills.version, proposed, ...questions].join(" "),
      requests: waiting + proposed,
      questions: questions.length,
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
      outdated: false,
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
    const words = wordsFor([...proposal.permissions.held, ...proposal.permissions.dropped]);
    return { ...proposal, words, isDiffPartial: isDiffPartial(proposal.diff) };
  }),
  "approve-proposal": acts({ id: identifier, shown: identifier }, async ({ api }, { id, shown }) => {
    if (isDiffPartial((await api.evolve.show(id)).diff))
      throw partialDiffError(`cordon evolve approve ${id}`);
    return api.evolve.approve(id, shown);
  }),
  "reject-proposal": acts({ id: identifier }, ({ api }, { id }) => api.evolve.reject(id)),

  "waiting-changes": reads({}, ({ api }) => api.waitingChanges()),
  "credential-attempts": reads({}, ({ api }) => api.credentialAttempts()),
  tampered: reads({}, ({ skills }) => skills.tampered()),
  "low-budgets": reads({}, async ({ space }) => ({
    ...(await space.lowBudgets()),
    caps: (await space.listCaps()).filter(({ isNear }) => isNear),
  })),
  running: reads({}, ({ api }) => api.runningNow()),
  stop: acts({ id: identifier }, ({ api }, { id }) => api.stop(id)),

  skills: reads(
    {
      text,
      offset: whole.default(0),
      risk: z.enum(["none", ...SEVERITIES]).optional(),
      integrity: z.enum(["intact", "changed", "unlocked"]).optional(),
    },
    ({ skills }, query) => skills.page({ ...query, limit: skillsOnPage }),
  ),
  skill: reads({ name: identifier }, async ({ api }, query) => {
    const skill = await api.inspectSkill(query.name);
    return { ...skill, words: wordsFor([...skill.permissions, ...skill.offers]) };
  }),

  runs: reads(
    { ...searched, file: text, project: identifier.optional(), outcome: z.enum(RUN_OUTCOMES).optional() },
    ({ api }, query) => api.listRuns({ ...query, limit: rowsOnPage }),
  ),
  run: reads({ id: identifier }, ({ api }, { id }) => api.showRun(id)),
  diff: reads({ id: identifier, change: whole }, ({ api }, { id, change }) => api.fileDiff(id, change)),
  undo: acts({ id: identifier, skipConflicts: flag }, ({ api }, { id, skipConflicts }) =>
    api.undo(id, { skipConflicts }),
  ),
  redo: acts({ id: identifier }, ({ api }, { id }) => api.redo(id)),
  apply: acts({ id: identifier, shown: identifier, held: flag }, ({ api }, { id, shown, held = false }) =>
    api.applyAsShown(id, shown, held),
  ),
  drop: acts({ id: identifier, shown: identifier }, ({ api }, { id, shown }) => api.dropAsShown(id, shown)),
  "allow-host": acts({ id: identifier, permission: identifier }, ({ api }, { id, permission }) =>
    api.allowDeniedHost(id, permission),
  ),

  allowances: pages(rowsOnPage, ({ api }, query) => api.listAllowances(query)),
  revoke: acts({ root: identifier, permission: identifier.optional() }, ({ api }, { root, permission }) =>
    api.revokeAt(root, permission),
  ),
  secrets: reads({}, ({ api }) => api.secrets()),
  "remove-secret": acts({ name: identifier }, ({ api }, { name }) => api.removeSecret(name)),
  grants: reads({}, async ({ api, env }) => (await api.permission.activeGrants({ env })).grants),
  "revoke-grant": acts({ grant: identifier }, ({ api, env }, { grant }) =>
    api.permission.revoke({ token: grant, env }),
  ),

  budgets: pages(budgetsOnPage, ({ space }, query) => space.listBudgets(query)),
  budget: reads({ id: identifier }, ({ space }, { id }) => space.budgetHistory(id)),
  caps: reads({}, ({ space }) => space.listCaps()),
  "set-budget": acts(
    { taskId: identifier.optional(), agent: identifier.optional(), daily: flag, budget: identifier },
    ({ api, env }, query) => api.guard.budgetSet({ ...query, env }),
  ),
  swarms: reads({}, ({ api, env }) => api.swarmRuns({ env, limit: CONSOLE_LIMITS.swarms })),
  swarm: reads({ id: identifier }, async ({ api, env }, { id }) => {
    const report = await api.swarmReport(id, { env });
    return { ...report, result: redact(abridge(report.result, CONSOLE_LIMITS.resultCharacters)) };
  }),
  blackboard: pages(rowsOnPage, ({ space }, query) => space.browseBoards(query)),
  "board-entry": reads({ key: identifier, board: identifier.optional() }, ({ space }, { key, board }) =>
    space.showEntry(key, board),
  ),

  audit: reads(
    {
      ...searched,
      event: identifier.optional(),
      runId: identifier.optional(),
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
