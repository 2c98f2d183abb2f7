// What the command line, MCP, the hooks and the console call. They hold an `Api`, and never the stores or the caller.

import { existsSync } from "node:fs";
import { appendAudit, auditEventNames, searchAudit } from "../audit/index.js";
import {
  answerWaitingQuestion,
  consolePresence,
  currentSettings,
  logDecision,
  requirePerson,
  waitingQuestions,
} from "../consent/index.js";
import {
  browseBoards,
  budgetHistory,
  listBudgets,
  listCaps,
  lowBudgets,
  showEntry,
  spaceOf,
} from "../coordination/index.js";
import { CordonError } from "../errors.js";
import { countOpenProposals } from "../evolution/index.js";
import { skillStatus } from "../gate/index.js";
import {
  type AgentConnection,
  addedLinks,
  forgetConnection,
  readConnections,
  rootsWithSkills,
  saveConnection,
  syncSkillLinks,
} from "../links/index.js";
import type { HostAnswer } from "../policy/index.js";
import { recordedRuns, track } from "../run/index.js";
import { lockScope } from "../skill/index.js";
import type { PageQuery } from "../store/index.js";
import type * as Swarm from "../swarm/index.js";
import { wholeAgentOperations } from "./agent.js";
import { personRequests } from "./inside/person-requests.js";
import { allowDeniedHost, listAllowances, revokeAt } from "./inspect/allowances.js";
import { applyAsShown, dropAsShown, fileDiff } from "./inspect/changes.js";
import { listRuns } from "./inspect/find-runs.js";
import {
  credentialAttempts,
  OVERVIEW_ROWS,
  recently,
  runningNow,
  tamperedSkills,
  waitingChanges,
} from "./inspect/overview.js";
import { approveAsShown, listRequests, reviewRequest } from "./inspect/requests.js";
import { showRun } from "./inspect/runs.js";
import { inspectSkill } from "./inspect/skills.js";
import { storeRevision } from "./inspect/store-revision.js";
import { finishInstalls, libraryOperations, withSupply, withSwarm } from "./library.js";
import { meterOperations } from "./meter.js";
import { type CordonOptions, type Opened, openServices, withPrompts } from "./open.js";
import { agentOperations } from "./serving.js";

function connectionOperations({ services, caller }: Opened) {
  return {
    connections: () => readConnections(services),
    addedLinks: (folder: string) => addedLinks(services, caller, folder),
    /** Saves or forgets a connection, and makes every project's links match. Gives a warning for each that failed. */
    async setConnection(connection: AgentConnection, isConnected: boolean) {
      (isConnected ? saveConnection : forgetConnection)(services, connection);
      return syncSkillLinks(services, caller, await rootsWithSkills(services, caller));
    },
    /** Changing an agent's settings can take a hook away, or narrow one. */
    async allowConfiguring(details: object) {
      await requirePerson(services, caller, ["cordon connect"]);
      await logDecision(services, caller, { event: "host_configured", details });
    },
  };
}

function consoleOperations(opened: Opened) {
  const { services, caller } = opened;
  return {
    /**
     * Whoever reads the console's link can approve, so starting it is as good as approving.
     * Gives the reads of one coordination environment.
     */
    async startConsole(env?: string) {
      await requirePerson(services, caller, ["cordon console"]);
      // This refuses a bad name for the environment or the project.
      const space = spaceOf(services, caller, env);
      const details = { project: caller.project, terminal: caller.hasTerminal };
      await appendAudit(services.store, { event: "console_started", details }, services.now());
      return {
        storeRevision: () => storeRevision(services, space),
        listBudgets: (query: PageQuery) => listBudgets(space, query),
        budgetHistory: (task: string) => budgetHistory(space, task),
        lowBudgets: () => lowBudgets(space, recently(services), OVERVIEW_ROWS),
        listCaps: () => listCaps(space),
        showEntry: (key: string, board?: string) => showEntry(space, key, board),
        browseBoards: (query: PageQuery) => browseBoards(space, query),
      };
    },
    countOpenProposals: () => countOpenProposals(services, caller),
    listRequests: () => listRequests(services),
    reviewRequest: (id: string) => reviewRequest(services, caller, id),
    approveAsShown: (id: string, shown: string) => approveAsShown(services, caller, id, shown),
    consolePresence: () => consolePresence(services),
    hostQuestions: () => waitingQuestions(services),
    async answerHost(id: string, answer: HostAnswer) {
      // Starting the console has needed a person already.
      if (caller.channel !== "console" && answer !== "no")
        await requirePerson(services, caller, ["cordon approve"]);
      answerWaitingQuestion(services, caller, id, answer);
    },
    skillStatus: (folder: string) => skillStatus(services, caller, folder),
    inspectSkill: (reference: string) => inspectSkill(services, caller, reference),
    listRuns: (search: Parameters<typeof listRuns>[1]) => listRuns(services, search),
    showRun: (id: string) => showRun(services, id),
    fileDiff: (id: string, change: number) => fileDiff(services, id, change),
    applyAsShown: (id: string, shown: string, held: boolean) => applyAsShown(opened, id, shown, held),
    dropAsShown: (id: string, shown: string) => dropAsShown(opened, id, shown),
    waitingChanges: () => waitingChanges(services),
    credentialAttempts: () => credentialAttempts(services),
    tamperedSkills: () => tamperedSkills(opened),
    runningNow: () => runningNow(services),
    listAllowances: (query: PageQuery) => listAllowances(opened, query),
    allowDeniedHost: (id: string, permission: string) => allowDeniedHost(opened, id, permission),
    revokeAt: (root: string, permission?: string) => revokeAt(opened, root, permission),
    searchAudit: (search: Parameters<typeof searchAudit>[1]) => searchAudit(services.shared, search),
    auditEventNames: () => auditEventNames(services.shared),
  };
}

type WorkerOptions = Parameters<Awaited<ReturnType<typeof Swarm.loadWorker>>["runWorker"]>[2];

/** Only the first install may ask. A step that needs approval is refused, and leaves a request on this machine. */
async function runWorker(
  { services, caller }: Opened,
  options: Omit<WorkerOptions, "restore"> & { yes?: boolean },
): Promise<void> {
  const unattended = withPrompts(caller, {});
  async function restore(mayAsk: boolean): Promise<void> {
    if (!existsSync(lockScope(caller.project, caller.userHome).lockFile)) return;
    await withSupply(services, ({ install }) =>
      install(services, mayAsk ? caller : unattended, { yes: options.yes }),
    ).catch((error: unknown) => {
      if (!(error instanceof CordonError) || !error.fix.includes("--force")) throw error;
      // That flag is the install's, and `cordon worker` has none.
      const fix = `Run \`cordon install\` in the worker's ${caller.project}. ${error.fix}`;
      throw new CordonError(error.code, error.message, { fix, cause: error });
    });
  }
  await withSwarm(services, async ({ loadWorker }) =>
    (await loadWorker()).runWorker(services, unattended, { ...options, restore }),
  );
}

export type Api = ReturnType<typeof operationsOf>;

export async function openApi(
  options: CordonOptions,
  channel: "cli" | "console" | "mcp" | "hook",
  onlyReads = false,
) {
  const opened = await openServices(options, channel, onlyReads);
  if (channel === "cli") await finishInstalls(opened);
  return operationsOf(opened);
}

/** The operations for one caller. */
export function operationsOf(opened: Opened) {
  const { services, caller } = opened;
  const { project, userHome, env } = caller;
  return {
    ...{ project, userHome, env, cordonHome: services.cordonHome, isInside: caller.parent !== undefined },
    ...libraryOperations(opened),
    ...agentOperations(opened),
    ...wholeAgentOperations(opened),
    ...personRequests(opened),
    ...meterOperations(opened),
    ...connectionOperations(opened),
    ...consoleOperations(opened),
    runsWithChanges: () => recordedRuns(services).filter((run) => run.project === project),
    settings: async () => (await currentSettings(services, caller)).settings,
    runWorker: (worker: Parameters<typeof runWorker>[1]) => runWorker(opened, worker),
    /** Makes `close` wait for some work. */
    track: <T>(work: Promise<T>) => track(services, work),
    [Symbol.asyncDispose]: opened.close,
  };
}
