import { setMaxListeners } from "node:events";
import { existsSync, realpathSync } from "node:fs";
import { appendAudit, markEndIn, writeEndMarker } from "../audit/index.js";
import {
  homeFolders,
  isPersonPresent,
  type LoadedSettings,
  loadSettings,
  mayChooseStore,
  type SettingFlags,
} from "../config/index.js";
import { CordonError } from "../errors.js";
import type { PermissionItem } from "../policy/index.js";
import type { Host, Interpreter } from "../sandbox/index.js";
import { type Bases, findProject, type Skill } from "../skill/index.js";
import { openSharedStore, openStore, type Store } from "../store/index.js";
import { recover } from "../workspace/index.js";
import type { ApprovalRequest } from "./consent/approval-request.js";
import type { Channel } from "./consent/decider.js";
import { WorkerPool } from "./worker-pool.js";

/** The settings that a caller may choose, for every call or for one. They rank as flags. */
export type Choices = Pick<SettingFlags, "yes" | "level" | "limits">;

export interface CordonOptions extends Choices {
  /** The workspace, and where project skills and settings are found. Default: the project that holds `cwd`. */
  project?: string;
  /** Where commands start, and what relative paths start from. Default: `project`, or the current folder. */
  cwd?: string;
  /** Cordon's own folder. Default: `CORDON_HOME`, or the XDG state folder. */
  home?: string;
  /** Default: `process.env`. */
  env?: NodeJS.ProcessEnv;
  /** Puts a request to a person. Without it, a call that needs approval is refused and leaves the request. */
  ask?: (request: ApprovalRequest) => Promise<boolean>;
  /** After a yes from `ask`, puts each of the request's `offers` to the person. Without it, none is taken. */
  offer?: (item: PermissionItem) => Promise<boolean>;
}

interface Sharing {
  /** It may hold a password. */
  url: string;
  /** The name by which machines know this project, or why the name that it gives itself does not count. */
  projectId?: string | CordonError;
}

/** What every operation shares for as long as Cordon is open. */
export interface Context {
  env: NodeJS.ProcessEnv;
  project: string;
  /** Where commands start, and what relative paths start from. */
  cwd: string;
  userHome: string;
  cordonHome: string;
  /** This machine's own: approvals, trust and installs. `appendAudit` takes it too, and finds the shared log. */
  store: Store;
  /** Budgets, blackboard, grants, swarm runs and the audit log. It is `store` unless the user chose PostgreSQL. */
  shared: Store;
  /** Set when `shared` is PostgreSQL. */
  sharing?: Sharing;
  choices: Choices;
  ask?: CordonOptions["ask"];
  offer?: CordonOptions["offer"];
  channel: Channel;
  /** Whether a person is at this process's terminal. */
  terminal: boolean;
  now(): Date;
  /** Skills registered with `load`, by name. They win over installed ones. */
  loaded: Map<string, Skill>;
  python?: Promise<Interpreter | undefined>;
  workers: WorkerPool;
  /** Set for the run of one example of a proposed skill. Its workspace, if it has one, stands in for the project. */
  trial?: { workspace?: string };
  /** Set where only the start and end of a long output are ever shown. */
  cutsOutput?: true;
  /** Called once a run has failed or been undone, and never for one that succeeds. Gives warnings, and never throws. */
  afterSetback?: (skill?: string | null) => Promise<string[]>;
  /** Aborted when Cordon closes. */
  closing: AbortController;
  /** Calls and clean-ups that `close` waits for. */
  pending: Set<Promise<unknown>>;
}

function realFolder(folder: string, role: "project" | "working"): string {
  let real: string;
  try {
    real = realpathSync.native(`${folder}/.`);
  } catch (cause) {
    throw new CordonError("NOT_FOUND", `The ${role} folder ${folder} cannot be opened.`, {
      fix: "Change to a folder that exists.",
      cause,
    });
  }
  if (!real.includes("\uFFFD") || existsSync(real)) return real;
  throw new CordonError("BAD_INPUT", `The path of the ${role} folder, ${real}, is not UTF-8.`, {
    fix: "Rename the folder.",
  });
}

export async function openContext(
  options: CordonOptions,
  channel: Channel = "library",
  onlyReads = false,
): Promise<Context> {
  const { project, cwd = project ?? ".", home, env: given = process.env, ask, offer, ...choices } = options;
  const env = home === undefined ? given : { ...given, CORDON_HOME: home };
  const { userHome, cordonHome } = homeFolders(env);
  const start = realFolder(cwd, options.cwd === undefined ? "project" : "working");
  const workspace =
    project === undefined ? findProject(start, userHome, env) : realFolder(project, "project");
  const store = await openStore(cordonHome, onlyReads);
  markEndIn(store, cordonHome);
  const closing = new AbortController();
  // Every call in progress listens.
  setMaxListeners(0, closing.signal);
  const context: Context = {
    env,
    project: workspace,
    cwd: start,
    userHome,
    cordonHome: realpathSync.native(cordonHome),
    store,
    shared: store,
    choices,
    ask,
    offer,
    channel,
    terminal: isPersonPresent(env),
    now: () => new Date(),
    loaded: new Map(),
    workers: new WorkerPool(),
    closing,
    pending: new Set(),
  };
  try {
    if (mayChooseStore(env)) await joinSharedStore(context);
    // What cannot be put right now stops the next change to its project, and need not stop every command.
    await recoverWorkspaces(context).catch(() => {});
    return context;
  } catch (error) {
    await store.destroy();
    throw error;
  }
}

/** Finishes or takes back each apply or undo that a killed process left half done, and says what it did. */
export async function recoverWorkspaces(context: Context): Promise<string[]> {
  const notes: string[] = [];
  for (const { run, to, finished } of await recover(context.cordonHome)) {
    const action = to === "after" ? "apply" : "undo";
    const details = { action, outcome: finished ? "finished" : "taken back" };
    await appendAudit(context.store, { event: "changes_recovered", runId: run, details }, context.now());
    notes.push(`An interrupted \`cordon ${action} ${run}\` was ${details.outcome}.`);
  }
  return notes;
}

async function joinSharedStore(context: Context): Promise<void> {
  const loaded = await currentSettings(context);
  const { store: url, projectId } = loaded.settings;
  if (url === undefined) return;
  // Another store has other budgets, and a log that the user does not read.
  await requirePerson(
    context,
    loaded,
    loaded.loosenedBy.filter((origin) => origin === "CORDON_STORE"),
  );
  // Going on under another name would give this machine budgets of its own.
  const ignored = loaded.warnings.find((warning) => warning.includes(": projectId is ignored: "));
  const untrusted =
    ignored && !context.env.CORDON_PROJECT_ID?.trim()
      ? new CordonError("INVALID_SETTINGS", ignored, { fix: "Trust that file, or set CORDON_PROJECT_ID." })
      : undefined;
  context.sharing = { url, projectId: untrusted ?? projectId };
  context.shared = await openSharedStore(context.store, url);
  // A new password or option must not make it another store.
  markEndIn(context.shared, context.cordonHome, url.replace(/^[^/]*\/\/(.*@)?|\?.*/g, ""));
}

/** Makes `close` wait for some work. Its failure is for whoever awaits it to handle. */
export function track<T>(context: Context, work: Promise<T>): Promise<T> {
  const settled = work.catch(() => {}).finally(() => context.pending.delete(settled));
  context.pending.add(settled);
  return work;
}

export async function closeContext(context: Context): Promise<void> {
  if (context.closing.signal.aborted) return;
  context.closing.abort();
  track(context, context.workers.close());
  while (context.pending.size > 0) await Promise.all(context.pending);
  await writeEndMarker(context.shared);
  if (context.sharing) await context.shared.destroy();
  await context.store.destroy();
}

/** Read afresh for each call, so that a long-lived host follows a tightened setting at once. */
export function currentSettings(context: Context, choices: Choices = {}): Promise<LoadedSettings> {
  const { env, project, choices: standing } = context;
  const flags = {
    yes: choices.yes ?? standing.yes,
    level: choices.level ?? standing.level,
    limits: { ...standing.limits, ...choices.limits },
  };
  return loadSettings({ flags, env, project, isTrusted: (path, hash) => isTrustedFile(context, path, hash) });
}

export async function isTrustedFile({ store }: Context, path: string, sha256: string): Promise<boolean> {
  const row = await store
    .selectFrom("trusted_files")
    .select("sha256")
    .where("path", "=", path)
    .executeTakeFirst();
  return row?.sha256 === sha256;
}

export function hostOf(context: Context, { settings }: LoadedSettings): Host {
  const { env, userHome, cordonHome } = context;
  const project = context.trial?.workspace ?? context.project;
  const { bubblewrap, workspaceMode, copyLimitMb } = settings;
  const cwd = context.trial ? project : context.cwd;
  return { env, project, cwd, userHome, cordonHome, bubblewrap, workspaceMode, copyLimitMb };
}

export const basesOf = ({ project, cwd, userHome, env }: Context): Bases => ({
  project,
  cwd,
  home: userHome,
  env,
});

/** Under `approvals: interactive`, whatever loosens Cordon needs a person at a terminal. */
export async function requirePerson(
  context: Context,
  loaded: LoadedSettings,
  loosening: string[],
): Promise<void> {
  if (loaded.settings.approvals !== "interactive" || context.terminal || loosening.length === 0) return;
  await appendAudit(context.store, { event: "loosening_refused", details: { loosening } }, context.now());
  throw new CordonError(
    "TERMINAL_REQUIRED",
    `With approvals: interactive, ${loosening.join(" and ")} needs a terminal.`,
    {
      fix: "Have a person run this command at a terminal.",
    },
  );
}
