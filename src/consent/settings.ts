// A caller's settings, which depend on the project files that the user trusts.

import { appendAudit } from "../audit/index.js";
import { type LoadedSettings, loadSettings } from "../config/index.js";
import { CordonError } from "../errors.js";
import type { Bases } from "../skill/index.js";
import { type Stores, withTransaction } from "../store/index.js";
import { cannotApprove } from "./agent-requests.js";
import type { Caller, Choices } from "./caller.js";
import { logDecision } from "./decisions.js";

/** Read afresh for each call, so that a long-lived host follows a tightened setting at once. */
export function currentSettings(
  stores: Stores,
  caller: Caller,
  choices: Choices = {},
): Promise<LoadedSettings> {
  const { env, project, choices: standing } = caller;
  const flags = {
    yes: choices.yes ?? standing.yes,
    level: choices.level ?? standing.level,
    limits: { ...standing.limits, ...choices.limits },
  };
  const isTrusted = (path: string, hash: string) => isTrustedFile(stores, path, hash);
  return loadSettings({ flags, env, project, isTrusted, isIgnored: caller.parent?.isNewInProject });
}

/** Under `approvals: interactive`, whatever loosens Cordon needs a person at a terminal. An agent in a sandbox never has one. */
export async function requirePerson(
  stores: Stores,
  caller: Caller,
  loosening: string[],
  loaded?: LoadedSettings,
): Promise<void> {
  const { settings } = loaded ?? (await currentSettings(stores, caller));
  const isOpenToAll = settings.approvals !== "interactive" && caller.parent === undefined;
  if (isOpenToAll || caller.hasTerminal || loosening.length === 0) return;
  await appendAudit(
    stores.store,
    { event: "loosening_refused", actor: caller.actor, details: { loosening } },
    stores.now(),
  );
  if (caller.parent) throw cannotApprove(loosening.join(" and "));
  const message = `With approvals: interactive, ${loosening.join(" and ")} needs a terminal.`;
  throw new CordonError("TERMINAL_REQUIRED", message, {
    fix: "Have a person run this command at a terminal.",
  });
}

export async function isTrustedFile({ store }: Stores, path: string, sha256: string): Promise<boolean> {
  const row = await store
    .selectFrom("trusted_files")
    .select("sha256")
    .where("path", "=", path)
    .executeTakeFirst();
  return row?.sha256 === sha256;
}

export function trustFile(outer: Stores, caller: Caller, path: string, sha256: string): Promise<void> {
  return withTransaction(outer, async (stores) => {
    await stores.store
      .insertInto("trusted_files")
      .values({ path, sha256 })
      .onConflict((conflict) => conflict.column("path").doUpdateSet({ sha256 }))
      .execute();
    await logDecision(stores, caller, { event: "file_trusted", details: { path, sha256 } });
  });
}

export const basesOf = ({ project, cwd, userHome, env, parent }: Caller): Bases => ({
  project,
  cwd,
  home: userHome,
  agentView: parent,
  env,
});
