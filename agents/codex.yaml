# What Codex needs inside `cordon agent`. docs/reference/agent-files.md describes the format.
title: Codex
program: codex
providers: [openai, chatgpt]
# Its interface fetches this at each start.
hosts: [GET raw.githubusercontent.com/openai/codex/main/announcement_tip.toml]
passVariables: [OPENAI_ORGANIZATION, OPENAI_PROJECT, RUST_LOG]
# Its own sandbox cannot start inside Cordon's, which does that job.
arguments: [-c, sandbox_mode="danger-full-access"]
replaceArguments:
  --sandbox workspace-write: &off [--sandbox, danger-full-access]
  --sandbox read-only: *off
  -s workspace-write: *off
  -s read-only: *off
readOnlyMode:
  value: read-only
  flags: [--sandbox, -s, --dangerously-bypass-approvals-and-sandbox, --yolo, --approve-for-me]
  setting: sandbox_mode
readOnly: [~/.agents/skills, /etc/codex/*]
folders:
  - path: ${CODEX_HOME:-~/.codex}
    readOnly:
      [
        "*.md",
        "*.sh",
        "*.py",
        AGENTS.md,
        hooks.json,
        agents,
        hooks,
        packages,
        plugins/cache,
        prompts,
        rules/*,
        skills/*,
        themes,
      ]
    copied: [models_cache.json, installation_id]
    variableFiles: [.env]
    settings:
      - path: config.toml
        overrideFlags: [-c, --config]
        byProject: { projects: [trust_level] }
        omit: [sqlite_home, log_dir]
        defaults: { openai_base_url: "${OPENAI_BASE_URL}" }
        set:
          sandbox_mode: danger-full-access
          check_for_update_on_startup: false
          analytics.enabled: false
          features.daemon_auto_start: false
          cli_auth_credentials_store: file
        urls: &urls { openai_base_url: [openai, chatgpt], model_providers.*.base_url: "*" }
        keys: &keys
          model_providers.*.experimental_bearer_token: "*"
          model_providers.*.http_headers.Authorization: "*"
          model_providers.*.http_headers.api-key: "*"
          model_providers.*.http_headers.x-api-key: "*"
        keyVariables:
          &variables { model_providers.*.env_key: "*", model_providers.*.env_http_headers.api-key: "*" }
        usesKeysOf: { model_providers.*.requires_openai_auth: [openai, chatgpt] }
        remember: [model, model_reasoning_effort, notice, tui.theme, projects.*.trust_level, hooks.state.*]
      - path: "*.config.toml"
        byProject: { projects: [trust_level] }
        set: { sandbox_mode: danger-full-access }
        urls: *urls
        keys: *keys
        keyVariables: *variables
      - path: auth.json
        only:
          [
            auth_mode,
            OPENAI_API_KEY,
            last_refresh,
            tokens.id_token,
            tokens.access_token,
            tokens.refresh_token,
            tokens.account_id,
          ]
        keys: { OPENAI_API_KEY: openai }
        login:
          provider: chatgpt
          token: tokens.access_token
          refreshToken: tokens.refresh_token
          idToken: tokens.id_token
          refreshedAt: last_refresh
          tokenUrl: ${CODEX_REFRESH_TOKEN_URL_OVERRIDE:-https://auth.openai.com/oauth/token}
          clientId: app_EMoamEEZ73f0CkXaXp7hrann
          paths:
            [
              responses,
              GET models,
              GET ../wham/usage,
              GET ../wham/accounts/check,
              GET ../wham/config,
              GET ../wham/settings/user,
            ]
    # Its SQLite files index every project. Inside, it builds new ones from these.
    conversations:
      - path: sessions/**/*.jsonl
        folderAt: payload.cwd
        # Resumed outside, a conversation would otherwise keep the full access that it had inside.
        reset:
          payload.cwd: "{cwd}"
          payload.workspace_roots: ["{cwd}"]
          payload.runtime_workspace_roots: ["{cwd}"]
          payload.approval_policy: on-request
          payload.approvals_reviewer: user
          payload.sandbox_policy: { type: read-only }
          payload.file_system_sandbox_policy: null
          payload.active_permission_profile: null
          payload.permission_profile: &reading
            type: managed
            network: restricted
            file_system:
              type: restricted
              entries: [{ path: { type: special, value: { kind: root } }, access: read }]
          payload.thread_settings.cwd: "{cwd}"
          payload.thread_settings.runtime_workspace_roots: ["{cwd}"]
          payload.thread_settings.approval_policy: on-request
          payload.thread_settings.approvals_reviewer: user
          payload.thread_settings.requested_approvals_reviewer: user
          payload.thread_settings.active_permission_profile: null
          payload.thread_settings.permission_profile: *reading
    history:
      - { path: history.jsonl, conversationAt: session_id }
      - { path: session_index.jsonl, conversationAt: id }
