// The one path by which a skill's code runs.

import { basename } from "node:path";
import {
  type AdvanceYes,
  type Caller,
  type Choices,
  currentSettings,
  type PendingRequest,
  pendingRequests,
} from "../consent/index.js";
import { textOrNothing } from "../coordination/index.js";
import { CordonError, toCordonError } from "../errors.js";
import { issueAuthorization } from "../run/authorization.js";
import {
  type Authorization,
  hostOf,
  logFailure,
  newRunId,
  type Receipt,
  type Services,
  whileOpen,
} from "../run/index.js";
import { refuseToRunOnWindows } from "../sandbox/index.js";
import type { Skill } from "../skill/index.js";
import { openAccount } from "./account.js";
import { checkAgentPlace } from "./agent.js";
import { admitSibling, atParentsLevel, tiedRequest } from "./from-inside.js";
import { type CommandCall, loadWorkload, type RunRequest } from "./load.js";
import { meteringFor } from "./metering.js";
import { missingPackagesOf } from "./missing-packages.js";
import { hostAskerFor } from "./new-hosts.js";
import { environmentsFor, installedPackages, packageAdditions } from "./packages.js";
import { checkWorkingFolder, type Examined, obtainPermissions, protectedPathsFor } from "./permissions.js";
import { scanWorkload } from "./scan.js";
import { secretValuesFor, withSecretsInEnvFile } from "./secrets.js";
import { variableAdditions, withheldKeys, withheldLogin } from "./variables.js";
import { checkRequirements, verifySkill } from "./verify.js";

/** Whom a request says that it is for. A whole agent that was given no name goes by its program's. */
function statedIn({ kind, call }: RunRequest) {
  const program = kind === "agent" ? (call.name ?? call.command[0]) : undefined;
  return {
    agent: textOrNothing(call.agent) ?? (program && basename(program)),
    task: textOrNothing(call.taskId),
  };
}

/** A refusal throws. A run that starts and then fails gives a receipt with `ok: false`. */
export function authorizeAndRun(services: Services, caller: Caller, request: RunRequest): Promise<Receipt> {
  return whileOpen(services, async () => {
    const authorization = await authorize(services, caller.loggedAs(statedIn(request)), request);
    await using run = await services.runs.open(authorization);
    const exit = await run.spawn(authorization.workload).exited;
    return await run.finish(exit);
  });
}

/** Loads, verifies, scans, decides, asks and reserves. A step that cannot do its job throws, and that is logged. */
async function authorize(services: Services, caller: Caller, given: RunRequest): Promise<Authorization> {
  const id = newRunId(services);
  const known: { skill?: string } = { skill: given.call.skill };
  try {
    const request = tiedRequest(caller, given);
    const { call } = request;
    const examined = await examine(services, caller, request, known);
    const { workload, host, settings, packages } = examined;
    const {
      permissions: approved,
      isStillAllowed,
      userItems,
    } = await obtainPermissions(services, caller, examined);
    if (workload.kind !== "http") checkWorkingFolder(host, workload, approved);
    if (caller.parent) await admitSibling(caller.parent, { id, workload, host, permissions: approved });
    const protectedPaths = await protectedPathsFor(services, caller, workload, approved);
    const account = await openAccount(services, caller, { ...examined, id, permissions: approved });
    const { permissions } = account;
    const { secretValues, warnings } = await secretValuesFor(services, caller, examined, permissions).catch(
      async (error) => {
        await account.settleWithoutReceipt(false).catch(() => {});
        throw error;
      },
    );
    const askAboutHost = hostAskerFor(services, caller, request, { id, workload, account });
    const mayCallModels = askAboutHost || permissions.network !== false;
    return issueAuthorization({
      ...{ id, caller, call, workload, host, settings, permissions, protectedPaths, secretValues, account },
      isStillAllowed,
      findMissingPackages: () => missingPackagesOf(caller, examined),
      askAboutHost,
      metering: mayCallModels ? await meteringFor(services, caller, request, { id, workload }) : undefined,
      variablesRead: examined.scan.variablesRead,
      withheldKeys: () => withheldKeys(examined, permissions, userItems),
      withheldLogin: (program) => withheldLogin(examined, permissions, program),
      additions: [
        ...variableAdditions(examined, permissions, userItems, Object.keys(secretValues)),
        ...packageAdditions(environmentsFor(packages, workload), settings.level, workload.skill),
        ...(request.additions ?? []),
      ],
      warnings: [
        ...warnings,
        ...examined.loaded.warnings,
        ...examined.scan.warnings,
        ...(workload.skill?.warnings ?? []),
      ],
    });
  } catch (thrown) {
    const error = toCordonError(thrown);
    await logFailure(services, { runId: id, skill: known.skill, actor: caller.actor }, error);
    throw error;
  }
}

/** The steps that refuse what no person could approve. `known` gets the skill's name as soon as it is loaded. */
async function examine(
  services: Services,
  caller: Caller,
  request: RunRequest,
  known: { skill?: string } = {},
): Promise<Examined> {
  const { call } = request;
  refuseToRunOnWindows();
  const loaded = atParentsLevel(caller, await currentSettings(services, caller, call));
  const { settings } = loaded;
  if (request.kind === "agent") checkAgentPlace(caller, settings.level);
  // A trial's sandbox gets a stand-in for the project. Its settings and scan rules are still the real project's.
  const standIn = request.trial && (request.trial.workspace ?? caller.project);
  const host = hostOf(services, standIn ? caller.at({ project: standIn, cwd: standIn }) : caller, loaded);

  const unscanned = await loadWorkload(services, caller, request);
  const { skill } = unscanned;
  known.skill = skill?.name ?? known.skill;
  const verified = skill && (await verifySkill(services, caller, skill));
  const packages = await installedPackages(services, caller, host, verified?.locks ?? []);
  if (skill) checkRequirements(skill, services, withSecretsInEnvFile(skill, caller, packages.env));
  const { workload, ...scan } = await scanWorkload(
    services,
    caller,
    unscanned,
    settings,
    verified?.provenance,
    call.signal,
  );
  return { call, loaded, settings, host, workload, packages, scan };
}

/**
 * Takes a command as far as the decision and runs nothing. Gives the request that it leaves for a person, if it
 * needs one. Any other refusal is left for the run itself to report and log.
 */
export async function requestFor(
  services: Services,
  caller: Caller,
  call: CommandCall,
): Promise<PendingRequest | undefined> {
  try {
    await obtainPermissions(services, caller, await examine(services, caller, { kind: "command", call }));
    return undefined;
  } catch (error) {
    if (!(error instanceof CordonError)) throw error;
    return (await pendingRequests(services)).find(({ id }) => id === error.details?.requestId);
  }
}

/** Asks a swarm's questions about a skill's tools before any agent starts. A tool that asks before each call still does. */
export async function approveTools(
  services: Services,
  caller: Caller,
  skill: Skill,
  names: string[],
  choices: Choices & { signal?: AbortSignal },
  givenBy?: AdvanceYes,
): Promise<void> {
  for (const tool of names) {
    const request = { kind: "tool-in-advance", call: { ...choices, skill: skill.path, tool } } as const;
    await obtainPermissions(services, caller, await examine(services, caller, request), givenBy);
  }
}
