// Serves the coordination operations for an open Cordon.
import { resolve } from "node:path";
import {
  type Call,
  checked,
  environment,
  inputOf,
  kebab,
  loadExporter,
  loadImporter,
  OPERATIONS,
  type Operation,
  personFieldsIn,
  type Space,
  scopeOf,
  sourcesIn,
} from "../coordination/index.js";
import { CordonError, inProject, shellWord } from "../errors.js";
import { logDecision } from "./consent/decisions.js";
import { type Context, currentSettings, requirePerson, track } from "./context.js";

type Table = typeof OPERATIONS;
type Calls = { [Group in keyof Table]: { [Name in keyof Table[Group]]: Call<Table[Group][Name]> } };

export function environmentOf({ env }: Context, chosen: string | undefined): string {
  const name = chosen || env.CORDON_ENV || env.NETWORK_AI_ENV;
  return name
    ? checked(environment, name, "The environment's name", "Correct --env, CORDON_ENV or NETWORK_AI_ENV.")
    : "";
}

export function spaceOf(context: Context, env?: string): Space {
  const { shared: store, project, cordonHome, now, closing } = context;
  const projectId = context.sharing?.projectId;
  if (projectId instanceof CordonError) throw projectId;
  // A path starts with a slash, so no id can pass for one.
  const projectKey = projectId === undefined ? project : `id:${projectId}`;
  const scope = scopeOf(projectKey, environmentOf(context, env));
  const settings = async () => (await currentSettings(context)).settings;
  return {
    store,
    scope,
    project,
    projectKey,
    isShared: context.sharing !== undefined,
    cordonHome,
    now,
    settings,
    signal: closing.signal,
  };
}

const COORDINATION_COMMAND = new RegExp(`cordon (${Object.keys(OPERATIONS).join("|")}) [a-z-]+`);

/** Throws the error, with the command in its fix pointed at the project and environment that it is about. */
export function rethrowInSpace(context: Context, env: string | undefined, error: unknown): never {
  if (!(error instanceof CordonError) || !COORDINATION_COMMAND.test(error.fix)) throw error;
  const name = environmentOf(context, env);
  const fix = error.fix.replace(COORDINATION_COMMAND, (command) =>
    inProject(context.project, name ? `${command} --env ${shellWord(name)}` : command),
  );
  throw new CordonError(error.code, error.message, { fix, details: error.details, cause: error });
}

export function whileOpen<T>(context: Context, work: () => Promise<T>): Promise<T> {
  if (!context.closing.signal.aborted) return track(context, work());
  return Promise.reject(
    new CordonError("CANCELLED", "Cordon has been closed.", { fix: "Call openCordon again." }),
  );
}

/** Checks the input and runs one operation. `command` is its name as typed, such as `guard budget-init`. */
export function perform(
  context: Context,
  op: Operation,
  command: string,
  given: unknown = {},
): Promise<unknown> {
  return whileOpen(context, async () => {
    const { env, ...input } = checked(
      inputOf(op),
      given,
      `Bad input for ${command}`,
      `cordon ${command} --help`,
    );
    const personal =
      op.person === true
        ? [`cordon ${command}`]
        : personFieldsIn(op, input).map((field) => `--${kebab(field)}`);
    if (personal.length > 0) await requirePerson(context, await currentSettings(context), personal);
    const chosen = env as string | undefined;
    let result: unknown;
    try {
      result = await op.run(spaceOf(context, chosen), input);
    } catch (error) {
      rethrowInSpace(context, chosen, error);
    }
    const details = { command, loosening: personal, project: context.project };
    if (personal.length > 0) await logDecision(context, { event: "loosening_allowed", details });
    return result;
  });
}

/** The table of operations as library calls: `guard.budgetInit({ taskId })` and so on. */
export function coordinationCalls(context: Context): Calls {
  const groups = Object.entries(OPERATIONS).map(([group, operations]) => {
    const calls = Object.entries<Operation>(operations).map(([name, op]) => {
      const command = `${group} ${kebab(name)}`;
      return [name, (input: unknown) => perform(context, op, command, input)];
    });
    return [group, Object.fromEntries(calls)];
  });
  return Object.fromEntries(groups);
}

export function importData(context: Context, from: string, options: { env?: string } = {}) {
  return whileOpen(context, async () => {
    const path = resolve(context.cwd, from);
    const sources = sourcesIn(path, environmentOf(context, options.env));
    if (sources.length === 0) {
      throw new CordonError("NOT_FOUND", `${path} holds no Network-AI data.`, {
        fix: "Name its data folder: cordon import data",
      });
    }
    // It can bring grants and raised limits with it.
    await requirePerson(context, await currentSettings(context), ["cordon import"]);
    return (await loadImporter()).importData(spaceOf(context), sources);
  });
}

export function exportData(
  context: Context,
  folder: string,
  options: { env?: string; redact?: boolean } = {},
) {
  return whileOpen(context, async () => {
    const env = environmentOf(context, options.env);
    const redact = options.redact === true;
    // It writes out every agent's live tokens.
    if (!redact) await requirePerson(context, await currentSettings(context), ["cordon export"]);
    return (await loadExporter()).exportData(spaceOf(context, env), {
      folder: resolve(context.cwd, folder),
      env,
      redact,
    });
  });
}
