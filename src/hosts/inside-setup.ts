// Connects the agent programs inside `cordon agent`, through the files in which an administrator would set a hook.
// The user's own settings stay as they are. If they have the same hook, it leads to the same client.
import type { InsideAgent } from "../api/index.js";
import { missingSkillLinks } from "./claude/linked-skills.js";
import { claudeHooks } from "./claude/setup.js";
import { EVENT_NAMES, HOOK_EVENTS } from "./codex/hook-trust.js";
import { readTextOrNull } from "./connect/settings-file.js";
import { fileWith, hookAt, hookCommand } from "./connect/setup.js";
import { launcherPaths } from "./launchers.js";
import { placesFor } from "./places.js";

export function setupInside({ env, start }: InsideAgent) {
  const places = placesFor(env, start);
  const forCodex = EVENT_NAMES.map((event) =>
    hookAt(event, hookCommand(places, "codex"), HOOK_EVENTS[event].matcher),
  );
  const files = [
    fileWith("/etc/claude-code/managed-settings.d/cordon.json", ...claudeHooks(places)),
    fileWith("/etc/codex/hooks.json", ...forCodex),
  ];
  return {
    clients: Object.values(launcherPaths(places)),
    links: missingSkillLinks(places),
    files: Object.fromEntries(files.map(({ path, add }) => [path, add(readTextOrNull(path) ?? "")])),
  };
}
