// Finds secrets in text. Every pattern here takes linear time: it starts at a fixed word, and an unbounded repeat
// either ends the match or stops at a character that another start would need.

export const REDACTED = "[REDACTED]";
const QUOTE = String.raw`(?:\\{0,7}["'])`;
const SPACE = "[ \\t]{0,32}";

/** A name that ends in one of these holds a secret. `max_tokens` and `author` do not. */
export const SECRET_NAME_ENDING =
  "(?:(?:api|secret|private|access)[_.-]?key|password|passwd|passphrase|pwd|secret|token|credentials?|auth|authorization|cookie)";

const TOKEN_SHAPES = [
  /sk-[\w-]{20}/, // OpenAI, Anthropic and others
  /[sr]k_(?:live|test)_\w{16}/, // Stripe
  /gh[pousr]_\w{30}/, // GitHub
  /github_pat_\w{22}/,
  /glpat-[\w-]{20}/, // GitLab
  /(?:xox[abeprs]|xapp)-[\w-]{10}/, // Slack
  /(?:AKIA|ASIA)[A-Z0-9]{16}/, // AWS
  /AIza[\w-]{35}/, // Google
  /ya29\.[\w-]{20}/,
  /npm_[A-Za-z0-9]{36}/,
  /pypi-AgE[\w-]{20}/,
  /hf_[A-Za-z0-9]{30}/, // Hugging Face
  /grant_[0-9a-f]{32}/, // Cordon's own grants
];

/** Not inside a word ("task-…"), though an escape such as `\n` or `%20` may come first. */
const WORD_START = String.raw`(?<=^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]{0,12}m)`;
const anyToken = TOKEN_SHAPES.map(({ source }) => source).join("|");

/** Secrets that show by their own shape, each with its replacement. */
const SECRET_SHAPES: readonly (readonly [RegExp, string])[] = [
  // A key whose end was cut off is redacted to the end of the text.
  [
    /-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z0-9 ]{1,50}-----|$)/gs,
    REDACTED,
  ],
  [/(:\/\/[^\s/:?#"]*:)[^\s/?#"]+@/g, `$1${REDACTED}@`],
  [/(bearer[ \t]{1,8})[\w.~+/=-]{20}[\w.~+/=-]*/gi, `$1${REDACTED}`],
  [new RegExp(`${WORD_START}(?:${anyToken})[\\w-]*`, "g"), REDACTED],
  // A JSON Web Token.
  [/(?<![\w-])eyJ[\w-]{8}[\w-]*\.[\w-]+\.[\w-]*/g, REDACTED],
];

/** The ways in which text introduces a named secret, each with what ends a value that has no quotes. */
const INTRODUCTIONS = [
  // "token": value
  { start: `${SECRET_NAME_ENDING}${QUOTE}\\]?${SPACE}(?::|=>?)(?!=)\\s{0,64}`, end: /[\s,}\]]/g },
  // Authorization: Basic value. Not "/etc/passwd: Permission denied", nor a host and port.
  { start: `${SECRET_NAME_ENDING}(?=:)(?<!/[\\w.-]{1,64}):(?![:=]|//)${SPACE}`, end: /[\r\n]|["'](?![\w])/g },
  // TOKEN=value, and token = value
  {
    start: `${SECRET_NAME_ENDING}(?:=(?!=)|[ \\t]{1,32}:?=(?!=)${SPACE})`,
    end: /\s|["'](?![\w])|[&;][\w-]{1,64}=/g,
  },
  // --token value
  {
    start: `${SECRET_NAME_ENDING}(?=[ \\t])(?<=(?<![\\w-])--?(?!-|no-)[\\w-]{1,64})[ \\t]{1,32}(?![ \\t-])`,
    end: /\s|["'](?![\w])/g,
  },
].map(({ start, end }) => ({ start: new RegExp(start, "gi"), end }));

/** Most text holds nothing of interest, and one pass can tell. */
const ANY_SIGN = new RegExp(
  [SECRET_NAME_ENDING, ...SECRET_SHAPES.map(([{ source }]) => source)].join("|"),
  "is",
);
const OPENING_QUOTE = new RegExp(QUOTE, "y");
const HOLDS_NOTHING = /^(?:true|false|null|)$/;

export function redactText(text: string): string {
  if (!ANY_SIGN.test(text)) return text;
  let result = text;
  for (const [shape, replacement] of SECRET_SHAPES) result = result.replace(shape, replacement);
  for (const { start, end } of INTRODUCTIONS) result = redactValues(result, start, end);
  return result;
}

function redactValues(text: string, introduction: RegExp, bareEnd: RegExp): string {
  let result = "";
  let copied = 0;
  introduction.lastIndex = 0;
  while (introduction.test(text)) {
    const [from, to] = valueRange(text, introduction.lastIndex, bareEnd);
    // Skipping the value means that no character is read twice.
    introduction.lastIndex = to;
    if (HOLDS_NOTHING.test(text.slice(from, to))) continue;
    result += text.slice(copied, from) + REDACTED;
    copied = to;
  }
  return result + text.slice(copied);
}

function valueRange(text: string, start: number, bareEnd: RegExp): [from: number, to: number] {
  OPENING_QUOTE.lastIndex = start;
  const quote = OPENING_QUOTE.exec(text)?.[0];
  if (quote) return [start + quote.length, closingQuote(text, start + quote.length, quote)];
  bareEnd.lastIndex = /[[{]/.test(text.charAt(start)) ? afterBrackets(text, start) : start;
  return [start, bareEnd.exec(text)?.index ?? text.length];
}

/** In JSON that is itself inside a JSON string, the quote is `\"`, and an escaped one `\\\"`. */
function closingQuote(text: string, from: number, quote: string): number {
  let backslashes = 0;
  for (let index = from; index < text.length; index++) {
    const closes = text[index] === quote.at(-1) && backslashes % (2 * quote.length) === quote.length - 1;
    if (closes) return index - (quote.length - 1);
    backslashes = text[index] === "\\" ? backslashes + 1 : 0;
  }
  return text.length;
}

function afterBrackets(text: string, start: number): number {
  let depth = 0;
  for (let index = start; index < text.length; index++) {
    const character = text.charAt(index);
    if (character === '"' && text[index - 1] !== "\\") index = closingQuote(text, index + 1, '"');
    else if ("[{".includes(character)) depth++;
    else if ("]}".includes(character) && --depth === 0) return index + 1;
  }
  return text.length;
}
