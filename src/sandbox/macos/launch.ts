// The host's half of guest/seatbelt.pl.
import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import { builtFile } from "../../config/index.js";
import { CordonError } from "../../errors.js";
import type { Limits } from "../../policy/index.js";
import { signalProcess } from "../host/processes.js";
import { type JobControl, type TerminalRequest, terminalStream } from "../job.js";
import type { Ending, Launched } from "../linux/launch.js";
import { SEATBELT_PROGRAMS } from "../platform.js";
import type { Command } from "./command.js";
import { userProcesses } from "./libsystem.js";
import { endRun, samplerOf, signalRun } from "./processes.js";
import { type Profile, profileArguments } from "./profile.js";
import type { OwnTerminal } from "./terminal.js";

type Terminal = TerminalRequest & OwnTerminal;

/** The kernel counts all of a user's processes, and their other programs come and go. */
const SPARE_PROCESSES = 256;
const UNSTARTABLE_CODE = { ENOENT: 127, EACCES: 126 };

/** macOS's Perl cannot set limits. One that cannot be set is already lower. The watcher comes before the last two. */
const limitLine = (limits: Limits): string =>
  [
    "-c 0",
    `-f ${Math.ceil(limits.fileMb * 1024)}`,
    `-u ${userProcesses().length + limits.processes + SPARE_PROCESSES}`,
    ...(limits.cpuSeconds ? [`-t ${Math.ceil(limits.cpuSeconds) + 1}`] : []),
  ]
    .map((limit) => `ulimit ${limit} 2>/dev/null; `)
    .join("");

function settingsFor(command: Command, profile: Profile, result: boolean, terminal?: Terminal): string {
  const words = [SEATBELT_PROGRAMS.sandbox, ...profileArguments(profile), ...command.words];
  const lines = [
    `cwd=${command.cwd}`,
    `result=${Number(result)}`,
    ...(terminal ? [`terminal=${terminal.path}`, `size=${terminal.rows} ${terminal.columns}`] : []),
    ...(terminal?.descriptors ?? []).map((fd) => `terminalDescriptor=${fd}`),
    ...(command.unstartable ? [`refuse=${UNSTARTABLE_CODE[command.unstartable]}`] : []),
    ...words.map((word) => `argument=${word}`),
    ...Object.entries(command.env).map(([name, value]) => `variable=${name}=${value}`),
  ];
  if (lines.some((line) => line.includes("\0")))
    throw new CordonError("BAD_INPUT", "An argument or a variable holds a NUL character.", {
      fix: "Remove it.",
    });
  return `${lines.join("\0")}\0\0`;
}

export async function launch(options: {
  command: Command;
  profile: Profile;
  tag: string;
  limits: Limits;
  result: boolean;
  terminal?: Terminal;
}): Promise<Launched> {
  const { command, profile, tag, limits, result, terminal } = options;
  const settings = settingsFor(command, profile, result, terminal);
  const launcher = [SEATBELT_PROGRAMS.perl, builtFile("guest", "seatbelt.pl")];
  const child = spawn("/bin/bash", ["--norc", "-c", `${limitLine(limits)}exec "$@"`, "bash", ...launcher], {
    cwd: "/",
    env: {},
    detached: true,
    stdio: ["pipe", "pipe", "pipe", "pipe", "pipe"],
  });
  const control = child.stdio[4] as Socket;
  const pipes = {
    stdin: child.stdin,
    stdout: child.stdout,
    stderr: child.stderr,
    result: child.stdio[3] as Socket,
  };
  child.on("error", () => control.destroy());
  control.on("error", () => {}).write(settings);

  const ending: Ending = { status: constants.signals.SIGKILL, peakKb: 0, unstartable: command.unstartable };
  const closed = new Promise<undefined>((resolve) => control.on("close", () => resolve(undefined)));
  let isSuspended = false;
  let onSuspended = (): void => {};
  const suspend = (): void => {
    if (isSuspended) return;
    isSuspended = true;
    signalRun(tag, "SIGSTOP");
    onSuspended();
  };
  const started = new Promise<number>((resolve) => {
    createInterface({ input: control })
      .on("error", () => {})
      .on("line", (line) => {
        const [event, value] = line.split(" ");
        if (event === "started") resolve(Number(value));
        if (event === "stopped") suspend();
        if (event !== "ended") return;
        ending.status = Number(value);
        control.destroy();
      });
  });
  const pid = await Promise.race([started, closed]);
  if (pid === undefined) {
    for (const pipe of Object.values(pipes)) pipe.destroy();
    throw new CordonError(
      "SANDBOX_UNAVAILABLE",
      "The sandbox's launcher did not start, so nothing was run.",
      {
        fix: `Check that ${SEATBELT_PROGRAMS.perl} works.`,
      },
    );
  }

  const ended = closed.then(async () => {
    if (await endRun(tag)) return ending;
    for (const pipe of Object.values(pipes)) pipe.destroy();
    // As a run that was killed, it has none of its changes applied.
    return { ...ending, status: constants.signals.SIGKILL };
  });
  const job: JobControl = {
    terminal: terminal && terminalStream(terminal.fd),
    resize: ({ rows, columns }) => void (control.writable && control.write(`${rows} ${columns}\n`)),
    signal: (name) => void (control.destroyed || signalProcess(-pid, name)),
    suspend,
    onSuspended(listener) {
      onSuspended = listener;
    },
    resume() {
      isSuspended = false;
      signalRun(tag, "SIGCONT");
    },
  };
  return {
    job,
    openPipes: () => pipes as ReturnType<Launched["openPipes"]>,
    signal(name) {
      // Until its profile is in force, the command is known only by its id.
      if (signalRun(tag, name) === 0 && !control.destroyed) signalProcess(pid, name);
    },
    sample: samplerOf(tag, pid),
    ended,
    gone: ended.then(() => {}),
    holdHost: (held) => child[held ? "ref" : "unref"](),
  };
}
