import { existsSync } from "node:fs";
import { appendAudit } from "../audit/index.js";
import type { Settings } from "../config/index.js";
import { type Caller, currentSettings, requirePerson } from "../consent/index.js";
import type { PlanOptions } from "../dependencies/index.js";
import { CordonError, type ErrorReport } from "../errors.js";
import type { Services } from "../run/index.js";
import {
  type Lock,
  type LockedSkill,
  type LockScope,
  lockedSkill,
  lockScope,
  readLock,
} from "../skill/index.js";
import type { InstallResult } from "./commit.js";
import { Fetcher } from "./fetcher.js";
import { packageOptions } from "./packages.js";
import { finishInterrupted } from "./transaction.js";

export interface ScopeOptions {
  /** The user's own skills and lock, not the project's. */
  global?: boolean;
}

export interface InstallOptions extends ScopeOptions {
  /** Approves what the prompt would have shown. It accepts no unlisted package and no build. */
  yes?: boolean;
  /** Sets an edited or foreign folder aside, where the command would otherwise stop. */
  force?: boolean;
  /** Accepts packages that are not on Cordon's list, except look-alikes of popular ones. */
  allowUnknownPackages?: boolean;
  /** Accepts these packages by name, look-alikes included. */
  allowPackages?: string[];
  /** Lets these packages run their build or install scripts, in the sandbox. */
  allowBuild?: string[];
  /** Resolves and installs no packages, so the skill uses this machine's own libraries. */
  skipPackages?: boolean;
}

/** The commands that change skills, with the event that each logs. */
export const INSTALL_EVENTS = {
  add: "skill_added",
  import: "skill_imported",
  install: "skill_restored",
  update: "skill_updated",
  "update --rollback": "skill_rolled_back",
} as const;

/** What one command that changes skills works with. */
export interface InstallSession {
  services: Services;
  caller: Caller;
  command: keyof typeof INSTALL_EVENTS;
  options: InstallOptions;
  settings: Settings;
  scope: LockScope;
  /** As it was when the command began. */
  lock: Lock;
  fetcher: Fetcher;
  packages: PlanOptions;
  /** Skills that a command on a whole set had to pass over. */
  skipped: { name: string; error: ErrorReport }[];
  warnings: string[];
}

export const lockScopeOf = (caller: Caller, { global }: ScopeOptions): LockScope =>
  lockScope(global ? caller.userHome : caller.project, caller.userHome);

export function requireLockFile({ lockFile, global }: LockScope): void {
  if (existsSync(lockFile)) return;
  throw new CordonError("NOT_FOUND", `There is no ${lockFile}.`, {
    fix: `Start one with \`cordon add SOURCE\` or \`cordon import\`${global ? "" : ", or add --global for your user's"}.`,
  });
}

export function requireLocked(
  { scope, lock }: Pick<InstallSession, "scope" | "lock">,
  name: string,
): LockedSkill {
  const entry = lockedSkill(lock, name);
  if (entry) return entry;
  throw new CordonError("NOT_FOUND", `${scope.lockFile} has no skill named ${name}.`, {
    fix: `Run \`cordon verify\` to list the locked skills${scope.global ? "" : ", or add --global for your user's"}.`,
  });
}

async function logRefusal(
  { services, caller }: Pick<InstallSession, "services" | "caller">,
  { refused, code, message }: CordonError,
  skill?: string,
) {
  const entry = { event: "install_refused" as const, skill, actor: caller.actor, details: { code, message } };
  if (refused) await appendAudit(services.store, entry, services.now());
}

export async function withSession(
  given: Pick<InstallSession, "services" | "caller" | "command" | "options">,
  work: (session: InstallSession) => Promise<InstallResult>,
): Promise<InstallResult> {
  const { services, caller, options } = given;
  const loaded = await currentSettings(services, caller, { yes: options.yes });
  const flags = {
    "--allow-unknown-packages": options.allowUnknownPackages,
    "--allow-package": options.allowPackages?.length,
    "--allow-build": options.allowBuild?.length,
  };
  const loosening = Object.entries(flags).flatMap(([flag, value]) => (value ? flag : []));
  await requirePerson(services, caller, [...loaded.loosenedBy, ...loosening], loaded);

  const scope = lockScopeOf(caller, options);
  await finishInterrupted(scope);
  const { settings, warnings } = loaded;
  const lock = readLock(scope.lockFile);
  const fetcher = new Fetcher({ root: scope.root, env: caller.env, clawhubUrl: settings.clawhubUrl });
  const packages = packageOptions(services, caller, options, loaded);
  try {
    return await work({ ...given, settings, scope, lock, fetcher, packages, skipped: [], warnings });
  } catch (error) {
    if (error instanceof CordonError) await logRefusal(given, error);
    throw error;
  } finally {
    fetcher.close();
  }
}

/** Does one skill's part of a command on a whole set. If that fails, the others go on without it. */
export async function orSkip<T>(
  session: InstallSession,
  name: string,
  work: () => Promise<T[]>,
): Promise<T[]> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof CordonError)) throw error;
    await logRefusal(session, error, name);
    session.skipped.push({ name, error: error.toJSON() });
    return [];
  }
}
