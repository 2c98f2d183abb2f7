// What came of a model's calls to skills. A model may claim a success that it did not have, so the verdict goes by this.

import { CordonError, type ErrorReport } from "../../errors.js";
import { noteOf } from "../outcome.js";

/** Plain data, which is kept with the conversation. */
export interface Actions {
  /** The tools that have worked at least once. */
  succeeded: string[];
  /** The latest failure of each tool with each code, oldest first. */
  failed: (Omit<ErrorReport, "details"> & { tool: string })[];
  /** The latest tool that it called in a way that could not be read, or that does not exist. */
  malformed?: string;
}

const toError = ({ code, message, fix }: ErrorReport) => new CordonError(code, message, { fix });

const isRefusal = (error: ErrorReport): boolean =>
  toError(error).refused || error.code === "PERMISSION_DENIED" || error.code === "NETWORK_DENIED";

export function noteAction(actions: Actions, tool: string, error?: ErrorReport): void {
  if (error === undefined) {
    actions.succeeded = [...new Set([...actions.succeeded, tool])];
    return;
  }
  const others = actions.failed.filter((one) => one.tool !== tool || one.code !== error.code);
  actions.failed = [...others, { tool, code: error.code, message: noteOf(error.message), fix: error.fix }];
}

/**
 * The reasons to doubt the model's answer. It throws the refusal if the model was refused and did nothing
 * else.
 * @issue ACTION_REFUSED A model's call was refused. If none of its calls worked, the agent fails.
 * @issue TOOL_FAILED A tool that a model called never worked.
 */
export function judgeActions({ succeeded, failed, malformed }: Actions): string[] {
  const refusals = failed.filter(isRefusal);
  if (refusals[0] && succeeded.length === 0) throw toError(refusals[0]);
  const neverWorked = failed.filter((one) => !isRefusal(one) && !succeeded.includes(one.tool));
  return [
    ...refusals.map(({ message, fix }) => `ACTION_REFUSED: ${message} Fix: ${fix}`),
    ...neverWorked.map(({ tool, message }) => `TOOL_FAILED: ${tool}: ${message}`),
    ...(malformed && succeeded.length === 0 ? [`TOOL_FAILED: ${malformed}: The call was malformed.`] : []),
  ];
}
