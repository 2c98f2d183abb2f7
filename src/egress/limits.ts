/** Every bound on a run's traffic. docs/reference/limits.md lists them. */
export const EGRESS_LIMITS = {
  /** @limit A sandbox's open connections, and separately its requests in flight */
  connections: 256,
  /** @limit Different `host:port` targets in a run; more are denied, so that none goes unrecorded */
  targets: 1000,
  /** @limit Different names that a sandbox looks up; more do not resolve */
  names: 10_000,
  /** How long a plain `connect` waits for the other end, before it is told that it is connected. */
  connectMs: 1000,
  /** @limit Delivering what a run sent just before it ended */
  uploadMs: 30_000,
  /** @limit The headers of a request or reply */
  headerBytes: 64 * 1024,
  /** @limit Sending a request's headers, or connecting */
  handshakeMs: 20_000,
  /** @limit A connection with no traffic */
  idleMs: 300_000,
  /** @limit A WebSocket message from a secret's host, which is held whole to be masked */
  messageBytes: 16 * 2 ** 20,
  /** @limit Fragments of such a message */
  messageParts: 16_384,
  /**
   * With an approval's four parts, these fit the ten rounds that an MCP client allows.
   * @limit Questions about new hosts in a run, except an agent's
   */
  questions: 6,
  /** @limit Waiting for one answer, while the run's clock stands still */
  answerMs: 120_000,
  /** @limit Waiting for all of a run's answers, except an agent's */
  allAnswersMs: 300_000,
  /** After this many questions that nobody answered, a call asks no more. */
  unanswered: 1,
};

export type EgressLimits = typeof EGRESS_LIMITS;

/** An agent's run is one call that may last for days, with a person who comes and goes. */
export const AGENT_EGRESS_LIMITS: Partial<EgressLimits> = {
  /** @limit Different targets for an agent */
  targets: 10_000,
  questions: Number.POSITIVE_INFINITY,
  allAnswersMs: Number.POSITIVE_INFINITY,
  unanswered: Number.POSITIVE_INFINITY,
};
