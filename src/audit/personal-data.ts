// E-mail addresses, card numbers and phone numbers. Every repeat is bounded, so matching takes linear time.
import { REDACTED } from "./redact-text.js";

/** Not the user of a URL or a git remote, a secret's binding to a host, or an image such as `icon@2x.png`. */
const EMAIL =
  /(?<![\w.%+-]|:\/\/|secret=)(?!git@)[\w.%+-]{1,64}@(?!\dx\.)(?:[a-z\d-]{1,63}\.){1,8}[a-z]{2,24}(?![a-z\d])/gi;

/** Digits inside an id, a hash, a version or a decimal are no number of their own. */
const alone = (...shapes: RegExp[]) =>
  new RegExp(
    String.raw`(?<!\w[.-]?|\+)(?:${shapes.map(({ source }) => source).join("|")})(?![.-]?\d|\w)`,
    "g",
  );

const CARD = alone(/[2-6]\d{3}(?:[ -]?\d{4}){3}/, /3\d{3}[ -]?\d{6}[ -]?\d{4,5}/, /[3-6]\d{12,18}/);

const PHONE = alone(
  /\+[1-9](?:[ .()-]{0,2}\d){9,14}/,
  /\+[1-9]\d{0,2}[ -]\d{3,4}[ -]?\d{4}/,
  /(?:1[ .-])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d[.-]\d{3}[.-])\d{4}/, // North America
  /1[3-9]\d[ -]?\d{4}[ -]?\d{4}/, // Chinese mobiles
  /0[1-9]\d{1,3}[ -]\d{3,4}[ -]?\d{3,4}/, // With a trunk prefix, as in Britain and China
);

function passesLuhn(text: string): boolean {
  const digits = Array.from(text.replace(/\D/g, ""), Number).reverse();
  const weighted = digits.map((digit, index) => (index % 2 ? digit * 2 - (digit > 4 ? 9 : 0) : digit));
  return weighted.reduce((sum, digit) => sum + digit, 0) % 10 === 0;
}

export const redactCards = (text: string): string =>
  text.replace(CARD, (number) => (passesLuhn(number) ? REDACTED : number));

export function redactPersonalData(text: string): string {
  const rest = text.includes("@") ? text.replace(EMAIL, REDACTED) : text;
  return /\d\d/.test(rest) ? redactCards(rest).replace(PHONE, REDACTED) : rest;
}
