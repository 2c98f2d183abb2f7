// Logs each decision with who made it.
import { userInfo } from "node:os";
import { type AuditEvent, appendAudit } from "../../audit/index.js";
import type { Context } from "../context.js";
import type { Channel, Decider } from "./decider.js";

export type Deciding = Pick<Context, "store" | "now" | "channel" | "terminal">;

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

export const deciderOf = ({ channel, terminal }: Deciding): Decider => ({
  account: account(),
  channel,
  personPresent: terminal && !UNATTENDED.includes(channel),
});

/** Logs something that was approved, refused, granted or withdrawn, with who did it. */
export function logDecision(context: Deciding, entry: AuditEvent): Promise<void> {
  const details = { decidedBy: deciderOf(context), ...entry.details };
  return appendAudit(context.store, { ...entry, details }, context.now());
}
