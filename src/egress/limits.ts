/** Every bound on a run's traffic. docs/limits.md lists them. */
export const EGRESS_LIMITS = {
  /** Open connections from one sandbox, and separately its requests in flight and tunnels being opened. */
  connections: 256,
  /** Different `host:port` targets in one call. Further ones are refused, so that none goes unrecorded. */
  targets: 1000,
  /** Different names that one sandbox looks up. Further ones do not resolve. */
  names: 10_000,
  /** How long a plain `connect` waits for the other end, before it is told that it is connected. */
  connectMs: 1000,
  /** For what a run wrote to a socket just before it ended. */
  uploadMs: 30_000,
  headerBytes: 64 * 1024,
  /** For a client to say where it is going, and for an upstream connection to open. */
  handshakeMs: 20_000,
  /** With no byte in either direction. */
  idleMs: 300_000,
  /** One WebSocket message from a host that gets a secret. It is held whole to be masked. */
  messageBytes: 16 * 2 ** 20,
  /** The fragments of such a message, and separately the pieces in which one of them arrives. */
  messageParts: 16_384,
  /** About new hosts, in one call. With an approval's four parts, they fit the ten rounds that an MCP client allows. */
  questions: 6,
  /** For a person to answer one question, and all of a call's together. The run's clock stands still meanwhile. */
  answerMs: 120_000,
  allAnswersMs: 300_000,
  /** After this many questions that nobody answered, a call asks no more. */
  unanswered: 1,
};

export type EgressLimits = typeof EGRESS_LIMITS;

/** An agent's run is one call that may last for days, with a person who comes and goes. */
export const AGENT_EGRESS_LIMITS: Partial<EgressLimits> = {
  targets: 10_000,
  questions: Number.POSITIVE_INFINITY,
  allAnswersMs: Number.POSITIVE_INFINITY,
  unanswered: Number.POSITIVE_INFINITY,
};
