const MB = 1024 * 1024;

/** Bounds on a whole source, which may hold thousands of skills. One skill's bounds are the loader's. */
export const SOURCE_LIMITS = {
  downloadBytes: 256 * MB,
  unpackedBytes: 1024 * MB,
  entries: 100_000,
  pathDepth: 64,
  /** An archive that unpacks to over `ratioFloorBytes` may be at most this many times its own size. */
  compressionRatio: 200,
  ratioFloorBytes: 32 * MB,
  linkTargetBytes: 4096,
  replyBytes: 4 * MB,
  fetchSeconds: 300,
  rateLimitRetries: 3,
  rateLimitWaitSeconds: 60,
} as const;

export const megabytes = (bytes: number): string => `${Math.round(bytes / MB)} MB`;
