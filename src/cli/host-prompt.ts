// Asks at the terminal about a new host, while the command that wants it is running and shares that terminal.
import { execFileSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { existsSync, openSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty, ReadStream } from "node:tty";
import { describeTarget, type HostAnswer, type HostQuestion } from "../api/index.js";
import { inline, paint, tell } from "./terminal.js";

const KEYS: Record<HostAnswer, string> = { once: "o", run: "r", always: "a", no: "n" };
/** The command may have left its text hidden, or the cursor in the middle of a line. */
const FRESH_LINE = "\x1b[0m\x1b[?25h";
/** For output that is on its way to the terminal through another program, as with `| tee`. */
const PIPED_OUTPUT_MS = 300;
/** Of what is typed during one question and is no answer. */
const MAX_KEPT_CHARACTERS = 65_536;

/** The command's output that waits for the open question to close. Its `outputMb` limit bounds it. */
let heldOutput: (() => Promise<void>)[] | undefined;

/** Writes now, or once the open question has closed, so that the command cannot draw over it. */
export function writeAroundQuestions(write: () => Promise<void>): Promise<void> | undefined {
  if (heldOutput === undefined) return write();
  heldOutput.push(write);
  return undefined;
}

/** A background job that reads its terminal is stopped. */
export function isInForeground(): boolean {
  if (existsSync("/proc/self/stat")) {
    const [, , group, , , foreground] = readFileSync("/proc/self/stat", "latin1")
      .replace(/^.*\) /s, "")
      .split(" ");
    return group === foreground;
  }
  const listed = execFileSync("/bin/ps", ["-o", "pgid=", "-o", "tpgid=", "-p", String(process.pid)]);
  const [group, foreground] = listed.toString().trim().split(/\s+/);
  return group === foreground;
}

/** The keyboard itself, which is there even if stdin is a pipe or has ended. */
function openKeyboard(): ReadStream | undefined {
  try {
    return isInForeground() ? new ReadStream(openSync("/dev/tty", "r")).setEncoding("utf8") : undefined;
  } catch {
    return undefined;
  }
}

/** Stops passing the keyboard on to the command. The result resumes that, beginning with what it is given. */
function borrowKeyboard(): (typed: string) => void {
  const isPassedOn = (): boolean => isatty(0) && process.stdin.listenerCount("data") > 0;
  if (!isPassedOn()) return () => {};
  const { stdin } = process;
  // A pipe resumes its source whenever the command has caught up.
  const pause = () => stdin.pause();
  pause().on("resume", pause);
  return (typed) => {
    stdin.off("resume", pause);
    if (!isPassedOn() || stdin.readableEnded) return;
    if (typed !== "") stdin.unshift(Buffer.from(typed));
    stdin.resume();
  };
}

export function questionLines(question: HostQuestion, code: number): string[] {
  const { skill, agent, action, pattern, choices, waitSeconds } = question;
  const meanings: Record<HostAnswer, string> = {
    once: "allow this connection",
    run: `allow ${pattern} for this run`,
    always: `always allow ${pattern} for this ${agent ? "agent in this project" : "skill"}`,
    no: `no, as after ${waitSeconds} s with no answer`,
  };
  const who = agent ? `The agent ${agent}` : skill ? `The skill ${skill.name}` : `The command ${action}`;
  return [
    FRESH_LINE,
    paint("bold", `Cordon: allow a connection to ${inline(describeTarget(question))}?`),
    `  ${inline(who)} is waiting, and no permission covers that host.`,
    ...choices.map(
      (answer) => `  ${answer === "no" ? "n  " : KEYS[answer] + code}  ${inline(meanings[answer])}`,
    ),
  ];
}

/** The answer at the end of a line. What stands before it was typed for the command, before the question came. */
export function answerIn(line: string, { choices }: HostQuestion, code: number) {
  if (/^no?$/i.test(line.trim())) return { answer: "no" as const, before: "" };
  const typed = line.trimEnd();
  const answer = choices.find((choice) => typed.toLowerCase().endsWith(KEYS[choice] + code));
  return answer && { answer, before: typed.slice(0, -(KEYS[answer] + code).length) };
}

/**
 * A yes ends in a number that is drawn for this question and that the command never sees. So keys that a person
 * types at an imitation of the question, or types ahead, cannot allow anything, and neither can a terminal's own
 * reply to an escape sequence. Every line that is no answer goes to the command afterwards.
 */
export function askAboutHost(question: HostQuestion, signal: AbortSignal): Promise<HostAnswer | "pending"> {
  const keyboard = heldOutput === undefined && !signal.aborted ? openKeyboard() : undefined;
  if (keyboard === undefined) return Promise.resolve("pending");
  const code = randomInt(10, 100);
  const giveBack = borrowKeyboard();
  const held: NonNullable<typeof heldOutput> = [];
  heldOutput = held;
  const prompt = () => process.stderr.write("Type one of these and press Enter: ");
  let [forCommand, unfinished, isShown] = ["", "", false];

  return new Promise((resolve) => {
    function close(answer: HostAnswer | "pending"): void {
      if (heldOutput !== held) return;
      heldOutput = undefined;
      keyboard?.destroy();
      if (isShown && answer === "pending")
        tell("", "Cordon: the question is closed, and nothing was allowed.");
      // If a reader has gone, the command learns of it at its next write.
      for (const write of held) write().catch(() => {});
      giveBack(forCommand + unfinished);
      resolve(answer);
    }

    function take(text: string): void {
      const lines = (unfinished + text).split(/\r\n?|\n/);
      unfinished = lines.pop()?.slice(0, MAX_KEPT_CHARACTERS) ?? "";
      const answers = lines.map((line) => (isShown ? answerIn(line, question, code) : undefined));
      const first = answers.findIndex((found) => found !== undefined);
      const kept = lines.map((line, index) => (index === first ? answers[index]?.before : `${line}\n`));
      if (forCommand.length < MAX_KEPT_CHARACTERS) forCommand += kept.join("");
      const found = answers[first];
      if (found) close(found.answer);
      else if (isShown && lines.length > 0) prompt();
    }

    signal.addEventListener("abort", () => close("pending"));
    keyboard.on("data", take).on("error", () => close("pending"));
    keyboard.on("end", () => close("no"));
    void sleep(process.stdout.isTTY ? 0 : PIPED_OUTPUT_MS).then(() => {
      if (heldOutput !== held) return;
      tell(...questionLines(question, code));
      prompt();
      isShown = true;
    });
  });
}
