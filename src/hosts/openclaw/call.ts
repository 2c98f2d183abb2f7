// What the hook plugin inside OpenClaw tells `cordon hook openclaw`, and what it is told.

/** One place in which OpenClaw's `exec` tool can be set. */
export interface ExecSettings {
  mode?: string;
  security?: string;
  ask?: string;
  host?: string;
  strictInlineEval?: boolean;
}

export interface ExecFacts {
  /** The settings for all agents, and then those for this one. */
  layers: ExecSettings[];
  /** The machine's approvals, which can only tighten the settings. */
  approvals: { security: string; ask: string };
  permissionMode?: string;
  sessionHost?: string;
  /** Whether the session has a container of OpenClaw's own. */
  sandboxed: boolean;
  /** Whether the allowlist covers the model's command, and whether it covers the lines that Cordon writes. */
  listed: { command: boolean; rerouted: boolean };
  /** Whether `strictInlineEval` is on and the command may hold inline code. */
  inlineCode: boolean;
}

export interface OpenClawToolCall {
  hook_event_name: "before_tool_call";
  tool: string;
  params: Record<string, unknown>;
  agentId: string;
  sessionId?: string;
  workspace: string;
  /** Where the session's commands start, if that is not the workspace. */
  sessionFolder?: string;
  extraSkillFolders: string[];
  /** Whether a person may be there to answer a plugin's dialog. */
  hasDialog: boolean;
  /** For a tool that runs a command: the `exec` settings, or why they could not be read. */
  exec?: ExecFacts | { unreadable: string };
}

/** OpenClaw's own result of a `before_tool_call` hook. */
export interface OpenClawDecision {
  block?: true;
  blockReason?: string;
  params?: Record<string, unknown>;
  requireApproval?: {
    title: string;
    description: string;
    allowedDecisions: string[];
    timeoutReason?: string;
    onResolution?(answer: string): void;
  };
}
