import type { Settings } from "../config/index.js";
import { CordonError, toCordonError } from "../errors.js";
import { refuseToRunOnWindows } from "../policy/index.js";
import { type Addition, type DeniedPaths, type Host, removeTree } from "../sandbox/index.js";
import { type Admission, admit } from "./admit.js";
import { type PendingRequest, pendingRequests } from "./consent/waiting-requests.js";
import { type Context, currentSettings, hostOf, recoverWorkspaces, track } from "./context.js";
import { decide } from "./decide.js";
import { type Execution, execute } from "./execute.js";
import { newRunId, runFolder, sweep } from "./folders.js";
import { keepHomeFiles } from "./home-output.js";
import { verifySkill } from "./integrity.js";
import { agentJob } from "./jobs/agent-code.js";
import { callApiTool, isApiJob } from "./jobs/api-call.js";
import {
  type BashCall,
  bashJob,
  type CallOptions,
  type CommandCall,
  commandJob,
  type Job,
  type ToolCall,
  toolJob,
} from "./jobs/job.js";
import { keepReceipt } from "./kept-receipts.js";
import { installedPackages, packageAdditions } from "./needs/packages.js";
import { checkRequirements } from "./needs/requirements.js";
import { endConnections, networkTerms } from "./network.js";
import { precheck } from "./precheck.js";
import { prepareRun } from "./prepare.js";
import { makeReceipt, type Receipt } from "./receipt.js";
import { logReceipt, logRefusal, logStart } from "./run-log.js";
import { privateOutputWarnings, temporaryFolderTime } from "./stray-output.js";

/** Verifies and scans a job, which refuses what nothing can approve. */
async function examine(
  context: Context,
  job: Job,
  { call, settings, host }: { call: CallOptions; settings: Settings; host: Host },
) {
  const verified = job.skill && (await verifySkill(context, job.skill));
  const packages = await installedPackages(context, host, verified?.locks ?? []);
  if (job.skill) checkRequirements(job.skill, { ...context, env: packages.env });
  const scanned = await precheck(context, job, settings, verified?.provenance, call.signal);
  scanned.concerns.push(...packages.concerns);
  return { packages, scanned };
}

/** The one path by which a skill's code runs. A step that cannot do its job throws, and the run is refused. */
async function gate(
  context: Context,
  call: ToolCall | CommandCall | BashCall,
  load: () => Job | Promise<Job>,
): Promise<Receipt> {
  const id = newRunId(context);
  let job: Job | undefined;
  let admission: Admission | undefined;
  let sandbox: Execution | undefined;
  let home: string | undefined;
  try {
    refuseToRunOnWindows();
    const loaded = await currentSettings(context, call);
    const { settings } = loaded;
    const host = hostOf(context, loaded);

    job = await load();
    const { packages, scanned } = await examine(context, job, { call, settings, host });
    const approved = await decide(context, job, { call, loaded, host, scanned });
    admission = await admit(context, job, { id, call, permissions: approved, settings });
    const { permissions, additions, onOutput, conclude } = admission;
    const terms = await networkTerms(context, job, { id, call, permissions, settings });
    const warnings = [...loaded.warnings, ...scanned.warnings, ...(job.skill?.warnings ?? [])];
    const run = { id, reference: job.reference, skill: job.skill, permissions };
    if (isApiJob(job))
      return await conclude(
        await callApiTool(context, job, { ...run, call, terms, level: settings.level, warnings }),
      );

    const request = await prepareRun(context, job, { id, call, permissions, settings, host });
    home = request.homeFolder;
    request.additions.unshift(
      ...packageAdditions(packages.environments, settings.level, job.skill),
      ...(job.additions ?? []),
    );
    request.additions.push(...additions);

    warnings.push(...(await recoverWorkspaces(context).catch(() => [])));
    await logStart(context, id, job, permissions, settings.level);
    const startedAt = temporaryFolderTime(request);
    sandbox = await execute(context, job, { request, host, terms, settings, call: { ...call, onOutput } });
    const connections = await endConnections(terms, sandbox.gateway);
    const settlement = await sandbox.settle();

    const ended = {
      ...request,
      ...run,
      outcome: sandbox.outcome,
      settlement,
      connections,
      homeFiles: keepHomeFiles(request),
    };
    warnings.push(...privateOutputWarnings(job, ended, host, startedAt));
    const receipt = makeReceipt(job, ended, sandbox, host, warnings);
    await logReceipt(context, receipt);
    track(context, sweep(context, settings, settlement.storedBytes));
    return await conclude(receipt);
  } catch (thrown) {
    const error = toCordonError(thrown);
    await admission?.release(sandbox !== undefined).catch(() => {});
    // If the log is what failed, the first error says so.
    await logRefusal(context, id, job?.skill?.name ?? call.skill, error).catch(() => {});
    throw error;
  } finally {
    track(context, sandbox ? sandbox.dispose() : removeTree(runFolder(context, id)));
    if (home) track(context, removeTree(home));
  }
}

export function enter(
  context: Context,
  call: ToolCall | CommandCall | BashCall,
  load: () => Job | Promise<Job>,
): Promise<Receipt> {
  if (!context.closing.signal.aborted)
    return track(
      context,
      gate(context, call, load).then((receipt) => keepReceipt(context, receipt)),
    );
  return Promise.reject(
    new CordonError("CANCELLED", "Cordon has been closed.", { fix: "Call openCordon again." }),
  );
}

export const runTool = (context: Context, call: ToolCall, denied?: DeniedPaths): Promise<Receipt> =>
  enter(context, call, async () => ({ ...(await toolJob(context, call)), denied }));

export const runCommand = (context: Context, call: CommandCall): Promise<Receipt> =>
  enter(context, call, () => commandJob(context, call));

/** For a command that an agent program's hook rerouted, with the paths that the program's own rules deny. */
export const runRerouted = (context: Context, call: CommandCall, denied: DeniedPaths): Promise<Receipt> =>
  enter(context, call, () => ({ ...commandJob(context, call), denied }));

/**
 * Takes a command as far as the decision and runs nothing. Gives the request that it leaves for a person, if it
 * needs one. Any other refusal is left for the run itself to report and log.
 */
export async function requestFor(context: Context, call: CommandCall): Promise<PendingRequest | undefined> {
  try {
    const loaded = await currentSettings(context, call);
    const host = hostOf(context, loaded);
    const job = commandJob(context, call);
    const { scanned } = await examine(context, job, { call, settings: loaded.settings, host });
    await decide(context, job, { call, loaded, host, scanned });
    return undefined;
  } catch (error) {
    if (!(error instanceof CordonError)) throw error;
    return (await pendingRequests(context)).find(({ id }) => id === error.details?.requestId);
  }
}

export const runBash = (context: Context, call: BashCall): Promise<Receipt> =>
  enter(context, call, () => bashJob(context, call));

export const runAgentCode = (context: Context, call: CommandCall, denied?: DeniedPaths): Promise<Receipt> =>
  enter(context, call, () => ({ ...agentJob(context, call), denied }));

/** For a package's build, which brings its own tools. */
export const runWith = (context: Context, call: CommandCall, additions: Addition[]): Promise<Receipt> =>
  enter(context, call, () => ({ ...commandJob(context, call), additions }));
