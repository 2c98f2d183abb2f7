// An agent may draw what it likes on the terminal. It may not use the terminal to reach the clipboard, files or other
// windows, or make it type text of the agent's choosing. So only whole sequences of known kinds are passed on.
import { StringDecoder } from "node:string_decoder";
import { ScreenModes } from "./screen-modes.js";

/** @limit A terminal title, link or notification; a longer one is dropped */
const MAX_SEQUENCE_CHARACTERS = 8192;

const ESC = String.raw`\x1b`;
const CSI_START = String.raw`${ESC}\[[0-?]{0,256}[ -/]{0,2}`;
const STRING_START = String.raw`${ESC}[\]PX^_k][^\x07\x18\x1a\x1b]*`;
const SEQUENCE = new RegExp(
  [
    `${CSI_START}[@-~]`,
    String.raw`${STRING_START}(?:\x07|${ESC}\\)?`,
    `${ESC}[ -/]{0,2}[0-~]`,
    // The controls that only move the cursor, ring the bell or choose a character set are plain text here.
    String.raw`[\0-\x06\x10-\x1f\x7f-\x9f]`,
  ].join("|"),
  "g",
);
const UNFINISHED = new RegExp(`(?:${CSI_START}|${STRING_START}${ESC}?|${ESC}[ -/]{0,2})$`);

/** Of the commands for windows, only those that ask for a size, or save and restore the title. */
const WINDOW_COMMAND = /^\[(1[468]|2[23](;\d)*)t$/;
/** These print, read the screen back, or set up a Linux console. */
const REFUSED_CSI = /(i|\*y|\])$/;
const SHORT_SEQUENCE = /^([78=>cDEHMNO]|[()*+][0-~]|#[3-8])$/;
/** Titles, links, notifications, progress, the cursor's colour, and questions about colours. */
const OPERATING_SYSTEM_COMMAND =
  /^\]([012];.*|8;[^;]*;((https?|file|mailto):.*)?|9;(4;[\d;]*|\D.*)|777;notify;.*|12;#\w+|112;?|(4;\d+|1[012]);\?)$/;
const ENDING = new RegExp(String.raw`(\x07|${ESC}\\)$`);

function isHarmless(sequence: string): boolean {
  const body = sequence.slice(1);
  if (body.length > 1 && body.startsWith("["))
    return body.endsWith("t") ? WINDOW_COMMAND.test(body) : !REFUSED_CSI.test(body);
  if (!body.startsWith("]")) return SHORT_SEQUENCE.test(body);
  const command = body.replace(ENDING, "");
  const isWhole = command !== body && body.length < MAX_SEQUENCE_CHARACTERS;
  return isWhole && !/\p{Cc}/u.test(command) && OPERATING_SYSTEM_COMMAND.test(command);
}

export class ScreenFilter {
  readonly modes = new ScreenModes();
  /** The agent tried to read or set the clipboard. */
  triedClipboard = false;
  readonly #decoder = new StringDecoder();
  #waiting = "";

  /** Gives what may be shown. It never ends inside a sequence, so Cordon can write between two calls. */
  push(chunk: Buffer): string {
    const text = this.#waiting + this.#decoder.write(chunk);
    const unfinished = UNFINISHED.exec(text)?.[0] ?? "";
    // What is cut short here is still too long to be passed on, and keeps the character that may begin its end.
    this.#waiting =
      unfinished.length > MAX_SEQUENCE_CHARACTERS
        ? unfinished.slice(0, MAX_SEQUENCE_CHARACTERS) + unfinished.slice(-1)
        : unfinished;
    return text.slice(0, text.length - unfinished.length).replace(SEQUENCE, (sequence) => {
      this.triedClipboard ||= sequence.startsWith("]52;", 1);
      if (!isHarmless(sequence)) return "";
      this.modes.note(sequence.slice(1));
      return sequence;
    });
  }
}
