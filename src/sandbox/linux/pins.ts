// The host's end of its talk with guest/live.pl, which keeps a live workspace's mounts in place.
import { constants } from "node:fs";
import { PACKAGE_FOLDERS, PROTECTED_FIRST_NAMES } from "../../policy/index.js";
import { MAX_PINS } from "../live/view.js";
import { INSIDE, type SandboxPlan } from "../plan.js";
import type { Control } from "./control.js";
import type { Architecture, Syscall } from "./syscalls.js";

/** An editor has this long to rename its temporary file before the run can open it. */
const YOUNG_SECONDS = 0.2;
/**
 * The files that process 1 remembers as the run's own, and as many that it remembers as checked.
 * @limit Files remembered as the run's own; earlier ones are checked as yours
 */
const MAX_OWN_FILES = 200_000;
/** @limit All stand-ins for hidden files, with git's versions of protected ones */
const COVER_BYTES = 64 * 2 ** 20;
/**
 * Process 1 keeps a descriptor for each protected file that git adds.
 * @limit Protected files that git adds; it then fails with "Too many open files"
 */
const MAX_ADDED_BY_GIT = 500;

const CALLS: Syscall[] = [
  ...(["inotify_init1", "inotify_add_watch", "clock_gettime", "fcntl", "openat", "openat2"] as const),
  ...([
    "open_tree",
    "mount_setattr",
    "move_mount",
    "umount2",
    "unlinkat",
    "renameat2",
    "newfstatat",
  ] as const),
];

/** A file that the user has made or changed, or a pinned one that they have saved. */
export type FileQuestion = "newcomer" | "readOnly" | "standIn" | "forGit";
/** The others ask the host to save git's settings, or to rename an entry. That one has two paths, with a NUL between. */
export type Question = FileQuestion | "settings" | "rename";

export type Answer =
  | { reply: "shown" | "readOnly" | "hidden" | "saved" | "refused" }
  /** The content is in Latin-1, so that it keeps every byte. */
  | { reply: "standIn" | "forGit"; content: string };

/** A mount could not be put back, a new secret could not be hidden, or the run may have got at an unmounted file. */
export type Breach = "lost" | "exposed" | "reached";

/** What git last did at a protected path. A file that it `made` is real, unless that has been held back since. */
export type GitChange = "written" | "removed" | "made" | "none";

export type PinMessage =
  | { event: "question"; about: Question; hex: string }
  | { event: "claimed"; isUsers: boolean; hex: string }
  | { event: "leftAlone"; change: GitChange; hex: string }
  | { event: "unpinned"; why: Breach; hex: string };

export type PinRequest =
  | { reply: Answer["reply"]; hex: string }
  | { check: string }
  | { claim: string }
  | { rewrite: string; hex: string };

export interface PinListener {
  /** Every call of the run that names a file waits for this. */
  answer(about: Question, path: string): Answer;
  /** The answer to `claim`. A file that is the user's has been pinned. */
  claimed(path: string, isUsers: boolean): void;
  /** Git tried to change a protected file, which stays as it is. */
  leftAlone(path: string, change: GitChange): void;
  /** Process 1 has killed every other process. */
  breached(why: Breach, path: string): void;
}

export interface PinChannel {
  /** Call it once. What process 1 has said until then is passed on first. */
  listen(listener: PinListener): void;
  /** Has a new entry hidden, unless it is the run's own. */
  check(path: string): void;
  /** Asks whether a new protected file is the user's. */
  claim(path: string): void;
  /** Gives a file of Cordon's own in the sandbox other content. */
  rewrite(path: string, content: string): void;
}

export function pinSettings({ live }: SandboxPlan, arch: Architecture): Record<string, (string | number)[]> {
  if (live === undefined) return {};
  return {
    ...Object.fromEntries(CALLS.map((name) => [`syscall.${name}`, [arch.number(name)]])),
    pin: live.pins.map(({ kind, path }) => `${kind} ${path}`),
    started: [live.sinceMs / 1000],
    packageFolder: [...PACKAGE_FOLDERS],
    coverFolder: [INSIDE.covers],
    coverBytes: [COVER_BYTES],
    youngSeconds: [YOUNG_SECONDS],
    maxPins: [2 * MAX_PINS],
    maxOwnFiles: [MAX_OWN_FILES],
    maxAddedByGit: [MAX_ADDED_BY_GIT],
    protectedName: PROTECTED_FIRST_NAMES,
    statCall: [arch.number("newfstatat"), arch.older.stat ?? -1, arch.older.lstat ?? -1],
    noFollow: [constants.O_NOFOLLOW],
    onlyFolder: [constants.O_DIRECTORY],
    rmdir: [arch.older.rmdir ?? -1],
  };
}

const hexOf = (text: string, encoding?: "latin1"): string => Buffer.from(text, encoding).toString("hex");

export function pinChannel(control: Control): PinChannel {
  const early: PinMessage[] = [];
  let listener: PinListener | undefined;
  const hear = (message: PinMessage): void => {
    if (listener === undefined) return void early.push(message);
    const path = Buffer.from(message.hex, "hex").toString();
    if (message.event === "claimed") listener.claimed(path, message.isUsers);
    if (message.event === "leftAlone") listener.leftAlone(path, message.change);
    if (message.event === "unpinned") listener.breached(message.why, path);
    if (message.event !== "question") return;
    const answer = listener.answer(message.about, path);
    control.send({ reply: answer.reply, hex: "content" in answer ? hexOf(answer.content, "latin1") : "" });
  };
  control.onMessage((message) => {
    const { event } = message;
    if (event === "question" || event === "claimed" || event === "leftAlone" || event === "unpinned")
      hear(message);
  });
  return {
    listen(given) {
      listener = given;
      early.splice(0).forEach(hear);
    },
    check: (path) => control.send({ check: hexOf(path) }),
    claim: (path) => control.send({ claim: hexOf(path) }),
    rewrite: (path, content) => control.send({ rewrite: hexOf(path), hex: hexOf(content) }),
  };
}
