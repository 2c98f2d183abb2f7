// What a receipt says about the processes that a command left running, and that were ended with its run.
import { basename } from "node:path";
import { allowable, type Denial, type Ended } from "./denials/observed.js";

/** These only clean up after the program that started them, and may take a moment to notice its end. */
const HELPERS = /multiprocessing\.(resource_tracker|forkserver)|crashpad/;
const NEVER_STAYS_UP =
  "Nothing stays up after a dry run, a call under a grant, or a call to a skill's MCP server.";
const MAX_NAME_CHARACTERS = 60;

export function reportSurvivors(run: Ended): { denials: Denial[]; warnings: string[] } {
  const names = (run.outcome.survivors ?? [])
    .filter((words) => !HELPERS.test(words.join(" ")))
    .map(([program = ""]) => basename(program).slice(0, MAX_NAME_CHARACTERS));
  if (names.length === 0 || run.outcome.stoppedBy) return { denials: [], warnings: [] };
  const target = [...new Set(names)].join(", ");
  const { serve } = run.permissions;
  return {
    denials: [
      serve ? { kind: "serve", target, fix: NEVER_STAYS_UP } : allowable(run, "serve", target, "serve=true"),
    ],
    warnings: [
      `What the command left running in the background was ended with it: ${JSON.stringify(target)}.`,
    ],
  };
}
