// Who made a decision, as the log and a remembered rejection state it.

/** The way by which a call reached Cordon. `policy` is Cordon acting on a proposal by its own rules. */
export type Channel =
  "cli" | "console" | "library" | "mcp" | "mcp-dialog" | "hook" | "agent-dialog" | "policy";

export interface Decider {
  /** The operating system's account that Cordon ran as. */
  account: string;
  channel: Channel;
  /** Cordon saw a person's terminal, or an agent program put the question to a person. */
  personPresent: boolean;
}
