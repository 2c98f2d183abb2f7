import { join } from "node:path";
import { agentFolders } from "../../api/index.js";
import { sourcesWith } from "../connect/config-text.js";
import {
  type Edit,
  fileWith,
  type HostSetup,
  hookAt,
  hookCommand,
  itemAt,
  type SetupProblem,
  serverAt,
} from "../connect/setup.js";
import { shellPayload } from "../hook/payload.js";
import { unnameableLauncher } from "../launchers.js";
import type { Places } from "../places.js";
import { ownPermissions } from "./policy.js";
import { isOn, readClaudeSettings } from "./settings.js";

const TOOLS = "^(Bash|Monitor|Edit|MultiEdit|Write|NotebookEdit|Skill|Agent|Task|mcp__cordon__.*)$";

/** The settings that make Claude Code pass over a user's hooks or rules. */
const SWITCHES = {
  disableAllHooks: "Cordon's hook never runs",
  allowManagedHooksOnly: "Cordon's hook never runs",
  allowManagedPermissionRulesOnly: "Cordon's permission rules do not count",
};

function problems(places: Places): SetupProblem[] {
  const settings = readClaudeSettings(places);
  const switched = Object.entries(SWITCHES)
    .filter(([name]) => isOn(settings, name))
    .map(([name, effect]) => ({
      problem: `${name} is on, so ${effect}`,
      fix: `Remove ${name} from ${sourcesWith(settings.sources, name).at(-1)?.name}.`,
    }));
  return [...switched, ...unnameableLauncher(places)];
}

/** The hooks, and the rules for the commands that they reroute. */
export function claudeHooks(places: Places): Edit[] {
  const command = hookCommand(places, "claude");
  return [
    hookAt("PreToolUse", command, TOOLS),
    hookAt("PostToolUseFailure", command, "Bash"),
    hookAt("UserPromptExpansion", command),
    ...Object.entries(ownPermissions(places)).map(([list, rule]) => itemAt(list.split("."), rule)),
  ];
}

export const claudeSetup: HostSetup = {
  title: "Claude Code",
  variables: ["CLAUDE_CONFIG_DIR"],
  nextStep: "Restart Claude Code.",
  files(places) {
    const { claude, claudeState } = agentFolders(places);
    return [
      fileWith(claudeState, serverAt(["mcpServers", "cordon"], places)),
      fileWith(join(claude, "settings.json"), ...claudeHooks(places)),
    ];
  },
  hookPayload: shellPayload("PreToolUse", "Bash"),
  skillLinks: (places) => ({ user: join(agentFolders(places).claude, "skills"), project: ".claude/skills" }),
  problems,
};
