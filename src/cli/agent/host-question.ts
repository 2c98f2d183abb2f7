// Asks about a new host on a screen of its own, while the agent's screen waits.
import { randomInt } from "node:crypto";
import type { HostAnswer, HostQuestion } from "../../api/index.js";
import { answerIn, questionLines } from "../host-prompt.js";
import type { TerminalRelay } from "./relay.js";

const PROMPT = "Type one of these and press Enter: ";
const MAX_LINE_CHARACTERS = 40;
const ESC = "\x1b";
const SEQUENCE = new RegExp(
  String.raw`${ESC}(?:\[[0-?]*[ -/]*[@-~]|[\]P_][^\x07${ESC}]*(?:\x07|${ESC}\\)|O.)`,
  "g",
);
/** The cursor's place, the terminal's kind and state, and colours. Any other sequence is a key. */
const TERMINALS_ANSWER = /^.([\]P_]|\[.*[Rcnty]$|\[\?\d*u$)/;

/**
 * A yes ends in a number that is drawn for this question, and the agent cannot read the screen. So nothing that was
 * typed before, at the agent or at its imitation of the question, can allow anything.
 */
export function askOnOwnScreen(
  relay: TerminalRelay,
  question: HostQuestion,
  signal: AbortSignal,
): Promise<HostAnswer | "pending"> {
  return new Promise((resolve) => {
    const code = randomInt(10, 100);
    let [line, answer]: [string, HostAnswer | undefined] = ["", undefined];

    function takeKeys(keys: Buffer): void {
      const typed = keys.toString().replace(SEQUENCE, (sequence) => {
        if (TERMINALS_ANSWER.test(sequence)) screen?.passOn(sequence);
        return "";
      });
      for (const key of typed) {
        if (key === "\x03") answer = "no";
        else if (key === "\r" || key === "\n") [answer, line] = [answerIn(line, question, code)?.answer, ""];
        else if (key === "\x7f" || key === "\b") line = line.slice(0, -1);
        else if (/[ -~]/.test(key)) line = (line + key).slice(-MAX_LINE_CHARACTERS);
        if (answer) break;
      }
      if (answer) screen?.giveBack();
      else screen?.write(`\r\x1b[K${PROMPT}${line}`);
    }

    const screen = signal.aborted ? undefined : relay.borrow(takeKeys, () => resolve(answer ?? "pending"));
    if (screen === undefined) return resolve("pending");
    signal.addEventListener("abort", screen.giveBack);
    screen.write(`\x07${[...questionLines(question, code), PROMPT].join("\r\n")}`);
  });
}
