// Finds a caller's coordination space, and performs operations in it.

import {
  type Caller,
  currentSettings,
  logDecision,
  obtainApproval,
  requirePerson,
  tiedName,
} from "../consent/index.js";
import { CordonError, inProject, shellWord } from "../errors.js";
import { hashJson } from "../hash.js";
import { isRecord } from "../skill/is-record.js";
import type { Stores } from "../store/index.js";
import { BLACKBOARD } from "./board/operations.js";
import { CONTEXT } from "./context/operations.js";
import { checked, environment } from "./fields.js";
import { PERMISSION } from "./grants/operations.js";
import { GUARD } from "./guard/operations.js";
import { inputOf, kebab, type Operation, personFieldsIn } from "./operation.js";
import { type Space, scopeOf, textOrNothing } from "./space.js";

/** Every coordination operation. `guard.budgetInit` is the command `cordon guard budget-init`. */
export const OPERATIONS = {
  /**
   * Budgets, handoffs and reviews. Here and in `blackboard`, `context` and `permission`, each subcommand is a
   * method with its name and options in camel case, such as `guard.budgetInit({ taskId })`.
   */
  guard: GUARD,
  /** Memory that agents share. */
  blackboard: BLACKBOARD,
  /** The project's goals and decisions. */
  context: CONTEXT,
  /** Grants for resources. */
  permission: PERMISSION,
};

/**
 * @variable CORDON_ENV The coordination environment, unless `--env` names one. `NETWORK_AI_ENV` counts next.
 */
export function environmentNameOf({ env, parent }: Caller, chosen: string | undefined): string {
  const standing = env.CORDON_ENV || env.NETWORK_AI_ENV;
  // In another environment, a task of the same name would have another budget.
  if (parent && chosen && chosen !== standing) {
    const message = "An agent stays in the coordination environment in which it was started.";
    throw new CordonError("PERMISSION_DENIED", message, { fix: "Leave out --env." });
  }
  const name = chosen || standing;
  return name
    ? checked(environment, name, "The environment's name", "Correct --env, CORDON_ENV or NETWORK_AI_ENV.")
    : "";
}

export function spaceOf(stores: Stores, caller: Caller, env?: string): Space {
  const { shared: store, cordonHome, now, closing } = stores;
  const { project, projectId } = caller;
  if (projectId instanceof CordonError) throw projectId;
  // A path starts with a slash, so no id can pass for one.
  const projectKey = projectId === undefined ? project : `id:${projectId}`;
  const scope = scopeOf(projectKey, environmentNameOf(caller, env));
  const settings = async () => (await currentSettings(stores, caller)).settings;
  return {
    store,
    scope,
    project,
    projectKey,
    isShared: stores.sharedUrl !== undefined,
    cordonHome,
    actor: caller.actor,
    tiedAgent: caller.agent,
    now,
    settings,
    signal: closing,
  };
}

const COORDINATION_COMMAND = new RegExp(`cordon (${Object.keys(OPERATIONS).join("|")}) [a-z-]+`);

/** Throws the error, with the command in its fix pointed at the project and environment that it is about. */
export function rethrowInSpace(caller: Caller, env: string | undefined, error: unknown): never {
  if (!(error instanceof CordonError) || !COORDINATION_COMMAND.test(error.fix)) throw error;
  const name = environmentNameOf(caller, env);
  const fix = error.fix.replace(COORDINATION_COMMAND, (command) =>
    inProject(caller.project, name ? `${command} --env ${shellWord(name)}` : command),
  );
  throw new CordonError(error.code, error.message, { fix, details: error.details, cause: error });
}

/** The input with the agent and the task of the caller's connection in it. Naming others is refused. */
function tiedInput(caller: Caller, op: Operation, given: unknown): unknown {
  if (!isRecord(given) || (caller.agent === undefined && caller.task === undefined)) return given;
  const input = { ...given };
  if (op.identity) input[op.identity] = tiedName(caller, "agent", given[op.identity]);
  if (!op.onlyReads && given.taskId !== undefined) tiedName(caller, "task", given.taskId);
  return input;
}

/** For an agent that a person cannot stand behind: throws unless a person has said yes to exactly this input. */
export async function approveForAgent(
  stores: Stores,
  caller: Caller,
  command: string,
  input: unknown,
): Promise<void> {
  const action = `cordon ${command}, for the agent ${caller.agent}`;
  const digest = `sha256:${hashJson([caller.project, action])}`;
  await obtainApproval(stores, caller, {
    digest,
    action,
    permissions: [],
    concerns: [],
    offers: [],
    call: { input },
  });
}

/** Checks the input and runs one operation. `command` is its name as typed, such as `guard budget-init`. `confirm` throws unless a person allows the parts that are for one. */
export async function perform(
  stores: Stores,
  caller: Caller,
  op: Operation,
  command: string,
  given: unknown = {},
  confirm = (personal: string[]) =>
    caller.parent ? approveForAgent(stores, caller, command, given) : requirePerson(stores, caller, personal),
): Promise<unknown> {
  const { env, ...input } = checked(
    inputOf(op),
    tiedInput(caller, op, given),
    `Bad input for ${command}`,
    `cordon ${command} --help`,
  );
  const personal =
    op.person === true
      ? [`cordon ${command}`]
      : personFieldsIn(op, input).map((field) => `--${kebab(field)}`);
  if (personal.length > 0) await confirm(personal);
  const chosen = env as string | undefined;
  let result: unknown;
  try {
    const stated = {
      agent: textOrNothing(op.identity && input[op.identity]),
      task: textOrNothing(input.taskId),
    };
    result = await op.run(spaceOf(stores, caller.loggedAs(stated), chosen), input);
  } catch (error) {
    rethrowInSpace(caller, chosen, error);
  }
  const details = { command, loosening: personal, project: caller.project };
  if (personal.length > 0) await logDecision(stores, caller, { event: "loosening_allowed", details });
  return result;
}
