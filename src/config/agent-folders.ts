import { join, resolve } from "node:path";

/** Each agent program's own folder, which its variable can move. */
export function agentFolders({ env, userHome }: { env: NodeJS.ProcessEnv; userHome: string }) {
  const folder = (given: string | undefined, usual: string) => resolve(given || join(userHome, usual));
  const openclaw = folder(env.OPENCLAW_STATE_DIR, ".openclaw");
  return {
    claude: folder(env.CLAUDE_CONFIG_DIR, ".claude"),
    claudeState: join(folder(env.CLAUDE_CONFIG_DIR, ""), ".claude.json"),
    codex: folder(env.CODEX_HOME, ".codex"),
    cursor: join(userHome, ".cursor"),
    gemini: join(folder(env.GEMINI_CLI_HOME, ""), ".gemini"),
    opencode: join(folder(env.XDG_CONFIG_HOME, ".config"), "opencode"),
    openclaw,
    openclawHook: join(openclaw, "extensions/cordon-hook"),
    openclawSettings: resolve(env.OPENCLAW_CONFIG_PATH || join(openclaw, "openclaw.json")),
  };
}
