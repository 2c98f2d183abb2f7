/** The agent programs that `cordon connect` knows. */
export const HOST_NAMES = ["claude", "codex", "cursor", "gemini", "openclaw", "opencode"] as const;

export type HostName = (typeof HOST_NAMES)[number];
