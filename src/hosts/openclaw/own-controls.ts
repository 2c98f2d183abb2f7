// OpenClaw's own ways to answer a dialog or to turn Cordon off, which are not an agent's to use.

import { isShell } from "../hook/programs.js";
import { commandsIn } from "../hook/rule-subjects.js";

const PROGRAM = /^openclaw(\.mjs|@.*)?$/;
/** Plain words are included, since the `openclaw` tool takes its request as a sentence. */
const CORDONS_SETTINGS = /cordon[- ]hook|install ?policy|plugins\.(enabled|allow|deny|entries$)/i;

/** Each is matched against the words after `openclaw`. */
const FOR_PERSON: [RegExp, string][] = [
  [/\bapprovals\b.* resolve\b|approval\.resolve/, "answering an approval in OpenClaw"],
  [
    /\bapprovals\b.* (set|allowlist add)\b|approvals\.set|\bexec-policy\b.* (set|preset)\b/,
    "changing OpenClaw's exec approvals",
  ],
  [/\bplugins\b.* (disable|uninstall)\b.*\bcordon-hook/, "turning Cordon's hook off"],
  [
    /\bconfig\b.* (set|unset)\b.* (plugins(\.(enabled|allow|deny|entries))?( |$)|security( |$)|\S*(cordon-hook|installPolicy))/,
    "changing the settings that hold Cordon's hook",
  ],
  [
    /\bconfig\b.* (patch|--batch-\w+)\b|\bconfig\.(set|patch|apply)\b/,
    "replacing OpenClaw's settings, which hold Cordon's hook,",
  ],
];

/** What in a command line is for a person alone to do with `openclaw`, if anything is. */
export function personalCommand(line: string): string | undefined {
  const shells = commandsIn([line]).flatMap(([program = "", ...words]) =>
    isShell(program) || program === "eval" ? words : [],
  );
  const calls = commandsIn([line, ...shells])
    .filter(([program = ""]) => PROGRAM.test(program))
    .map((words) => words.slice(1).join(" "));
  return FOR_PERSON.find(([pattern]) => calls.some((call) => pattern.test(call)))?.[1];
}

/** The same for the tools `plugins` and `openclaw`. */
export function personalRequest({ action, pluginId, message }: Record<string, unknown>): string | undefined {
  const turnsOff = /^(disable|uninstall)$/.test(String(action)) && CORDONS_SETTINGS.test(String(pluginId));
  return turnsOff || CORDONS_SETTINGS.test(String(message))
    ? "changing Cordon's hook or install policy"
    : undefined;
}
