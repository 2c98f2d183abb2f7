/** The agent programs that `cordon connect` knows. */
export const HOST_NAMES = ["claude", "codex", "cursor", "openclaw"] as const;

export type HostName = (typeof HOST_NAMES)[number];
