import { dirname } from "node:path";
import { CordonError, messageOf, systemCodeOf } from "../errors.js";

export function unusable(file: string, reason: string, fix: string, cause?: unknown): CordonError {
  return new CordonError("STORE_UNUSABLE", `The store ${file} cannot be used: ${reason}.`, { fix, cause });
}

export function moveAsideFix(file: string): string {
  return `Restore ${dirname(file)} from a backup, or move that folder aside to start with no approvals or history.`;
}

export function accessFix(file: string): string {
  return `Make ${dirname(file)} a folder that you own and can write to, or set CORDON_HOME to another.`;
}

/** A sandbox refuses a write with the first code on Linux, and with the second on macOS. */
export const isUnwritable = (error: unknown): boolean =>
  ["EROFS", "EPERM"].includes(systemCodeOf(error) ?? "");

/** The variables that an agent program sets for its commands. */
const AGENT_MARKS = { CODEX_CI: "Codex", CODEX_SANDBOX: "Codex", CLAUDECODE: "Claude Code" };

/** Another `CORDON_HOME` would be no fix here, since it would have none of the user's approvals or runs. */
export function inAgentSandbox(file: string, error: unknown): CordonError | undefined {
  const [, agent] = Object.entries(AGENT_MARKS).find(([name]) => process.env[name]) ?? [];
  if (agent === undefined || !isUnwritable(error)) return undefined;
  return new CordonError(
    "STORE_UNUSABLE",
    `Nothing was done: this command must write to ${dirname(file)}, and ${agent}'s own sandbox does not let it.`,
    {
      fix: "Ask the user to run it in their own terminal, or to let it run outside that sandbox. To run a skill, use `cordon exec SKILL -- COMMAND` on its own, in literal words.",
      cause: error,
    },
  );
}

/** SQLite's binding would silently cut such text short, so that two different keys could match. */
export function refuseNul(parameters: readonly unknown[]): void {
  if (!parameters.some((value) => typeof value === "string" && value.includes("\0"))) return;
  throw new CordonError("BAD_INPUT", "Text with a NUL character cannot be stored or looked up.", {
    fix: "Remove the NUL character.",
  });
}

// The binding leaves SQLite's result code off some errors, so these go by SQLite's fixed messages.
function sqliteMessage(error: unknown): string {
  return systemCodeOf(error) === "ERR_SQLITE_ERROR" ? messageOf(error) : "";
}

export function isLocked(error: unknown): boolean {
  return sqliteMessage(error).includes("database is locked");
}

/** Explains a failure of the file itself. A fault in a query, such as a broken constraint, gives undefined. */
export function explainFailure(error: unknown, file: string): CordonError | undefined {
  const message = sqliteMessage(error);
  const because = (fix: string) => unusable(file, message, fix, error);
  if (isLocked(error)) return because("Close the program that holds it locked, then try again.");
  if (/not a database|malformed/.test(message)) return because(moveAsideFix(file));
  if (/disk is full|disk I\/O error/.test(message)) return because("Free space on that disk, or check it.");
  if (/readonly database|unable to open/.test(message)) return because(accessFix(file));
  return undefined;
}
