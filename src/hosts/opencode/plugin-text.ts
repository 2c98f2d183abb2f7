// OpenCode has no command hooks, so a small plugin passes its tool calls to `cordon hook opencode`.
import { join } from "node:path";
import { agentFolders } from "../../api/index.js";
import { hookCommand } from "../connect/setup.js";
import { linePrefix } from "../launchers.js";
import type { Places } from "../places.js";

const HOOK_TIMEOUT_MS = 60_000;

export const pluginFile = (places: Places): string =>
  join(agentFolders(places).opencode, "plugins/cordon.js");

export function pluginText(places: Places): string {
  return `// Written by \`cordon connect opencode\`. Cordon judges each shell command and edit before it happens.
import { execFile } from "node:child_process";

const HOOK = ${JSON.stringify(hookCommand(places, "opencode"))};
const RULES = ${JSON.stringify({ [`${linePrefix(places, "run")} *`]: "allow", [`${linePrefix(places, "ask")} *`]: "ask" })};
const COMMAND_TOOLS = ["bash", "cordon_run_command", "cordon_execute_code"];
const TOOLS = [...COMMAND_TOOLS, "edit", "write", "apply_patch", "skill"];

function lastShellRule({ permission }) {
  const rules = Object.entries(permission ?? {}).findLast(([key]) => key === "bash" || key === "*")?.[1];
  return typeof rules === "string" ? ["*", rules] : Object.entries(rules ?? {}).at(-1);
}

// The last rule that matches wins, so Cordon's go after the user's, under another pattern for "bash".
// A shell that the user has turned off stays off.
function addRules(settings) {
  const [pattern, action] = lastShellRule(settings) ?? [];
  if (pattern !== "*" || action !== "deny") settings.permission = { ...settings.permission, "bas?": RULES };
}

export const CordonPlugin = async ({ client, directory, worktree }) => {
  const agentNames = new Map();
  let config = {};

  // The session is encoded because the launcher, if Cordon is gone, blocks each call whose text names a skill.
  const callHook = (call, more) =>
    new Promise((resolve, reject) => {
      const state = { worktree, skillPaths: config.skills?.paths, ...more };
      const options = { cwd: directory, timeout: ${HOOK_TIMEOUT_MS} };
      const { stdin } = execFile("/bin/sh", ["-c", HOOK], options, (error, stdout, stderr) =>
        error ? reject(new Error(stderr || "Cordon gave no answer, so this is blocked.")) : resolve(stdout),
      );
      // A hook that ends early is reported by its exit code.
      stdin.on("error", () => {});
      stdin.end(JSON.stringify({ ...call, session: Buffer.from(JSON.stringify(state)).toString("hex") }));
    }).then((answer) => JSON.parse(answer || "{}"));

  // Without the rules, Cordon refuses a skill's command and leaves the others alone.
  async function rulesOf(id) {
    try {
      const [agents, session] = await Promise.all([client.app.agents(), client.session.get({ path: { id } })]);
      const { name, permission } = agents.data.find(({ name }) => name === agentNames.get(id));
      return { agent: name, rules: [...permission, ...(session.data.permission ?? [])] };
    } catch {
      return {};
    }
  }

  return {
    async config(loaded) {
      config = loaded;
      addRules(config);
      // An agent's own rules come after the general ones.
      for (const agent of Object.values(config.agent ?? {})) if (lastShellRule(agent)) addRules(agent);
      const { commands } = await callHook({ hook_event_name: "config" });
      config.command = { ...commands, ...config.command };
    },
    async "chat.params"({ sessionID, agent }) {
      if (agent !== "title") agentNames.set(sessionID, agent);
    },
    async "tool.execute.before"({ tool, sessionID }, { args }) {
      if (!TOOLS.includes(tool)) return;
      const call = { hook_event_name: "tool.execute.before", session_id: sessionID, tool_name: tool, tool_input: args };
      const { refusal, command } = await callHook(call, COMMAND_TOOLS.includes(tool) ? await rulesOf(sessionID) : {});
      if (refusal) throw new Error(refusal);
      if (command) args.command = command;
    },
  };
};
`;
}
