// The host's half of guest/job.pl.
import { constants } from "node:os";
import { type JobControl, terminalStream } from "../job.js";
import type { Control } from "./control.js";

export function controlJob(control: Control): JobControl {
  const job: JobControl = {
    resize: ({ rows, columns }) => control.send({ rows, columns }),
    signal: (name) => control.send({ signal: constants.signals[name] }),
    suspend: () => control.send({ suspended: true }),
    onSuspended: (listener) => control.onMessage(({ event }) => event === "suspended" && listener()),
    resume: () => control.send({ suspended: false }),
  };
  control.onMessage(({ event }) => {
    const fd = event === "terminal" ? control.takeSocket() : undefined;
    if (fd !== undefined) job.terminal = terminalStream(fd);
  });
  return job;
}
