// Logs each decision with who made it.
import { userInfo } from "node:os";
import { type AuditEvent, appendAudit } from "../audit/index.js";
import type { Stores } from "../store/index.js";
import type { Caller, Channel } from "./caller.js";

/**
 * The entry for a decision has `details.decidedBy`. An answer also has `by`, such as `prompt` or `--yes`, and
 * `overrules` if it replaced a rejection.
 */
export interface Decider {
  /** The operating system's account that Cordon ran as. */
  account: string;
  /**
   * `cli`, `console`, `library`, `mcp` or `hook`; `mcp-dialog` or `agent-dialog` for an agent's dialog;
   * `policy` for Cordon's own rules.
   */
  channel: Channel;
  /** Cordon saw a person's terminal, or an agent program put the question to a person. */
  personPresent: boolean;
}

/** Through these, calls come from an agent or from Cordon itself, even if the process has a terminal. */
const UNATTENDED: Channel[] = ["mcp", "hook", "policy"];

/** In a container, a user may have a number and no name. */
function account(): string {
  try {
    return userInfo().username;
  } catch {
    return `uid ${process.geteuid?.()}`;
  }
}

/** As much of a caller as the log says about who decided. */
export type Source = Pick<Caller, "channel" | "hasTerminal"> & Partial<Pick<Caller, "actor">>;

export const deciderOf = ({ channel, hasTerminal }: Source): Decider => ({
  account: account(),
  channel,
  personPresent: hasTerminal && !UNATTENDED.includes(channel),
});

/** Logs something that was approved, refused, granted or withdrawn, with who did it. */
export function logDecision(stores: Stores, caller: Source, entry: AuditEvent): Promise<void> {
  const details = { decidedBy: deciderOf(caller), ...entry.details };
  return appendAudit(stores.store, { actor: caller.actor, ...entry, details }, stores.now());
}
