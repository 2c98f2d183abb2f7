# What Claude Code needs inside `cordon agent`. docs/reference/agent-files.md describes the format.
title: Claude Code
program: claude
providers: [anthropic]
env:
  # With this set, .claude.json is inside the folder and not beside it.
  CLAUDE_CONFIG_DIR: ${CLAUDE_CONFIG_DIR:-~/.claude}
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
  DISABLE_AUTOUPDATER: "1"
  DISABLE_INSTALLATION_CHECKS: "1"
passVariables:
  [
    ANTHROPIC_*,
    CLAUDE_CODE_MAX_*,
    CLAUDE_CODE_DISABLE_*,
    CLAUDE_CODE_ENABLE_*,
    CLAUDE_CODE_EFFORT_LEVEL,
    CLAUDE_CODE_SUBAGENT_MODEL,
    API_TIMEOUT_MS,
    BASH_DEFAULT_TIMEOUT_MS,
    BASH_MAX_*,
    DISABLE_*,
    MAX_THINKING_TOKENS,
    MAX_MCP_OUTPUT_TOKENS,
    MCP_TIMEOUT,
    MCP_TOOL_TIMEOUT,
  ]
readOnly:
  [~/.agents/skills, /etc/claude-code/*.json, /etc/claude-code/*.md, /etc/claude-code/managed-settings.d/*]
files:
  # Its own sandbox cannot start inside Cordon's. A managed setting comes before the user's and the project's.
  /etc/claude-code/managed-settings.d/zz-cordon.json: '{"sandbox": {"enabled": false, "failIfUnavailable": false}}'
folders:
  - path: ${CLAUDE_CONFIG_DIR:-~/.claude}
    readOnly:
      [
        "*.md",
        "*.sh",
        "*.py",
        "*.js",
        "*.mjs",
        CLAUDE.md,
        keybindings.json,
        agents,
        commands,
        hooks,
        local,
        output-styles,
        rules,
        scripts,
        skills,
        themes,
        plugins/cache,
        plugins/marketplaces,
      ]
    # Memory is read as instructions, so what the agent adds to it stays inside.
    copied: [plugins/*.json, remote-settings.json, "projects/{slug}/memory/**/*.md"]
    kept: [projects/*/memory, projects/*/*/tool-results, file-history, paste-cache, plans, tasks, todos]
    settings:
      - path: settings.json
        variables: env
        keyCommands: { apiKeyHelper: anthropic }
        remember:
          [theme, model, effortLevel, editorMode, skipDangerousModePermissionPrompt, skipAutoPermissionPrompt]
      - path: .claude.json
        from: ${CLAUDE_CONFIG_DIR:-~}/.claude.json
        only:
          [
            theme,
            editorMode,
            preferredNotifChannel,
            userID,
            firstStartTime,
            lastOnboardingVersion,
            lastReleaseNotesSeen,
            tipsHistory,
            seenNotifications,
            oauthAccount,
            primaryApiKey,
            customApiKeyResponses,
            mcpServers,
            projects,
          ]
        byProject: { projects: [hasTrustDialogAccepted] }
        keys: { primaryApiKey: anthropic }
        keyEndings: [customApiKeyResponses.*]
        remember:
          [
            theme,
            editorMode,
            hasCompletedOnboarding,
            lastOnboardingVersion,
            lastReleaseNotesSeen,
            bypassPermissionsModeAccepted,
            customApiKeyResponses,
            numStartups,
            tipsHistory,
            seenNotifications,
            projects.*.hasTrustDialogAccepted,
            projects.*.hasCompletedProjectOnboarding,
            projects.*.hasClaudeMdExternalIncludesApproved,
            projects.*.hasClaudeMdExternalIncludesWarningShown,
          ]
      - path: .credentials.json
        only: [claudeAiOauth]
        login:
          provider: anthropic
          token: claudeAiOauth.accessToken
          refreshToken: claudeAiOauth.refreshToken
          expiresAt: claudeAiOauth.expiresAt
          tokenUrl: https://platform.claude.com/v1/oauth/token
          clientId: 9d1c250a-e61b-44d9-88ed-5944d1962f5e
          paths:
            [
              v1/messages,
              GET v1/models,
              GET api/oauth/profile,
              GET api/oauth/usage,
              GET api/claude_code/settings,
              GET api/claude_code/policy_limits,
            ]
    conversations:
      - {
          path: "projects/{slug}/**/*.jsonl",
          folderAt: cwd,
          reset: { permissionMode: default, worktreeSession: null },
        }
    history:
      - { path: history.jsonl, folderAt: project }
