// What a failed program's error output says, with the cause first. A stack trace would otherwise bury or displace it.
import { redactedEnd } from "../audit/index.js";

const READ_CHARACTERS = 16_384;
/** How many lines an error's message may have above its first frame. */
const MESSAGE_LINES = 20;
const JS_FRAME = /^ {4}at \S/;
const JS_HEADING = /^[\w$.]*(Error|Exception)\w*( \[\w+\])?(:|$)/;
const PYTHON_FRAME = /^ {2}File ".*", line \d+/;

/** The first and the last line, exclusive, of the message of the last stack trace. */
function messageLines(lines: string[]): [number, number] | undefined {
  const python = lines.findLastIndex((line) => PYTHON_FRAME.test(line));
  const js = lines.findLastIndex((line, at) => JS_FRAME.test(line) && !JS_FRAME.test(lines[at - 1] ?? ""));
  if (python > js) {
    const start = lines.findIndex((line, at) => at > python && /^\S/.test(line));
    return start < 0 ? undefined : [start, lines.length];
  }
  if (js < 1) return undefined;
  const heading = lines.findLastIndex(
    (line, at) => at < js && at >= js - MESSAGE_LINES && JS_HEADING.test(line),
  );
  return [heading < 0 ? js - 1 : heading, js];
}

/** At most `characters` of it, redacted: an error's message and then where it was thrown, or else its end. */
export function causeFirst(stderr: string, characters: number, masked?: string[]): string {
  const text = redactedEnd(stderr.trim(), READ_CHARACTERS, masked);
  const lines = text.split("\n");
  const [start, end] = messageLines(lines) ?? [];
  if (start === undefined) return text.slice(-characters);
  // Node prints the innermost frame just below the message, and Python just above it.
  const frame =
    lines.slice(end).find((line) => JS_FRAME.test(line)) ?? lines.findLast((line) => PYTHON_FRAME.test(line));
  return [...lines.slice(start, end), frame].join("\n").slice(0, characters);
}
