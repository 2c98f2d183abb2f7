// Prints a run's output a piece at a time. Escaping all of it at once would take many times its size.

import { isCollection } from "../json.js";
import { invocation, type Output } from "./invocation.js";
import { inline, json } from "./terminal.js";

const PIECE_CHARACTERS = 16_384;

/** No slice ends inside a character or a line end. */
function* slicesOf(text: string): Generator<string> {
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + PIECE_CHARACTERS;
    if (/[\r\ud800-\udbff]/.test(text.charAt(end - 1))) end--;
    yield text.slice(start, end);
  }
}

function* jsonPieces(value: unknown, indent: string): Generator<string> {
  if (typeof value === "string" && value.length > PIECE_CHARACTERS) {
    yield '"';
    for (const slice of slicesOf(value)) yield json(slice).slice(1, -1);
    yield '"';
    return;
  }
  if (!isCollection(value)) return yield json(value);
  const isList = Array.isArray(value);
  const [open, close] = isList ? "[]" : "{}";
  let isEmpty = true;
  for (const [key, item] of isList ? value.entries() : Object.entries(value)) {
    if (item === undefined && !isList) continue;
    yield `${isEmpty ? open : ","}\n${indent}  ${isList ? "" : `${json(key)}: `}`;
    yield* jsonPieces(item, `${indent}  `);
    isEmpty = false;
  }
  yield isEmpty ? `${open}${close}` : `\n${indent}${close}`;
}

function* blockPieces(text: string, indent: string): Generator<string> {
  yield indent;
  for (const slice of slicesOf(text.trimEnd())) {
    const lines = slice.replaceAll("\t", "    ").split(/\r?\n/);
    yield lines.map(inline).join(`\n${indent}`);
  }
}

/** Waits for a slow reader, and stops for one that has gone. */
async function writeLine(stream: Output, pieces: Iterable<string>): Promise<void> {
  const write = (text: string) => new Promise<Error | null | undefined>((done) => stream.write(text, done));
  let waiting = "";
  for (const piece of pieces) {
    waiting += piece;
    if (waiting.length < PIECE_CHARACTERS) continue;
    if (await write(waiting)) return;
    waiting = "";
  }
  await write(`${waiting}\n`);
}

/** As `print(json(value))` does, for plain data. */
export const printLongJson = (value: unknown): Promise<void> =>
  writeLine(invocation().stdout, jsonPieces(value, ""));

/** As `tell(block(text, indent))` does. */
export const tellLongBlock = (text: string, indent: string): Promise<void> =>
  writeLine(invocation().stderr, blockPieces(text, indent));
