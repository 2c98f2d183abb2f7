# What Gemini CLI needs inside `cordon agent`. docs/reference/agent-files.md describes the format.
title: Gemini CLI
program: gemini
providers: [google]
# Its own sandbox cannot start inside Cordon's. This tells it that it is in one already.
env: { SANDBOX: cordon }
passVariables: [GEMINI_MODEL, GEMINI_CLI_TRUST_WORKSPACE]
readOnly: [~/.agents/skills, /etc/gemini-cli]
folders:
  - path: ${GEMINI_CLI_HOME:-~}/.gemini
    readOnly: ["*.md", GEMINI.md, keybindings.json, agents, commands, extensions, hooks, policies, skills]
    copied: [installation_id, state.json]
    kept: [state.json, tmp/bin, tmp/*/logs.json, tmp/*/shell_history, tmp/*/memory, tmp/*/tool-outputs]
    variableFiles: [.env]
    settings:
      - path: settings.json
        set:
          general.enableAutoUpdate: false
          general.enableAutoUpdateNotification: false
          privacy.usageStatisticsEnabled: false
          security.toolSandboxing: false
        remember: [ui.theme, model.name, general.vimMode, security.auth.selectedType, ide.hasSeenNudge]
      - path: trustedFolders.json
        byProject: { .: [] }
        remember: ["*"]
    projectMarker: tmp/{name}/.project_root
    conversations:
      - path: "tmp/{name}/chats/**/*.jsonl"
        # Resumed outside, a conversation adds these folders to the workspace.
        reset: { directories: [], $set.directories: [] }
