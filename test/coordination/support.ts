import { onTestFinished, vi } from "vitest";
import { scratchCordon, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

/** Stops the clock until the test ends. The result moves it on by some seconds. */
export function stopClock() {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() });
  onTestFinished(() => void vi.useRealTimers());
  return (seconds) => vi.setSystemTime(Date.now() + Math.round(seconds * 1000));
}

export const writeUserSettings = ({ home }, settings) =>
  writeTree(home, { ".config/cordon/cordon.yaml": JSON.stringify(settings) });

/** With these approvals, only the user's own file can name a store. */
export function interactiveUser() {
  const user = scratchUser({}, { CORDON_APPROVALS: "interactive" });
  writeUserSettings(user, { store: user.env.CORDON_STORE });
  return user;
}

export const JUSTIFICATION = "Need overdue invoices to prepare the quarterly report";

export const request = (resource, more = {}) => ({
  ...{ agent: "data_analyst", resource, justification: JUSTIFICATION },
  ...{ scope: "read:invoices", confirmHighRisk: true, ...more },
});

export const handoff = (more = {}) => ({
  ...{ taskId: "t", from: "orchestrator", to: "data_analyst", message: "Count overdue invoices" },
  ...more,
});

export const GOOD_RESULT = { status: "ok", output: { overdue: 4 }, confidence: 0.9 };

/** The codes that open a list of issues or warnings. */
export const codes = (texts) => texts.map((text) => text.split(":")[0]);

export const logText = async (cordon) => JSON.stringify(await cordon.audit({ limit: 1000 }));

/** A user whose task `t` has a budget. */
export async function withBudget(budget, { files = {}, ...limits } = {}) {
  const user = await scratchCordon(files);
  await user.cordon.guard.budgetInit({ taskId: "t", budget, ...limits });
  return user;
}

export const spend = (tokens, more = {}) => ({ taskId: "t", tokens, reason: "Work", ...more });
