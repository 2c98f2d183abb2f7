import type { Caller } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { syncSkillLinks } from "../links/index.js";
import type { Services } from "../run/index.js";
import { installedRoot, type Lock, readLock } from "../skill/index.js";
import { forgetConsent, forgetInstall } from "./installs.js";
import { stopLiveRuns } from "./live-runs.js";
import { lockScopeOf, requireLocked, type ScopeOptions } from "./session.js";
import { changeSkills, finishInterrupted } from "./transaction.js";

export interface RemoveOptions extends ScopeOptions {
  /** Removes a skill even though another links to it. */
  force?: boolean;
}

/** Adds the skills that came only as a link of those that go. */
function withOrphans({ skills }: Lock, names: string[]): string[] {
  const needed = new Set(
    Object.keys(skills).filter((name) => !skills[name]?.indirect && !names.includes(name)),
  );
  for (const name of needed) for (const sibling of skills[name]?.siblings ?? []) needed.add(sibling);
  return Object.keys(skills).filter((name) => names.includes(name) || !needed.has(name));
}

function requireUnlinked({ skills }: Lock, leaving: string[]): void {
  for (const [name, { siblings }] of Object.entries(skills)) {
    const target = leaving.includes(name)
      ? undefined
      : siblings?.find((sibling) => leaving.includes(sibling));
    if (target === undefined) continue;
    throw new CordonError("CONFLICT", `${name} links to ${target}.`, {
      fix: `Remove ${name} too, or add --force.`,
    });
  }
}

/** In the result, `setAside` is where a folder now is that held edits, or was the only copy. */
export async function remove(
  services: Services,
  caller: Caller,
  names: string[],
  options: RemoveOptions = {},
) {
  const scope = lockScopeOf(caller, options);
  await finishInterrupted(scope);
  // Before anything is created in a project that has no such skill.
  for (const name of names) requireLocked({ scope, lock: readLock(scope.lockFile) }, name);

  const stopped = await stopLiveRuns(services, scope);
  let leaving: string[] = [];
  const aside = await changeSkills(scope, (lock) => {
    leaving = withOrphans(lock, names);
    if (!options.force) requireUnlinked(lock, leaving);
    return leaving.map((name) => ({ name }));
  });
  for (const name of leaving) {
    const root = installedRoot(scope, name);
    await forgetConsent(services, root);
    await forgetInstall(services, caller, name, root);
  }
  const warnings = [...stopped, ...(await syncSkillLinks(services, caller, [scope.root]))];
  return { warnings, removed: leaving.map((name) => ({ name, setAside: aside.get(name) })) };
}
