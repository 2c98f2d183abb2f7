export const MCP_LIMITS = {
  /** @limit A message from a client */
  messageMb: 20,
  /** @limit Lines in a row on stdin that are not messages */
  strayLines: 1000,
  /** @limit Each of a result's `output`, `stdout` and `stderr`; the middle is cut */
  outputCharacters: 50_000,
  /** @limit Items in each list of a result */
  listItems: 100,
  /** @limit Calls at once */
  callsAtOnce: 64,
  /** @limit Questions that wait for a person in a client */
  openQuestions: 200,
  /** A refusal that comes back sooner than this is the client's own, and no person's. */
  fastestPersonMs: 500,
  /** @limit HTTP sessions; the least recently used is closed */
  httpSessions: 200,
  /** @limit A wrapped server's tools */
  wrappedTools: 500,
  /** @limit Waiting for it to list them */
  wrappedListSeconds: 15,
  /** The skills' own tools in `tools/list`. The rest are found by searching. */
  listed: {
    /** @limit Skills' tools in `tools/list` */
    tools: 50,
    /** @limit Those tools together */
    bytes: 48 * 1024,
  },
  /** @limit A skill's description in `list_skills` */
  descriptionCharacters: 1024,
};
