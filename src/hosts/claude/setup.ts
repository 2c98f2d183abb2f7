import { join } from "node:path";
import { agentFolders } from "../../api/index.js";
import { fileWith, hookAt, hookCommand, itemAt, serverAt } from "../connect/entries.js";
import type { HostSetup, SetupProblem } from "../connect/setup.js";
import { bashPayload } from "../hook/pre-tool-use.js";
import { unnameableLauncher } from "../launchers.js";
import type { Places } from "../places.js";
import { ownRules } from "./policy.js";
import { decidingSource, isOn, readSettings } from "./settings.js";

const TOOLS = "^(Bash|Monitor|Edit|MultiEdit|Write|NotebookEdit|Skill|Agent|Task|mcp__cordon__.*)$";

/** The settings that make Claude Code pass over a user's hooks or rules. */
const SWITCHES = {
  disableAllHooks: "Cordon's hook never runs",
  allowManagedHooksOnly: "Cordon's hook never runs",
  allowManagedPermissionRulesOnly: "Cordon's permission rules do not count",
};

function problems(places: Places): SetupProblem[] {
  const settings = readSettings(places);
  const switched = Object.entries(SWITCHES)
    .filter(([name]) => isOn(settings, name))
    .map(([name, effect]) => ({
      problem: `${name} is on, so ${effect}`,
      fix: `Remove ${name} from ${decidingSource(settings, name)?.name}.`,
    }));
  return [...switched, ...unnameableLauncher(places)];
}

export const claudeSetup: HostSetup = {
  title: "Claude Code",
  variables: ["CLAUDE_CONFIG_DIR"],
  nextStep: "Restart Claude Code.",
  files(places, all) {
    const { claude, claudeState } = agentFolders(places);
    const command = hookCommand(places, "claude", all);
    return [
      fileWith(claudeState, serverAt(["mcpServers", "cordon"], places)),
      fileWith(
        join(claude, "settings.json"),
        hookAt("PreToolUse", command, TOOLS),
        hookAt("PostToolUseFailure", command, "Bash"),
        hookAt("UserPromptExpansion", command),
        ...Object.entries(ownRules(places)).map(([list, rule]) => itemAt(list.split("."), rule)),
      ),
    ];
  },
  hookPayload: bashPayload,
  skillLinks: (places) => ({ user: join(agentFolders(places).claude, "skills"), project: ".claude/skills" }),
  problems,
};
