// The library's operations. Every name here is documented.

import { resolve } from "node:path";
import { type AuditFilter, exportAudit, queryAudit, verifyAudit } from "../audit/index.js";
import { answerRequest, pendingRequests } from "../consent/index.js";
import { evolutionCalls } from "../evolution/index.js";
import { authorizeAndRun, type BashCall, type CommandCall, type ToolCall } from "../gate/index.js";
import { type Services, track, whileOpen } from "../run/index.js";
import { hasInterruptedInstall, lockScope } from "../skill/index.js";
import type * as Supply from "../supply/index.js";
import type * as Swarm from "../swarm/index.js";
import { backgroundOperations } from "./background.js";
import { changeOperations } from "./changes.js";
import { coordinationCalls, transferOperations } from "./coordination.js";
import { diagnose } from "./doctor.js";
import { homeOperations } from "./home.js";
import { approveRequest } from "./inside/person-requests.js";
import { type CordonOptions, type Opened, openServices } from "./open.js";
import { permissionOperations } from "./permissions.js";
import { scanOperations } from "./scan.js";
import { secretOperations } from "./secrets.js";
import { skillOperations } from "./skills.js";

/** Loaded on first use, since a run needs none of it. */
export const withSupply = <T>(
  services: Services,
  work: (supply: typeof Supply) => T | Promise<T>,
): Promise<T> => track(services, import("../supply/index.js").then(work));

export const withSwarm = <T>(services: Services, work: (swarm: typeof Swarm) => Promise<T>): Promise<T> =>
  whileOpen(services, () => import("../swarm/index.js").then(work));

/** The operations that a module below performs as they are. */
function directOperations({ services, caller, close }: Opened) {
  return {
    /** Calls a skill's tool or entry point. A refusal throws; a run that fails gives a receipt with `ok: false`. */
    run: (call: ToolCall) => authorizeAndRun(services, caller, { kind: "tool", call }),
    /** Runs a command in the sandbox, for a skill or for none. */
    exec: (call: CommandCall) => authorizeAndRun(services, caller, { kind: "command", call }),
    /** Runs one command of a bash-tool skill, if its `allowed-tools` permits it. */
    bash: (call: BashCall) => authorizeAndRun(services, caller, { kind: "bash", call }),
    /** Proves containment on this machine, and checks what a skill requires. */
    doctor: (skill?: string) => diagnose(services, caller, skill),

    ...coordinationCalls(services, caller),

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

    /** The requests that refused calls have left for a person. */
    requests: () => pendingRequests(services),
    /**
     * Says yes to a request. Like the other calls that give consent, it speaks for the person, so never hand
     * it to a model.
     */
    approve: (id: string) => approveRequest(services, caller, id),
    /** Says no to a request, which is remembered, and takes back any yes that it has had. */
    reject: (id: string) => answerRequest(services, caller, id, false),

    /** Runs a plan's agents. A refusal throws; a run that is blocked or interrupted gives a report that says so. */
    swarmRun: (call: Swarm.SwarmCall) =>
      withSwarm(services, async ({ runSwarm, loadDispatcher }) => {
        const plan = typeof call.plan === "string" ? resolve(caller.cwd, call.plan) : call.plan;
        // A step starts at the top of the project, whichever machine takes it.
        const atTop = caller.at({ cwd: caller.project });
        const run = call.workers ? (await loadDispatcher()).runOnWorkers : runSwarm;
        return run(services, atTop, { ...call, plan });
      }),
    /** Has a model turn a goal into a plan, which it does not run. */
    swarmPlan: (call: Swarm.PlanCall) =>
      withSwarm(services, ({ draftPlan }) => draftPlan(services, caller, call)),
    /** The public key with which `cordon worker --approver` recognises the plans that were approved here. */
    swarmKey: () => withSwarm(services, async ({ approverKeyOf }) => approverKeyOf(services)),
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
    /** Checks the log's chain of hashes. */
    verifyAudit: () => verifyAudit(services.shared),
    /** The whole log, as lines of JSON. */
    exportAudit: () => exportAudit(services.shared),

    /** Cancels the runs in progress, waits for them, and closes the store. */
    close,
  };
}

// An inferred type would lose each method's comment in the published declarations.
/** An open instance, with the methods below. */
export type Cordon = ReturnType<typeof directOperations> &
  ReturnType<typeof backgroundOperations> &
  ReturnType<typeof changeOperations> &
  ReturnType<typeof skillOperations> &
  ReturnType<typeof homeOperations> &
  ReturnType<typeof scanOperations> &
  ReturnType<typeof permissionOperations> &
  ReturnType<typeof secretOperations> &
  ReturnType<typeof transferOperations>;

export const libraryOperations = (opened: Opened): Cordon => ({
  ...directOperations(opened),
  ...backgroundOperations(opened),
  ...changeOperations(opened),
  ...skillOperations(opened),
  ...homeOperations(opened),
  ...scanOperations(opened),
  ...permissionOperations(opened),
  ...secretOperations(opened),
  ...transferOperations(opened),
});

/** Finishes an install that was killed. If that fails, the gate refuses its skills, and the next install says why. */
export async function finishInstalls({ services, caller }: Opened): Promise<void> {
  for (const scope of [caller.project, caller.userHome].map((root) => lockScope(root, caller.userHome)))
    if (hasInterruptedInstall(scope))
      await withSupply(services, (supply) => supply.finishInterrupted(scope)).catch(() => {});
}

/**
 * Opens Cordon for a project. Import it from `cordon-runtime`, an ES module, and keep one instance open:
 * calls may overlap, and repeated ones are faster.
 */
export async function openCordon(options: CordonOptions = {}): Promise<Cordon> {
  const opened = await openServices(options, "library");
  await finishInstalls(opened);
  return libraryOperations(opened);
}
