// How a waiting run and an open console find each other. Both keep a file fresh in Cordon's own folder, so
// whatever a killed process leaves behind stops counting within seconds.
import { randomBytes } from "node:crypto";
import { readFileSync, rmSync, statSync, unlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { replaceFile } from "../config/index.js";
import { CordonError, systemCodeOf } from "../errors.js";
import type { HostAnswer } from "../policy/index.js";
import { listFolder, type Stores } from "../store/index.js";
import type { Caller } from "./caller.js";
import type { HostQuestion, HostReply } from "./host-question.js";

/** @stores questions/ Open consoles, and the questions that runs have put to them. */
const FOLDER = "questions";
const POLL_MS = 100;
const FRESH_MS = 10_000;
const ABANDONED_MS = 3_600_000;

type Kind = "console" | "question" | "reply";

export interface WaitingQuestion extends HostQuestion {
  id: string;
  /** When the wait ends. */
  expires: string;
}

const newId = (): string => randomBytes(12).toString("hex");

const pathOf = ({ cordonHome }: Stores, id: string, kind: Kind): string =>
  join(cordonHome, FOLDER, `${id}.${kind}`);

const ageOf = (path: string): number =>
  Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);

/** The other side may remove a file at any moment. */
function unlessGone<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (systemCodeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}

const read = <T>(path: string): T | undefined => unlessGone(() => JSON.parse(readFileSync(path, "utf8")));

const freshIds = (stores: Stores, kind: Kind): string[] =>
  listFolder(stores, FOLDER)
    .filter((name) => name.endsWith(`.${kind}`))
    .map((name) => name.slice(0, -kind.length - 1))
    .filter((id) => ageOf(pathOf(stores, id, kind)) < FRESH_MS);

export const isConsoleOpen = (stores: Stores): boolean => freshIds(stores, "console").length > 0;

/** A console's sign that it takes questions. It lapses unless it is renewed every few seconds. */
export function consolePresence(stores: Stores): { renew(): void; end(): void } {
  for (const name of listFolder(stores, FOLDER)) {
    const path = join(stores.cordonHome, FOLDER, name);
    if (ageOf(path) > ABANDONED_MS) rmSync(path, { force: true });
  }
  const path = pathOf(stores, newId(), "console");
  return { renew: () => replaceFile(path, ""), end: () => rmSync(path, { force: true }) };
}

/** Waits for an answer for as long as a console is open, or the question `isShown` somewhere else. */
export async function askInConsole(
  stores: Stores,
  question: HostQuestion,
  signal: AbortSignal,
  isShown = () => false,
): Promise<HostReply | undefined> {
  if (signal.aborted || !(isShown() || isConsoleOpen(stores))) return undefined;
  const id = newId();
  const [asked, replied] = [pathOf(stores, id, "question"), pathOf(stores, id, "reply")];
  const expires = new Date(Date.now() + question.waitSeconds * 1000).toISOString();
  replaceFile(asked, JSON.stringify({ ...question, id, expires } satisfies WaitingQuestion));
  try {
    while (await sleep(POLL_MS, true, { signal }).catch(() => false)) {
      const isOpen = isShown() || isConsoleOpen(stores);
      const reply = read<HostReply>(replied);
      if (reply || !isOpen) return reply;
      unlessGone(() => utimesSync(asked, new Date(), new Date()));
    }
    return undefined;
  } finally {
    for (const path of [asked, replied]) rmSync(path, { force: true });
  }
}

/** The questions that runs are waiting on, the one that ends soonest first. */
export const waitingQuestions = (stores: Stores): WaitingQuestion[] =>
  freshIds(stores, "question")
    .flatMap((id) => read<WaitingQuestion>(pathOf(stores, id, "question")) ?? [])
    .sort((a, b) => a.expires.localeCompare(b.expires));

/** Hands an answer to the run that waits for it, which logs it and makes it take effect. */
export function answerWaitingQuestion(stores: Stores, caller: Caller, id: string, answer: HostAnswer): void {
  const gone = new CordonError("NOT_FOUND", "That run is no longer waiting for an answer.", {
    fix: "Look at the run's receipt.",
  });
  const question = waitingQuestions(stores).find((one) => one.id === id);
  if (question === undefined) throw gone;
  if (!question.choices.includes(answer)) {
    throw new CordonError("BAD_INPUT", `A command with no skill cannot be answered with ${answer}.`, {
      fix: `Answer with one of: ${question.choices.join(", ")}.`,
    });
  }
  // Only one process can remove the file, so of two answers the first one counts.
  const isTaken = unlessGone(() => {
    unlinkSync(pathOf(stores, id, "question"));
    return true;
  });
  if (!isTaken) throw gone;
  const reply: HostReply = { answer, by: { channel: caller.channel, hasTerminal: caller.hasTerminal } };
  replaceFile(pathOf(stores, id, "reply"), JSON.stringify(reply));
}
