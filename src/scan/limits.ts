export const MB = 1024 * 1024;

/** Past any of these a skill is reported as not fully scanned. */
export const SCAN_LIMITS = {
  /** @limit Files in a skill, with archives' members */
  files: 10_000,
  /** @limit A text file or archive */
  fileBytes: 32 * MB,
  /** @limit A file of code or Markdown */
  parsedBytes: 8 * MB,
  /** @limit Its words, punctuation marks and line ends, which decide a parser's memory */
  tokens: 250_000,
  /** @limit Lines in a file that is parsed or has a finding */
  lines: 1_000_000,
  /** @limit All the strings that one piece of code builds */
  foldedCharacters: 50_000_000,
  /** @limit All of a skill's archives, unpacked */
  unpackedBytes: 128 * MB,
  /** @limit Levels of archives in archives, or code in strings */
  nesting: 5,
  /** @limit Levels of syntax in code */
  syntaxDepth: 400,
  /** @limit Levels of syntax in Markdown */
  markdownDepth: 80,
  /** @limit Scanning one file */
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
