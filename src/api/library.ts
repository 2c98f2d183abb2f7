// The library's operations. Every name here is documented.
import { resolve } from "node:path";
import { type AuditFilter, exportAudit, queryAudit, verifyAudit } from "../audit/index.js";
import { answerRequest, pendingRequests } from "../consent/index.js";
import { evolutionCalls } from "../evolution/index.js";
import {
  authorizeAndRun,
  type BashCall,
  type CommandCall,
  scanString,
  type ToolCall,
} from "../gate/index.js";
import { syncSkillLinks } from "../links/index.js";
import { type Services, track, whileOpen } from "../run/index.js";
import { hasInterruptedInstall, initSkill, lockScope } from "../skill/index.js";
import type * as Supply from "../supply/index.js";
import type * as Swarm from "../swarm/index.js";
import type { ApplyOptions } from "../workspace/index.js";
import { applyRun, cleanRuns, redoRun, undoRun } from "./changes.js";
import { coordinationCalls, exportData, importData } from "./coordination.js";
import { diagnose } from "./doctor/diagnose.js";
import { type CordonOptions, type Opened, openServices } from "./open.js";
import { allow, distrust, revoke, trust } from "./permissions.js";
import { acceptFinding, type ScanOptions, scanPath } from "./scan.js";
import { listSecrets, removeSecret, type SecretScope, setSecret } from "./secrets.js";
import { fillPrompt, listSkills, loadFolder, showSkill, validateFolder } from "./skills.js";

/** Loaded on first use, since a run needs none of it. */
export const withSupply = <T>(
  services: Services,
  work: (supply: typeof Supply) => T | Promise<T>,
): Promise<T> => track(services, import("../supply/index.js").then(work));

export const withSwarm = <T>(services: Services, work: (swarm: typeof Swarm) => Promise<T>): Promise<T> =>
  whileOpen(services, () => import("../swarm/index.js").then(work));

export function libraryOperations({ services, caller, close }: Opened) {
  return {
    /** Calls a skill's tool or entry point. A refusal throws; a run that fails gives a receipt with `ok: false`. */
    run: (call: ToolCall) => authorizeAndRun(services, caller, { kind: "tool", call }),
    /** Runs a command in the sandbox, for a skill or for none. */
    exec: (call: CommandCall) => authorizeAndRun(services, caller, { kind: "command", call }),
    /** Runs one command of a bash-tool skill, if its `allowed-tools` permits it. */
    bash: (call: BashCall) => authorizeAndRun(services, caller, { kind: "bash", call }),
    /** Applies what a run left waiting, or the named paths even if they were held back. */
    apply: (run: string, options?: ApplyOptions) => track(services, applyRun(services, caller, run, options)),
    /** Reverts all of a run's changes, or none; by default, those of the project's latest run that made any. */
    undo: (run?: string, options?: { force?: boolean }) =>
      track(services, undoRun(services, caller, run, options)),
    /** Applies a run that was undone again; by default, the project's latest. */
    redo: (run?: string, options?: { force?: boolean }) =>
      track(services, redoRun(services, caller, run, options)),
    /** Removes what is stored to undo the project's runs. Work that has not been applied stays, unless `waiting`. */
    clean: (options?: { run?: string; everywhere?: boolean; waiting?: boolean }) =>
      cleanRuns(services, caller, options),
    /** Proves containment on this machine, and checks what a skill requires. */
    doctor: (skill?: string) => diagnose(services, caller, skill),

    /** The installed and loaded skills, and the problems of those that cannot load. */
    list: async () => listSkills(services, caller),
    show: (skill: string) => showSkill(services, caller, skill),
    /** Makes the skill in a folder callable by its name, until `unload` or `close`. Runs nothing. */
    load: async (folder: string) => loadFolder(services, caller, folder),
    /** Forgets a loaded skill and its tools. False if none had that name. */
    unload: async (name: string) => services.loadedSkills.delete(name),
    /** Fills in one of a skill's prompt templates. */
    prompt: async (skill: string, name: string, args?: Record<string, unknown>) =>
      fillPrompt(services, caller, skill, name, args),
    /** Every way in which a skill breaks its format. */
    validate: (folder: string) => validateFolder(services, caller, folder),
    /** Scans a skill, every skill in a tree, or one file. */
    scan: (path: string, options?: ScanOptions) => scanPath(services, caller, path, options),
    /** Scans a string of code, or with the language `markdown`, any text that an agent will read. */
    scanCode: (language: string, code: string) => scanString(services, caller, language, code),
    /** Accepts one finding that is not critical, until the skill changes. */
    accept: (skill: string, finding: string) => acceptFinding(services, caller, skill, finding),
    /** Creates a small working skill. */
    init: async (folder: string, options?: Parameters<typeof initSkill>[1]) => {
      const { path } = initSkill(resolve(caller.cwd, folder), options);
      await syncSkillLinks(services, caller);
      return showSkill(services, caller, path);
    },

    /** Fetches, checks, installs and locks skills, after one question. */
    add: (source: string, options?: Supply.AddOptions) =>
      withSupply(services, ({ add }) => add(services, caller, source, options)),
    /** Restores exactly what the lock describes, or throws. */
    install: (options?: Supply.InstallOptions) =>
      withSupply(services, ({ install }) => install(services, caller, options)),
    /** Moves locked skills to what their sources hold now, or back to the version before. */
    update: (options?: Supply.UpdateOptions) =>
      withSupply(services, ({ update }) => update(services, caller, options)),
    /** Removes locked skills, with their state, approvals and unshared packages. */
    remove: (skills: string[], options?: Supply.RemoveOptions) =>
      withSupply(services, ({ remove }) => remove(services, caller, skills, options)),
    /** Checks files against the lock, and signatures. By default, of every locked skill. */
    verify: (skills?: string[], options?: Supply.ScopeOptions) =>
      withSupply(services, ({ verify }) => verify(services, caller, skills, options)),
    /** Adopts another tool's skills: `claude`, `openclaw`, `hermes`, a folder or a `skills-lock.json`. */
    import: (from?: string, options?: Supply.InstallOptions) =>
      withSupply(services, ({ importSkills }) => importSkills(services, caller, from, options)),
    /** Writes a skill's `skill.oms.sig`. */
    sign: (skill: string, files: Supply.SigningFiles) =>
      withSupply(services, ({ sign }) => sign(services, caller, skill, files)),

    /** Adds `KEY=VALUE` permissions to a skill for good. */
    allow: (skill: string, permissions: string[]) => allow(services, caller, skill, permissions),
    /** Withdraws the named permissions, or with none, every approval and allowance of the skill. */
    revoke: (skill: string, permissions: string[] = []) => revoke(services, caller, skill, permissions),
    /** Trusts a project file as it is now, your own skill's folder through later edits, or a source. */
    trust: (target: string) => trust(services, caller, target),
    distrust: (target: string) => distrust(services, caller, target),
    /** The requests that refused calls have left for a person. */
    requests: () => pendingRequests(services),
    approve: (id: string) => answerRequest(services, caller, id, true),
    /** Says no to a request, which is remembered, and takes back any yes that it has had. */
    reject: (id: string) => answerRequest(services, caller, id, false),

    /** The stored secrets, and whom each is for. Nothing gives a value back. */
    secrets: async () => listSecrets(services),
    /** Stores a value for the named skills or hosts; by default, for the skills in view that use its name. */
    setSecret: (name: string, value: string, scope?: SecretScope) =>
      setSecret(services, caller, name, value, scope),
    removeSecret: (name: string, scope?: SecretScope) => removeSecret(services, caller, name, scope),

    ...coordinationCalls(services, caller),
    /** Reads a Network-AI `data/` folder, with its blackboard and context, whole or not at all. */
    importData: (from: string, options?: { env?: string }) => importData(services, caller, from, options),
    /** Writes coordination state in Network-AI's formats, to a folder that is new or empty. */
    exportData: (folder: string, options?: { env?: string; redact?: boolean }) =>
      exportData(services, caller, folder, options),

    /** Runs a plan's agents. A refusal throws; a run that is blocked or interrupted gives a report that says so. */
    swarmRun: (call: Swarm.SwarmCall) =>
      withSwarm(services, async ({ runSwarm, loadDispatcher }) => {
        const plan = typeof call.plan === "string" ? resolve(caller.cwd, call.plan) : call.plan;
        // A step starts at the top of the project, whichever machine takes it.
        const atTop = caller.at({ cwd: caller.project });
        return (call.workers ? (await loadDispatcher()).runOnWorkers : runSwarm)(services, atTop, {
          ...call,
          plan,
        });
      }),
    /** The project's latest swarm runs, newest first. */
    swarmRuns: (options?: { limit?: number; env?: string }) =>
      withSwarm(services, ({ swarmRuns }) => swarmRuns(services, caller, options)),
    /** What a run has done so far, by agent and by attempt. */
    swarmReport: (id: string, options?: { env?: string }) =>
      withSwarm(services, ({ swarmReport }) => swarmReport(services, caller, id, options)),
    /** Changes that agents propose to skills, prompt templates and the project context. */
    evolve: evolutionCalls(services, caller),

    /** The latest matching audit entries, oldest first. */
    audit: (filter?: AuditFilter) => queryAudit(services.shared, filter),
    verifyAudit: () => verifyAudit(services.shared),
    /** The whole log, as lines of JSON. */
    exportAudit: () => exportAudit(services.shared),

    /** Cancels the runs in progress, waits for them, and closes the store. */
    close,
  };
}

export type Cordon = ReturnType<typeof libraryOperations>;

/** Finishes an install that was killed. If that fails, the gate refuses its skills, and the next install says why. */
export async function finishInstalls({ services, caller }: Opened): Promise<void> {
  for (const scope of [caller.project, caller.userHome].map((root) => lockScope(root, caller.userHome)))
    if (hasInterruptedInstall(scope))
      await withSupply(services, (supply) => supply.finishInterrupted(scope)).catch(() => {});
}

export async function openCordon(options: CordonOptions = {}): Promise<Cordon> {
  const opened = await openServices(options, "library");
  await finishInstalls(opened);
  return libraryOperations(opened);
}
