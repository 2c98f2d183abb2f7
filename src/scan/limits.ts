export const MB = 1024 * 1024;

/** Past any of these a skill is reported as not fully scanned. */
export const SCAN_LIMITS = {
  /** Files in one skill, archive members included. */
  files: 10_000,
  /** Bytes of one text file or archive. */
  fileBytes: 32 * MB,
  /** Bytes of one file that is parsed, as code or as Markdown. */
  parsedBytes: 8 * MB,
  /** Its words, punctuation marks and line ends, which is what a syntax tree's memory grows with. */
  tokens: 250_000,
  /** Lines of a file that is parsed or has a finding. */
  lines: 1_000_000,
  /** Characters in all the strings that following one piece of code works out. */
  foldedCharacters: 50_000_000,
  /** Bytes unpacked from all of a skill's archives. */
  unpackedBytes: 128 * MB,
  /** Archives within archives, and code within strings. */
  nesting: 5,
  syntaxDepth: 400,
  markdownDepth: 80,
  fileMs: 20_000,
} as const;

/** Thrown to abandon one file; the message completes "Not fully scanned: …". */
export class ScanLimit extends Error {}

export function checkLength(text: string): void {
  const { parsedBytes } = SCAN_LIMITS;
  if (text.length > parsedBytes) throw new ScanLimit(`it is over ${parsedBytes / MB} MB, too long to parse`);
}

export function checkTokenCount(count: number): void {
  if (count > SCAN_LIMITS.tokens)
    throw new ScanLimit(`it has over ${SCAN_LIMITS.tokens} words and marks, too many to parse`);
}

/** Call before building a tree of `text`. */
export function checkTokens(text: string, token = /[\w\u0080-\uffff]+|[^ \t]/g): void {
  if (text.length <= SCAN_LIMITS.tokens) return;
  for (let count = 1; token.test(text); count++) checkTokenCount(count);
}
