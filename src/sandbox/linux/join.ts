// The host's half of guest/join.pl: starts a later command in a sandbox that has outlasted its first.
import { readFileSync } from "node:fs";
import { Socket } from "node:net";
import { constants } from "node:os";
import { getSystemErrorName } from "node:util";
import { orUndefined } from "../../errors.js";
import type { Pipes } from "../output-and-timeout.js";
import type { SandboxPlan } from "../plan.js";
import type { Attempt } from "../request.js";
import type { Control } from "./control.js";
import type { Ending } from "./launch.js";
import { commandSettings, formatSettings } from "./launcher.js";

/**
 * Later commands that still have a process. Process 1 keeps a descriptor for each.
 * @limit Later commands running in a server's sandbox
 */
const MAX_JOINED = 128;
const LISTENING = "00010000";

export interface JoinedEnding extends Pick<Ending, "status" | "unstartable" | "broken"> {
  attempts: Attempt[];
  /** No process is left in the sandbox, which is therefore ending. */
  isLast: boolean;
}

export interface JoinedCommand {
  /** Call once, as for the first command. */
  openPipes(): Pipes;
  /** Reaches the command's own processes, and none that were there before. */
  signal(name: "SIGTERM" | "SIGKILL"): void;
  ended: Promise<JoinedEnding>;
  /** Resolves when what it left running has ended too. */
  gone: Promise<void>;
}

export interface Joinable {
  /** Takes only the command, its folder and its variables from the plan. Gives nothing if nothing was started. */
  start(plan: SandboxPlan, hasResult: boolean): Promise<JoinedCommand | undefined>;
  /** Whether a process listens on a Unix socket that has a path, which any sandbox with that folder could reach. */
  hasUnixSocket(): boolean;
}

interface Pending {
  pipes: (number | undefined)[];
  ending: JoinedEnding;
  onStart(hasStarted: boolean): void;
  onEnd(): void;
  onGone(): void;
}

const fromHex = (hex: string): string => Buffer.from(hex, "hex").toString();

function pipesOf([stdin, stdout, stderr, result]: Pending["pipes"]): Pipes {
  const reader = (fd?: number): Socket => new Socket({ fd, readable: true, writable: false });
  return {
    stdin: new Socket({ fd: stdin, readable: false, writable: true }),
    stdout: reader(stdout),
    stderr: reader(stderr),
    result: result === undefined ? undefined : reader(result),
  };
}

/** `pid` is process 1's on the host, and `over` resolves when the sandbox has ended. */
export function joinable(control: Control, pid: number, over: Promise<unknown>): Joinable {
  const commands = new Map<number, Pending>();
  let [lastId, isOver] = [0, false];
  const drop = (id: number): void => {
    const command = commands.get(id);
    commands.delete(id);
    command?.onStart(false);
    command?.onEnd();
    command?.onGone();
  };
  void over.then(() => {
    isOver = true;
    for (const id of commands.keys()) drop(id);
  });
  control.onMessage((wrapped) => {
    if (wrapped.event !== "joined") return;
    const { id, message } = wrapped;
    const command = commands.get(id);
    if (command === undefined) return;
    const { ending } = command;
    if (message.event === "pipe") command.pipes.push(control.takeSocket());
    if (message.event === "started") command.onStart(true);
    if (message.event === "unstartable") ending.unstartable = getSystemErrorName(-message.errno);
    if (message.event === "broken") ending.broken = fromHex(message.hex).trim();
    if (message.event === "attempt") {
      const { action, hex, by } = message;
      ending.attempts.push({ action, target: fromHex(hex), ...(by && { by }) });
    }
    if (message.event === "ended") {
      Object.assign(ending, { status: message.status, isLast: message.isLast });
      command.onEnd();
    }
    if (message.event === "refused" || message.event === "gone") drop(id);
  });

  return {
    async start(plan, hasResult) {
      if (isOver || commands.size >= MAX_JOINED) return undefined;
      const hex = Buffer.from(formatSettings(commandSettings(plan))).toString("hex");
      const id = ++lastId;
      const command: Pending = {
        pipes: [],
        ending: { status: constants.signals.SIGKILL, attempts: [], isLast: true },
        ...{ onStart() {}, onEnd() {}, onGone() {} },
      };
      const started = new Promise<boolean>((resolve) => (command.onStart = resolve));
      const ended = new Promise<JoinedEnding>((resolve) => (command.onEnd = () => resolve(command.ending)));
      const gone = new Promise<void>((resolve) => (command.onGone = resolve));
      commands.set(id, command);
      control.send({ join: id, pipes: hasResult ? 4 : 3, hex });
      if (!(await started)) return undefined;
      return {
        openPipes: () => pipesOf(command.pipes),
        signal: (name) => control.send({ signal: name === "SIGKILL" ? "KILL" : "TERM", id }),
        ended,
        gone,
      };
    },
    hasUnixSocket() {
      const table = isOver ? "" : orUndefined(() => readFileSync(`/proc/${pid}/net/unix`, "utf8"));
      // A table that cannot be read may have one.
      if (table === undefined) return true;
      return table.split("\n").some((row) => {
        const [, , , flags, , , , path = "@"] = row.split(/ +/);
        return flags === LISTENING && !path.startsWith("@");
      });
    },
  };
}
