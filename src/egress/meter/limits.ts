/** The meter's bounds and assumptions. docs/reference/limits.md states them. */
export const METER_LIMITS = {
  /** @limit A model request, reply or event, once decompressed */
  bodyBytes: 64 * 2 ** 20,
  /** @limit The requests that one meter holds at a time */
  heldBytes: 256 * 2 ** 20,
  /** @limit Levels in a model request */
  depth: 200,
  /** A reply with less room than this is not worth asking for. */
  leastOutput: 32,
  /**
   * A call that can have this much does not wait for more, and a request with no limit is given no higher
   * one.
   * @limit Tokens in the output limit that the meter adds near a cap
   */
  ampleOutput: 32_768,
  /** What a request with no output limit is taken to allow. */
  assumedOutput: 128_000,
  /** For input that a request only refers to, such as a stored conversation, a document or a search's results. */
  unseenInput: 200_000,
  /** A stream that was cut off may have had this many tokens on their way, and this much hidden thinking. */
  unsentOutput: 2048,
  thinkingPerSecond: 500,
};
