// What the command line, MCP, the hooks and the console call. They hold an `Api`, and never the stores or the caller.
import { existsSync, statSync } from "node:fs";
import { appendAudit, auditEventNames, searchAudit } from "../audit/index.js";
import {
  answerWaitingQuestion,
  consolePresence,
  currentSettings,
  logDecision,
  type Prompts,
  requirePerson,
  waitingQuestions,
} from "../consent/index.js";
import { browseBoards, budgetHistory, listBudgets, type Operation, spaceOf } from "../coordination/index.js";
import { CordonError } from "../errors.js";
import { countOpenProposals } from "../evolution/index.js";
import {
  authorizeAndRun,
  type CommandCall,
  currentRules,
  requestFor,
  skillStatus,
  type ToolCall,
  vetSkill,
} from "../gate/index.js";
import {
  type AgentConnection,
  addedLinks,
  forgetConnection,
  readConnections,
  rootsWithSkills,
  saveConnection,
  syncSkillLinks,
} from "../links/index.js";
import { type HostAnswer, refuseDenylisted } from "../policy/index.js";
import { track } from "../run/index.js";
import type { DeniedPaths } from "../sandbox/index.js";
import { scanFolder } from "../scan/index.js";
import { lockScope, type Skill } from "../skill/index.js";
import type { PageQuery } from "../store/index.js";
import type * as Swarm from "../swarm/index.js";
import { approveAsShown, listRequests, reviewRequest } from "./inspect/requests.js";
import { fileDiff } from "./inspect/run-changes.js";
import { listRuns, showRun } from "./inspect/runs.js";
import { inspectSkill } from "./inspect/skills.js";
import { storeRevision } from "./inspect/store-revision.js";
import { finishInstalls, libraryOperations, withSupply, withSwarm } from "./library.js";
import { type CordonOptions, type Opened, openServices, withPrompts } from "./open.js";
import { scanPath } from "./scan.js";
import { answerFromDialog, approveLoadTimeCode, installedSkills, performForAgent } from "./serving.js";

/** A server has a dialog for each call, where other entry points have one prompt for all. */
type WithDialog<Call> = Call & Pick<Prompts, "askHost">;

function forAgents({ services, caller }: Opened) {
  return {
    /** For a command that a hook rerouted, with the paths that the agent's own rules deny. */
    runRerouted: (call: CommandCall, denied: DeniedPaths) =>
      authorizeAndRun(services, caller, { kind: "command", call, denied }),
    runModelTool: ({ askHost, ...call }: WithDialog<ToolCall>, denied?: DeniedPaths) =>
      authorizeAndRun(services, withPrompts(caller, { askHost }), { kind: "tool", call, denied }),
    runModelCommand: ({ askHost, ...call }: WithDialog<CommandCall>, denied?: DeniedPaths) =>
      authorizeAndRun(services, withPrompts(caller, { askHost }), { kind: "model-command", call, denied }),
    requestFor: (call: CommandCall) => requestFor(services, caller, call),
    answerFromDialog: (request: { id: string; showed: string }, approved: boolean) =>
      answerFromDialog(services, caller, request, approved),
    approveLoadTimeCode: (code: Parameters<typeof approveLoadTimeCode>[2]) =>
      approveLoadTimeCode(services, caller, code),
    installedSkills: () => installedSkills(services, caller),
    vetSkill: (skill: Skill) => vetSkill(services, caller, skill),
    perform: (op: Operation, command: string, call: Parameters<typeof performForAgent>[4]) =>
      performForAgent(services, caller, op, command, call),
    /** Scans a folder whatever it holds, and refuses a denylisted name. */
    async scanStaged(name: string, folder: string) {
      refuseDenylisted([name], { env: caller.env, folders: [caller.userHome, services.cordonHome] });
      if (statSync(folder).isFile())
        return (await scanPath(services, caller, folder)).skills.flatMap(({ findings }) => findings);
      return (await scanFolder(folder, (await currentRules(services, caller)).rules)).findings;
    },
  };
}

function forConnecting({ services, caller }: Opened) {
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

function forConsole({ services, caller }: Opened) {
  const spaceIn = (env?: string) => spaceOf(services, caller, env);
  return {
    /** Whoever reads the console's link can approve, so starting it is as good as approving. */
    async allowConsole(env?: string) {
      await requirePerson(services, caller, ["cordon console"]);
      // This refuses a bad name for the environment or the project.
      spaceIn(env);
      const details = { project: caller.project, terminal: caller.hasTerminal };
      await appendAudit(services.store, { event: "console_started", details }, services.now());
    },
    storeRevision: (env?: string) => storeRevision(services, spaceIn(env)),
    countOpenProposals: () => countOpenProposals(services, caller),
    listRequests: () => listRequests(services),
    reviewRequest: (id: string) => reviewRequest(services, caller, id),
    approveAsShown: (id: string, shown: string) => approveAsShown(services, caller, id, shown),
    consolePresence: () => consolePresence(services),
    hostQuestions: () => waitingQuestions(services),
    answerHost: (id: string, answer: HostAnswer) => answerWaitingQuestion(services, caller, id, answer),
    skillStatus: (folder: string) => skillStatus(services, caller, folder),
    inspectSkill: (reference: string) => inspectSkill(services, caller, reference),
    listRuns: (search: Parameters<typeof listRuns>[1]) => listRuns(services, search),
    showRun: (id: string) => showRun(services, id),
    fileDiff: (id: string, change: number) => fileDiff(services, id, change),
    listBudgets: (query: PageQuery, env?: string) => listBudgets(spaceIn(env), query),
    budgetHistory: (task: string, env?: string) => budgetHistory(spaceIn(env), task),
    browseBoards: (query: PageQuery, env?: string) => browseBoards(spaceIn(env), query),
    searchAudit: (search: Parameters<typeof searchAudit>[1]) => searchAudit(services.shared, search),
    auditEventNames: () => auditEventNames(services.shared),
  };
}

type WorkerOptions = Omit<
  Parameters<Awaited<ReturnType<typeof Swarm.loadWorker>>["runWorker"]>[2],
  "restore"
>;

/** Only the first install may ask. A step that needs approval is refused, and leaves a request on this machine. */
async function runWorker(
  { services, caller }: Opened,
  options: WorkerOptions & { yes?: boolean },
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

export type Api = Awaited<ReturnType<typeof openApi>>;

export async function openApi(
  options: CordonOptions,
  channel: "cli" | "console" | "mcp" | "hook",
  onlyReads = false,
) {
  const opened = await openServices(options, channel, onlyReads);
  const { services, caller } = opened;
  if (channel === "cli") await finishInstalls(opened);
  const { project, userHome, env } = caller;
  return {
    ...{ project, userHome, env, cordonHome: services.cordonHome },
    ...libraryOperations(opened),
    ...forAgents(opened),
    ...forConnecting(opened),
    ...forConsole(opened),
    settings: async () => (await currentSettings(services, caller)).settings,
    runWorker: (worker: Parameters<typeof runWorker>[1]) => runWorker(opened, worker),
    /** Makes `close` wait for some work. */
    track: <T>(work: Promise<T>) => track(services, work),
    [Symbol.asyncDispose]: opened.close,
  };
}
