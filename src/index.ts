import { resolve } from "node:path";
import { type AuditFilter, exportAudit, queryAudit, verifyAudit } from "./audit/index.js";
import { evolutionCalls, watchRuns } from "./evolution/index.js";
import * as runtime from "./runtime/index.js";
import { hasInterruptedInstall, initSkill, lockScope } from "./skill/index.js";
import type * as Supply from "./supply/index.js";
import type * as Swarm from "./swarm/index.js";
import type { ApplyOptions } from "./workspace/index.js";

export { CordonError, type ErrorCode } from "./errors.js";
export type { Proposal } from "./evolution/index.js";
export { LongDecimal, parseJson, stringifyJson } from "./json.js";
export type { Permissions } from "./policy/index.js";
export type { ApprovalRequest, CommandCall, CordonOptions, Receipt, ToolCall } from "./runtime/index.js";
export type { AgentFunction, SwarmPlan, SwarmReport } from "./swarm/index.js";

/** Loaded on first use, since a run needs none of it. */
const withSupply = <T>(
  context: runtime.Context,
  work: (supply: typeof Supply) => T | Promise<T>,
): Promise<T> => runtime.track(context, import("./supply/index.js").then(work));

const withSwarm = <T>(context: runtime.Context, work: (swarm: typeof Swarm) => Promise<T>): Promise<T> =>
  runtime.whileOpen(context, () => import("./swarm/index.js").then(work));

function methods(context: runtime.Context) {
  return {
    /** Calls a skill's tool or entry point. A refusal throws; a run that fails gives a receipt with `ok: false`. */
    run: (call: runtime.ToolCall) => runtime.runTool(context, call),
    /** Runs a command in the sandbox, for a skill or for none. */
    exec: (call: runtime.CommandCall) => runtime.runCommand(context, call),
    /** Runs one command of a bash-tool skill, if its `allowed-tools` permits it. */
    bash: (call: runtime.BashCall) => runtime.runBash(context, call),
    /** Applies what a run left waiting, or the named paths even if they were held back. */
    apply: (run: string, options?: ApplyOptions) =>
      runtime.track(context, runtime.applyRun(context, run, options)),
    /** Reverts all of a run's changes, or none; by default, those of the project's latest run that made any. */
    undo: (run?: string, options?: { force?: boolean }) =>
      runtime.track(context, runtime.undoRun(context, run, options)),
    /** Applies a run that was undone again; by default, the project's latest. */
    redo: (run?: string, options?: { force?: boolean }) =>
      runtime.track(context, runtime.redoRun(context, run, options)),
    /** Removes what is stored to undo the project's runs. Work that has not been applied stays, unless `waiting`. */
    clean: (options?: { run?: string; everywhere?: boolean; waiting?: boolean }) =>
      runtime.cleanRuns(context, options),
    /** Proves containment on this machine, and checks what a skill requires. */
    doctor: (skill?: string) => runtime.diagnose(context, skill),

    /** The installed and loaded skills, and the problems of those that cannot load. */
    list: async () => runtime.listSkills(context),
    show: (skill: string) => runtime.showSkill(context, skill),
    /** Makes the skill in a folder callable by its name, until `unload` or `close`. Runs nothing. */
    load: async (folder: string) => runtime.loadFolder(context, folder),
    /** Forgets a loaded skill and its tools. False if none had that name. */
    unload: async (name: string) => context.loaded.delete(name),
    /** Fills in one of a skill's prompt templates. */
    prompt: async (skill: string, name: string, args?: Record<string, unknown>) =>
      runtime.fillPrompt(context, skill, name, args),
    /** Every way in which a skill breaks its format. */
    validate: (folder: string) => runtime.validateFolder(context, folder),
    /** Scans a skill, every skill in a tree, or one file. */
    scan: (path: string, options?: runtime.ScanOptions) => runtime.scanPath(context, path, options),
    /** Scans a string of code, or with the language `markdown`, any text that an agent will read. */
    scanCode: (language: string, code: string) => runtime.scanString(context, language, code),
    /** Accepts one finding that is not critical, until the skill changes. */
    accept: (skill: string, finding: string) => runtime.acceptFinding(context, skill, finding),
    /** Creates a small working skill. */
    init: async (folder: string, options?: Parameters<typeof initSkill>[1]) => {
      const { path } = initSkill(resolve(context.cwd, folder), options);
      await runtime.syncSkillLinks(context);
      return runtime.showSkill(context, path);
    },

    /** Fetches, checks, installs and locks skills, after one question. */
    add: (source: string, options?: Supply.AddOptions) =>
      withSupply(context, ({ add }) => add(context, source, options)),
    /** Restores exactly what the lock describes, or throws. */
    install: (options?: Supply.InstallOptions) =>
      withSupply(context, ({ install }) => install(context, options)),
    /** Moves locked skills to what their sources hold now, or back to the version before. */
    update: (options?: Supply.UpdateOptions) => withSupply(context, ({ update }) => update(context, options)),
    /** Removes locked skills, with their state, approvals and unshared packages. */
    remove: (skills: string[], options?: Supply.RemoveOptions) =>
      withSupply(context, ({ remove }) => remove(context, skills, options)),
    /** Checks files against the lock, and signatures. By default, of every locked skill. */
    verify: (skills?: string[], options?: Supply.ScopeOptions) =>
      withSupply(context, ({ verify }) => verify(context, skills, options)),
    /** Adopts another tool's skills: `claude`, `openclaw`, `hermes`, a folder or a `skills-lock.json`. */
    import: (from?: string, options?: Supply.InstallOptions) =>
      withSupply(context, ({ importSkills }) => importSkills(context, from, options)),
    /** Writes a skill's `skill.oms.sig`. */
    sign: (skill: string, files: Supply.SigningFiles) =>
      withSupply(context, ({ sign }) => sign(context, skill, files)),

    /** Adds `KEY=VALUE` permissions to a skill for good. */
    allow: (skill: string, permissions: string[]) => runtime.allow(context, skill, permissions),
    /** Withdraws the named permissions, or with none, every approval and allowance of the skill. */
    revoke: (skill: string, permissions: string[] = []) => runtime.revoke(context, skill, permissions),
    /** Trusts a project file as it is now, your own skill's folder through later edits, or a source. */
    trust: (target: string) => runtime.trust(context, target),
    distrust: (target: string) => runtime.distrust(context, target),
    /** The requests that refused calls have left for a person. */
    requests: () => runtime.pendingRequests(context),
    approve: (id: string) => runtime.answerRequest(context, id, true),
    /** Says no to a request, which is remembered, and takes back any yes that it has had. */
    reject: (id: string) => runtime.answerRequest(context, id, false),

    /** The stored secrets, and whom each is for. Nothing gives a value back. */
    secrets: async () => runtime.listSecrets(context),
    /** Stores a value for the named skills or hosts; by default, for the skills in view that use its name. */
    setSecret: (name: string, value: string, scope?: runtime.SecretScope) =>
      runtime.setSecret(context, name, value, scope),
    removeSecret: (name: string, scope?: runtime.SecretScope) => runtime.removeSecret(context, name, scope),

    ...runtime.coordinationCalls(context),
    /** Reads a Network-AI `data/` folder, with its blackboard and context, whole or not at all. */
    importData: (from: string, options?: { env?: string }) => runtime.importData(context, from, options),
    /** Writes coordination state in Network-AI's formats, to a folder that is new or empty. */
    exportData: (folder: string, options?: { env?: string; redact?: boolean }) =>
      runtime.exportData(context, folder, options),

    /** Runs a plan's agents. A refusal throws; a run that is blocked or interrupted gives a report that says so. */
    swarmRun: (call: Swarm.SwarmCall) =>
      withSwarm(context, async ({ runSwarm, loadDispatcher }) => {
        const plan = typeof call.plan === "string" ? resolve(context.cwd, call.plan) : call.plan;
        // A step starts at the top of the project, whichever machine takes it.
        const atTop = { ...context, cwd: context.project };
        return (call.workers ? (await loadDispatcher()).runOnWorkers : runSwarm)(atTop, { ...call, plan });
      }),
    /** The project's latest swarm runs, newest first. */
    swarmRuns: (options?: { limit?: number; env?: string }) =>
      withSwarm(context, ({ swarmRuns }) => swarmRuns(context, options)),
    /** What a run has done so far, by agent and by attempt. */
    swarmReport: (id: string, options?: { env?: string }) =>
      withSwarm(context, ({ swarmReport }) => swarmReport(context, id, options)),
    /** Changes that agents propose to skills, prompt templates and the project context. */
    evolve: evolutionCalls(context),

    /** The latest matching audit entries, oldest first. */
    audit: (filter?: AuditFilter) => queryAudit(context.shared, filter),
    verifyAudit: () => verifyAudit(context.shared),
    /** The whole log, as lines of JSON. */
    exportAudit: () => exportAudit(context.shared),

    /** Cancels the runs in progress, waits for them, and closes the store. */
    close: () => runtime.closeContext(context),
  };
}

export type Cordon = ReturnType<typeof methods>;

/**
 * `channel` is how the log says that decisions arrived. With `onlyReads`, Cordon also opens where its own folder
 * cannot be written. Only the `cordon` command needs to give these.
 */
export async function openCordon(
  options: runtime.CordonOptions = {},
  channel: "library" | "cli" = "library",
  onlyReads = false,
): Promise<Cordon> {
  const context = watchRuns(await runtime.openContext(options, channel, onlyReads));
  for (const scope of [context.project, context.userHome].map((root) => lockScope(root, context.userHome))) {
    // If this fails, the gate refuses the half-changed skills, and the next install says why.
    if (hasInterruptedInstall(scope))
      await withSupply(context, (supply) => supply.finishInterrupted(scope)).catch(() => {});
  }
  return methods(context);
}
