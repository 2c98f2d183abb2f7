# What OpenCode needs inside `cordon agent`. docs/reference/agent-files.md describes the format.
title: OpenCode
program: opencode
providers: ["*"]
env: { OPENCODE_DISABLE_AUTOUPDATE: "1", OPENCODE_DISABLE_MODELS_FETCH: "1" }
passVariables: [OPENCODE_DISABLE_*, OPENCODE_ENABLE_*, OPENCODE_EXPERIMENTAL*, npm_config_offline]
readOnly: [~/.agents/skills, ~/.claude/skills, ~/.claude/CLAUDE.md, /etc/opencode]
folders:
  - path: ${XDG_CONFIG_HOME:-~/.config}/opencode
    readOnly:
      [
        "*.md",
        AGENTS.md,
        tui.json,
        agent,
        agents,
        command,
        commands,
        node_modules,
        plugin,
        plugins,
        skill,
        skills,
        themes,
        tool,
        tools,
      ]
    copied: [package.json, package-lock.json]
    settings:
      - path: opencode.json
        urls: { provider.*.options.baseURL: "*" }
        keys: { provider.*.options.apiKey: "*" }
      - path: opencode.jsonc
        urls: { provider.*.options.baseURL: "*" }
        keys: { provider.*.options.apiKey: "*" }
      - path: config.json
        urls: { provider.*.options.baseURL: "*" }
        keys: { provider.*.options.apiKey: "*" }
  - path: ${XDG_DATA_HOME:-~/.local/share}/opencode
    kept: [snapshot, storage, tool-output]
    settings:
      - { path: auth.json, only: ["*.type", "*.key"], keys: { "*.key": "*" } }
    databases:
      - path: opencode.db
        versionTables: [migration]
        tables:
          - name: session
            where: in_project(directory)
            reset: { permission: null, share_url: null, revert: null, workspace_id: null }
          - name: project
            where: id in (select project_id from session where in_project(directory))
            reset: { commands: null, sandboxes: "[]", icon_url: null, icon_url_override: null }
            keepsExisting: true
          - { name: message, where: &own session_id in (select id from session where in_project(directory)) }
          - { name: part, where: *own }
          - { name: todo, where: *own }
  - path: ${XDG_STATE_HOME:-~/.local/state}/opencode
    copied: [kv.json, model.json]
    kept: [kv.json, model.json, prompt-history.jsonl]
  - path: ${XDG_CACHE_HOME:-~/.cache}/opencode
    readOnly: [bin/*, packages/*]
    copied: [models.json, version]
    kept: [bin, packages]
