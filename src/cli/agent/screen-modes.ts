// The state in which an agent's output has put the terminal, so that Cordon can undo it and bring it back.

const ON_BY_DEFAULT = [7, 25];
const SECOND_SCREEN = [47, 1047, 1049];
/** Keys, wrapping, the cursor, the mouse, focus, pasting, and reports of a new theme or size. */
const FOLLOWED = [1, 5, 6, 7, 9, 25, 69, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2031, 2048];
/** With these on, the terminal writes to its program unasked. */
const FIRST_REPORTING_MODE = 1000;
const BRACKETED_PASTE = 2004;
const MAX_KEY_FLAGS = 16;
const QUESTION = /^\[([^a-z]*[cnx]|1[468]t|\?u|>0?q|.*\$[pw])$|^\].*\?/;

const csi = (...commands: string[]): string => commands.map((command) => `\x1b[${command}`).join("");

/** Plain text in the usual characters, shown at once. */
export const PLAIN_TEXT = `${csi("0m", "?2026l", "4l")}\x1b(B\x0f`;

export class ScreenModes {
  /** The terminal has been asked something, or told to report, so its answers may still be on their way. */
  mayAnswer = false;
  readonly #changed = new Set<number>();
  #secondScreen?: number;
  #scrollRegion?: string;
  #hasKeypad = false;
  #hasCursorShape = false;
  /** The two ways to ask for other codes for keys: kitty's stack of flags, and xterm's level. */
  readonly #keyFlags: string[] = [];
  #keyLevel?: string;

  get isOnSecondScreen(): boolean {
    return this.#secondScreen !== undefined;
  }

  /** Takes a sequence without its escape character. */
  note(sequence: string): void {
    // Most are colours.
    if (sequence.endsWith("m") && sequence[1] !== ">") return;
    this.mayAnswer ||= QUESTION.test(sequence);
    const [, list, how] = /^\[\?([\d;]+)([hl])$/.exec(sequence) ?? [];
    for (const mode of list?.split(";").map(Number) ?? []) this.#set(mode, how === "h");
    if (/^\[[\d;]*r$/.test(sequence))
      this.#scrollRegion = /\d/.test(sequence) ? sequence.slice(1) : undefined;
    if (sequence === "=" || sequence === ">") this.#hasKeypad = sequence === "=";
    if (sequence.endsWith(" q")) this.#hasCursorShape = !/^\[0? q$/.test(sequence);
    if (/^\[>4(;\d)?m$/.test(sequence))
      this.#keyLevel = /;[1-9]/.test(sequence) ? sequence.slice(1) : undefined;
    const [, change, flags = ""] = /^\[([<=>])(\d*)[\d;]*u$/.exec(sequence) ?? [];
    if (change === "<" || change === "=") this.#keyFlags.splice(change === "<" ? -Number(flags || 1) : -1);
    if (change === ">" || change === "=") this.#keyFlags.splice(MAX_KEY_FLAGS, 1, flags);
  }

  /** Turns off all that the agent has turned on, and stays on its screen. */
  off(): string {
    return (
      csi(
        ...[...this.#changed].map((mode) => `?${mode}${ON_BY_DEFAULT.includes(mode) ? "h" : "l"}`),
        ...(this.#keyFlags.length > 0 ? [`<${this.#keyFlags.length}u`] : []),
        ...(this.#keyLevel ? [">4m"] : []),
        ...(this.#hasCursorShape ? ["0 q"] : []),
      ) +
      (this.#hasKeypad ? "\x1b>" : "") +
      // Setting the region also moves the cursor.
      (this.#scrollRegion ? `\x1b7${csi("r")}\x1b8` : "")
    );
  }

  on(): string {
    return (
      csi(
        ...[...this.#changed].map((mode) => `?${mode}${ON_BY_DEFAULT.includes(mode) ? "l" : "h"}`),
        ...this.#keyFlags.map((flags) => `>${flags}u`),
        ...(this.#keyLevel ? [this.#keyLevel] : []),
      ) +
      (this.#hasKeypad ? "\x1b=" : "") +
      (this.#scrollRegion ? `\x1b7${csi(this.#scrollRegion)}\x1b8` : "")
    );
  }

  /** Gives the terminal back as a shell expects it. */
  leave(): string {
    // Each screen has its own stack of flags, and the agent may have set those of the first.
    const keys = this.#keyFlags.length > 0 ? csi(`<${this.#keyFlags.length}u`) : "";
    return this.off() + (this.#secondScreen ? csi(`?${this.#secondScreen}l`) + keys : "") + PLAIN_TEXT;
  }

  comeBack(): string {
    return (this.#secondScreen ? csi(`?${this.#secondScreen}h`) : "") + this.on();
  }

  #set(mode: number, isOn: boolean): void {
    if (SECOND_SCREEN.includes(mode)) this.#secondScreen = isOn ? mode : undefined;
    if (!FOLLOWED.includes(mode)) return;
    this.mayAnswer ||= isOn && mode >= FIRST_REPORTING_MODE && mode !== BRACKETED_PASTE;
    if (isOn === ON_BY_DEFAULT.includes(mode)) this.#changed.delete(mode);
    else this.#changed.add(mode);
  }
}
