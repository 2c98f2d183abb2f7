import { isUtf8 } from "node:buffer";
import { binaryKindOf } from "../file-kinds.js";
import type { TracedLanguage } from "./trace.js";

const MIN_ENCODED = 24;
const MIN_EXECUTABLE = 80;
const RANDOM_BITS_PER_CHARACTER = 4.6;

function bytesOf(literal: string): Buffer | undefined {
  if (literal.length < MIN_ENCODED || !/^[\w+/=\r\n-]+$/.test(literal.trim())) return undefined;
  return Buffer.from(
    literal.trim(),
    literal.length % 2 === 0 && /^[\da-f]+$/i.test(literal) ? "hex" : "base64",
  );
}

export function holdsExecutable(literal: string): boolean {
  const head = literal.length >= MIN_EXECUTABLE && bytesOf(literal.slice(0, MIN_EXECUTABLE));
  return Buffer.isBuffer(head) && binaryKindOf("", head) === "native";
}

/** The text that a base64 or hex literal holds. Images, keys and hashes are not text, and give nothing. */
export function decodeLiteral(literal: string): string | undefined {
  const bytes = bytesOf(literal);
  const content = bytes && isUtf8(bytes) ? bytes.toString() : "";
  return content.length >= 12 && !/[^\P{C}\t\r\n]/u.test(content) ? content : undefined;
}

/** The languages that decoded text could be written in. */
export function guessLanguages(content: string): TracedLanguage[] {
  if (/^\s*[[{<]/.test(content)) return [];
  return /\w\(/.test(content) ? ["python", "javascript", "shell", "other"] : ["shell", "other"];
}

/** A long run without spaces whose Shannon entropy is above that of words and paths. */
export function looksRandom(literal: string): boolean {
  if (!/^[!-~]{40,}$/.test(literal) || /abcdef|[\\[($]|[a-z]{9}/i.test(literal)) return false;
  const counts = new Map<string, number>();
  for (const character of literal) counts.set(character, (counts.get(character) ?? 0) + 1);
  const shares = [...counts.values()].map((count) => count / literal.length);
  return -shares.reduce((sum, share) => sum + share * Math.log2(share), 0) > RANDOM_BITS_PER_CHARACTER;
}
