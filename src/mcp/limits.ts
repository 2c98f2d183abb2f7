export const MCP_LIMITS = {
  /** One message from a client. A tool's input may be 16 MB. */
  messageMb: 20,
  /** Lines in a row on stdin that are no message. */
  strayLines: 1000,
  /** Each of a result's output, stdout and stderr. */
  outputCharacters: 50_000,
  /** Each list in a result, such as changed files. */
  listItems: 100,
  callsAtOnce: 64,
  /** Questions that wait for a person's answer in a client. */
  openQuestions: 200,
  /** A refusal that comes back sooner than this is the client's own, and no person's. */
  fastestPersonMs: 500,
  httpSessions: 200,
  /** For each skill that wraps a server: its tools, and how long a list waits for them. */
  wrappedTools: 500,
  wrappedListSeconds: 15,
  /** The skills' own tools in `tools/list`. The rest are found by searching. */
  listed: { tools: 50, bytes: 48 * 1024 },
  /** A skill's description in `list_skills`. */
  descriptionCharacters: 1024,
};
