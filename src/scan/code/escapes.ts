const SIMPLE_ESCAPES: Record<string, string> = {
  n: "\n",
  t: "\t",
  r: "\r",
  "\n": "",
  "\\": "\\",
  '"': '"',
  "'": "'",
};

/** Resolves the backslash escapes that Python, JavaScript and `printf` share. */
export function resolveEscapes(text: string): string {
  const sequence =
    /\\(?:x([\da-fA-F]{2})|U000([\da-fA-F]{5})|[uU]([\da-fA-F]{4})|u\{0*([\da-fA-F]{1,5})\}|([0-7]{1,3})|([\s\S]))/g;
  return text.replace(sequence, (whole, byte, long, unit, point, octal, other) => {
    if (other) return SIMPLE_ESCAPES[other] ?? whole;
    return String.fromCodePoint(Number.parseInt(octal ?? byte ?? unit ?? point ?? long, octal ? 8 : 16));
  });
}
