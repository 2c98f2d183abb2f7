// A command's output may style its own lines on a terminal, and do nothing else there.
import { StringDecoder } from "node:string_decoder";
import { inline } from "./terminal.js";

/** Colours and styles, and what a progress bar needs: erasing its line, moving along it, and showing the cursor. */
const HARMLESS = String.raw`\x1b\[(?:[\d;:]{0,64}m|[012]?K|\d{0,4}[CDG]|\?25[hl])|[\t\n\r\x07\x08]`;
const CONTROL = new RegExp(String.raw`(${HARMLESS})|\p{Cc}`, "gu");
const UNFINISHED = new RegExp(`${"\x1b"}(?:\\[[\\d;:?]{0,64})?$`);
/** Hidden or black-on-black text must not carry over into the receipt. */
const RESET = "\x1b[0m\x1b[?25h";

/** Escapes every other control sequence, such as those that set the clipboard or redraw earlier lines. */
export class TerminalFilter {
  #decoder = new StringDecoder();
  #waiting = "";
  #isStyled = false;

  push(chunk: Buffer): string {
    const text = this.#waiting + this.#decoder.write(chunk);
    this.#waiting = UNFINISHED.exec(text)?.[0] ?? "";
    return text.slice(0, text.length - this.#waiting.length).replace(CONTROL, (found, harmless?: string) => {
      this.#isStyled ||= found.length > 1;
      return harmless ?? inline(found);
    });
  }

  end(): string {
    return inline(this.#waiting + this.#decoder.end()) + (this.#isStyled ? RESET : "");
  }
}
