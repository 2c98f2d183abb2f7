// The only place that builds `Services` and `Caller`.
import { AsyncResource } from "node:async_hooks";
import { setMaxListeners } from "node:events";
import { existsSync, realpathSync } from "node:fs";
import { markEndIn, writeEndMarker } from "../audit/index.js";
import { homeFolders, isPersonPresent, mayChooseStore } from "../config/index.js";
import { Caller } from "../consent/caller.js";
import {
  approverFor,
  type Channel,
  type Choices,
  cannotApprove,
  currentSettings,
  type Identity,
  type Place,
  type Prompts,
  requirePerson,
  STORED_QUEUE,
} from "../consent/index.js";
import { CordonError } from "../errors.js";
import { judgeRecentChanges } from "../evolution/index.js";
import { Runner, recoverWorkspaces, type Services, track } from "../run/index.js";
import { findProject } from "../skill/index.js";
import { openSharedStore, openStore } from "../store/index.js";

/** What `openCordon` takes. */
export interface CordonOptions extends Choices, Prompts {
  /** The workspace, and where project skills and settings are found. Default: the project that holds `cwd`. */
  project?: string;
  /** Where commands start, and what relative paths start from. Default: `project`, or the current folder. */
  cwd?: string;
  /** Cordon's own folder. Default: `CORDON_HOME`, or the XDG state folder. */
  home?: string;
  /** The variables to use. Default: `process.env`. */
  env?: NodeJS.ProcessEnv;
}

function realFolder(folder: string, role: "project" | "working"): string {
  let real: string;
  try {
    real = realpathSync.native(`${folder}/.`);
  } catch (cause) {
    const fix = "Change to a folder that exists.";
    throw new CordonError("NOT_FOUND", `The ${role} folder ${folder} cannot be opened.`, { fix, cause });
  }
  if (!real.includes("\uFFFD") || existsSync(real)) return real;
  throw new CordonError("BAD_INPUT", `The path of the ${role} folder, ${real}, is not UTF-8.`, {
    fix: "Rename the folder.",
  });
}

function callerFor(options: CordonOptions, channel: Channel): Caller {
  const {
    project: named,
    cwd: start,
    home,
    env: given = process.env,
    ask,
    offer,
    askHost,
    ...choices
  } = options;
  const env = home === undefined ? given : { ...given, CORDON_HOME: home };
  const { userHome } = homeFolders(env);
  const cwd = realFolder(start ?? named ?? ".", start === undefined ? "project" : "working");
  const project = named === undefined ? findProject(cwd, userHome, env) : realFolder(named, "project");
  return new Caller(
    { env, userHome, project, cwd },
    { channel, choices, hasTerminal: isPersonPresent(env), approver: approverFor({ ask, offer, askHost }) },
  );
}

/** The person who has just answered in an agent's own dialog, which stands for a terminal. */
export function personInDialog(caller: Caller): Caller {
  if (caller.parent) throw cannotApprove("An answer in the agent's own dialog");
  const channel = caller.channel === "mcp" ? "mcp-dialog" : "agent-dialog";
  const { identity, choices } = caller;
  return new Caller(caller, { identity, channel, choices, hasTerminal: true, approver: STORED_QUEUE });
}

/** The same caller, with other prompts. An agent in a sandbox would answer them itself, so it keeps its own. */
export function withPrompts(caller: Caller, prompts: Prompts): Caller {
  if (caller.parent) return caller;
  const { identity, channel, choices, hasTerminal } = caller;
  return new Caller(caller, { identity, channel, choices, hasTerminal, approver: approverFor(prompts) });
}

/**
 * Gives the callers for an agent's requests from inside its sandbox. They have the person's project and variables, and
 * none of the person's choices. A question about a host still goes to the person, and all else waits in the store.
 */
export function callerInside(
  person: Caller,
  identity: Required<Pick<Identity, "parent">> & Identity,
  space?: string,
) {
  const { askHost } = person.approver;
  // Unbound, the question would be printed to the command that caused it.
  const approver = { ...STORED_QUEUE, askHost: askHost && AsyncResource.bind(askHost) };
  const env = space ? { ...person.env, CORDON_ENV: space } : person.env;
  return (channel: Channel, cwd: string): Caller =>
    new Caller({ ...person, env, cwd }, { identity, channel, choices: {}, hasTerminal: false, approver });
}

/** Connects to PostgreSQL if the user's settings name it, and gives the project's name there. */
async function joinSharedStore(services: Services, caller: Caller): Promise<Place["projectId"]> {
  const loaded = await currentSettings(services, caller);
  const { store: url, projectId } = loaded.settings;
  if (url === undefined) return undefined;
  // Another store has other budgets, and a log that the user does not read.
  const loosening = loaded.loosenedBy.filter((origin) => origin === "CORDON_STORE");
  await requirePerson(services, caller, loosening, loaded);
  services.sharedUrl = url;
  services.shared = await openSharedStore(services.store, url);
  // A new password or option must not make it another store.
  markEndIn(services.shared, services.cordonHome, url.replace(/^[^/]*\/\/(.*@)?|\?.*/g, ""));
  // Going on under another name would give this machine budgets of its own.
  const ignored = loaded.warnings.find((warning) => warning.includes(": projectId is ignored: "));
  if (!ignored || caller.env.CORDON_PROJECT_ID?.trim()) return projectId;
  return new CordonError("INVALID_SETTINGS", ignored, { fix: "Trust that file, or set CORDON_PROJECT_ID." });
}

export interface Opened {
  services: Services;
  caller: Caller;
  /** Cancels the runs in progress, waits for them, and closes the stores. */
  close(): Promise<void>;
}

/** With `onlyReads`, it also opens where Cordon's own folder cannot be written, as inside an agent's sandbox. */
export async function openServices(
  options: CordonOptions,
  channel: Channel = "library",
  onlyReads = false,
): Promise<Opened> {
  const caller = callerFor(options, channel);
  const { cordonHome } = homeFolders(caller.env);
  const store = await openStore(cordonHome, onlyReads);
  markEndIn(store, cordonHome);
  const closing = new AbortController();
  // Every call in progress listens.
  setMaxListeners(0, closing.signal);
  const services: Services = {
    cordonHome: realpathSync.native(cordonHome),
    store,
    shared: store,
    now: () => new Date(),
    closing: closing.signal,
    runs: new Runner(() => services),
    listeners: [(event) => judgeRecentChanges(services, event)],
    loadedSkills: new Map(),
    pending: new Set(),
  };

  async function close(): Promise<void> {
    if (closing.signal.aborted) return;
    closing.abort();
    track(services, services.runs.workers.close());
    track(services, services.runs.prestarted.close());
    while (services.pending.size > 0) await Promise.all(services.pending);
    await writeEndMarker(services.shared);
    if (services.sharedUrl) await services.shared.destroy();
    await store.destroy();
  }

  try {
    const projectId = mayChooseStore(caller.env) ? await joinSharedStore(services, caller) : undefined;
    // What cannot be put right now stops the next change to its project, and need not stop every command.
    await recoverWorkspaces(services).catch(() => {});
    return { services, caller: caller.at({ projectId }), close };
  } catch (error) {
    await store.destroy();
    throw error;
  }
}
