import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import type { Cordon } from "../../api/index.js";
import { CordonError } from "../../errors.js";
import { outputWriter } from "../call-options.js";
import { define, openHere, openReadOnly, report, stopSignal, wantsJson } from "../define.js";
import { changeLines } from "../receipt-view.js";
import { clip, inline, print, table, tell, warn } from "../terminal.js";

type Run = Awaited<ReturnType<Cordon["ps"]>>[number];

const FOLLOW_MS = 200;
const COMMAND_WIDTH = 60;
const LOST = "Its supervisor was killed.";

function listLines(runs: Run[]): string[] {
  const rows = runs.map(({ id, skill, running, pid, ports, project, action }) => [
    ...[id, skill ?? "-", running ? String(pid) : "ended"],
    (running && ports.map(({ url }) => url).join(" ")) || "-",
    ...[project, clip(action, COMMAND_WIDTH)],
  ]);
  const [heading = "", ...lines] = table([["RUN", "SKILL", "PID", "PORTS", "PROJECT", "COMMAND"], ...rows]);
  const withReasons = runs.flatMap(({ running, ended }, index) => [
    lines[index] ?? "",
    ...(running ? [] : [`  ${inline(ended?.reason ?? LOST)}`]),
  ]);
  return [heading, ...withReasons];
}

const stoppedLines = ({ id, ended }: Run): string[] => [
  `Stopped ${id}.`,
  ...changeLines(`Changed (cordon undo ${id}):`, ended?.changes ?? []),
  ...changeLines("Held back:", ended?.held ?? []),
  ...(ended?.error ? [`  ${inline(ended.error.fix)}`] : []),
];

async function printLog(cordon: Cordon, target: string, follow: boolean): Promise<void> {
  const signal = stopSignal();
  let part = await cordon.logs(target);
  if (wantsJson()) return report(part, () => {});
  if (part.from > 0) tell(`The first ${part.from} bytes are left out.`);
  for (;;) {
    await outputWriter()?.("stdout", Buffer.from(part.text));
    if (!follow || signal.aborted || (!part.running && part.text === "")) return;
    if (part.text === "") await sleep(FOLLOW_MS);
    part = await cordon.logs(part.id, { from: part.to });
  }
}

export function addBackgroundCommands(program: Command): void {
  define(program, "ps [run-or-skill]", "list the agents and servers that are running", [
    "cordon ps",
    "cordon ps preview --all",
  ])
    .option("-a, --all", "also list those that have ended, and why")
    .action(async (target: string | undefined, flags: { all?: boolean }) => {
      await using cordon = await openReadOnly();
      const runs = await cordon.ps(target, flags);
      const none = flags.all
        ? "No run has stayed up."
        : "Nothing is running. `cordon ps --all` lists what has ended.";
      report({ runs }, () => print(...(runs.length > 0 ? listLines(runs) : [none])));
    });

  define(program, "logs <run-or-skill>", "print a server's output, by its run or its skill", [
    "cordon logs preview",
    "cordon logs mjl2k0aa-3f9c1b --follow",
  ])
    .option("-f, --follow", "go on printing until the run ends")
    .action(async (target: string, flags: { follow?: boolean }) => {
      if (flags.follow && wantsJson())
        throw new CordonError("BAD_INPUT", "--json prints one document, so it cannot follow a log.", {
          fix: "Leave out one of the two flags.",
        });
      await using cordon = await openReadOnly();
      await printLog(cordon, target, flags.follow === true);
    });

  define(program, "stop <run-or-skill>", "stop a run, or all of a skill's runs in this project", [
    "cordon stop preview",
    "cordon stop mjl2k0aa-3f9c1b",
  ]).action(async (target: string) => {
    await using cordon = await openHere();
    const stopped = await cordon.stop(target);
    report({ stopped }, () => {
      warn(stopped.flatMap(({ ended }) => ended?.warnings ?? []));
      print(...(stopped.length > 0 ? stopped.flatMap(stoppedLines) : ["Nothing was running."]));
    });
  });
}
