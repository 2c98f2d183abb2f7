# What OpenClaw needs inside `cordon agent`. docs/reference/agent-files.md describes the format.
title: OpenClaw
program: openclaw
providers: ["*"]
env:
  OPENCLAW_NO_AUTO_UPDATE: "1"
  OPENCLAW_DISABLE_BONJOUR: "1"
  DO_NOT_TRACK: "1"
  # /proc is read-only inside, and each command would begin with an error about that.
  OPENCLAW_CHILD_OOM_SCORE_ADJ: "0"
readOnly: [~/.agents/skills]
folders:
  - path: ${OPENCLAW_STATE_DIR:-~/.openclaw}
    readOnly: [extensions, hooks, skills]
    # For when its own workspace is the project.
    protected:
      [
        workspace/SOUL.md,
        workspace/IDENTITY.md,
        workspace/USER.md,
        workspace/TOOLS.md,
        workspace/MEMORY.md,
        workspace/HEARTBEAT.md,
        workspace/BOOT.md,
        workspace/BOOTSTRAP.md,
        workspace/hooks,
        workspace/skills,
      ]
    # Its databases hold every conversation and its logins, and name no project. The agent has its own.
    kept: [agents, state, media]
    variableFiles: [.env]
    settings:
      - path: openclaw.json
        from: ${OPENCLAW_CONFIG_PATH}
        variables: env
        # Chat channels and the gateway outside have tokens of their own.
        omit: [channels, gateway.auth, gateway.remote, hooks.token, logging.file]
        set:
          agents.defaults.workspace: "{project}"
          agents.defaults.skipBootstrap: true
          agents.defaults.sandbox.mode: "off"
          agents.list.*.sandbox.mode: "off"
          update.checkOnStart: false
        urls: { models.providers.*.baseUrl: "*" }
        keys: { models.providers.*.apiKey: "*" }
