// Runs a later command in a live sandbox that is already up. Its streams, time limit, exit code and attempts are its own.
import { lstatSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { orUndefined } from "../../errors.js";
import type { ChangeReport, FileChange } from "../../workspace/index.js";
import { gatherFacts } from "../host/facts.js";
import { explainSetupError } from "../linux/obstacles.js";
import { connectPipes, type Supervision, supervise } from "../output-and-timeout.js";
import { planSandbox } from "../plan.js";
import type { Host, Outcome, SandboxRequest, Streams } from "../request.js";
import { RunClock } from "../run-clock.js";
import type { LiveResult, LiveRun } from "./run.js";

/**
 * Many programs have a helper that ends just after they do.
 * @limit Waiting for leftover processes to end
 */
const LEFTOVER_MS = 100;
/** Output that was written before the command ended is waited for in this many short turns at most. */
const DRAIN = { turns: 20, ms: 10 };

export interface JoinedStreams extends Streams {
  /** Resolves when a command that has left processes behind may return, as when one of them listens. */
  settled(): Promise<unknown>;
  /** The paths that have been moved out of the workspace since the command started. */
  heldSince(): string[];
}

export interface JoinedResult extends LiveResult {
  /** Whether processes that it started are still running. */
  hasLeftovers: boolean;
}

/** The run may end at any moment, and then only its last report is whole. */
async function changesOf(run: LiveRun): Promise<ChangeReport> {
  const soFar = run.isOver()
    ? undefined
    : await run.sandbox.changesSoFar().catch((error: unknown) => {
        if (!run.isOver()) throw error;
      });
  return soFar && !run.isOver() ? soFar : (await run.ended).changeReport;
}

/** Takes the state of a run's changes, and gives a function that keeps only those of a later report that are new. */
function changesFrom(before: ChangeReport, project: string) {
  const versionOf = ({ path }: FileChange): string | undefined =>
    orUndefined(() => {
      const { ino, ctimeNs, size } = lstatSync(resolve(project, path), { bigint: true });
      return `${ino} ${ctimeNs} ${size}`;
    });
  const earlier = new Map(before.changes.map((one) => [one.path, { ...one, version: versionOf(one) }]));
  const wasHeld = new Set(before.held.map(({ path }) => path));
  return (now: ChangeReport, heldSince: string[]): ChangeReport => {
    const listed = new Set(now.changes.map(({ path }) => path));
    // A path that the run had added and that has gone again is no change of the run's, but is one of the command's.
    const reverted = before.changes.filter(({ path }) => !listed.has(path));
    const changes = [...now.changes, ...reverted].flatMap((change): FileChange[] => {
      const [old, version] = [earlier.get(change.path), versionOf(change)];
      if (old === undefined) return [change];
      if (old.version === version) return [];
      return [{ ...change, kind: version === undefined ? "deleted" : old.version ? "modified" : "added" }];
    });
    const held = now.held.filter(({ path }) => !wasHeld.has(path) || heldSince.includes(path));
    const ifHeld = held.length > 0 ? {} : { fixes: [], shortfall: undefined };
    return { ...now, changes, held, discarded: [], storedBytes: 0, ...ifHeld };
  };
}

/**
 * The caller must have checked that the request allows exactly what the run's did, since the command gets the run's
 * mounts and network. Gives nothing if the command was not started, as when the run has just ended.
 */
export async function runJoined(
  run: LiveRun,
  host: Host,
  request: SandboxRequest,
  streams: JoinedStreams,
): Promise<JoinedResult | undefined> {
  const since = performance.now();
  const { sandbox } = run;
  const { launched, layerMode } = sandbox;
  const { command: words, cwd, env } = planSandbox(request, gatherFacts(host, request));
  const plan = sandbox.plan && { ...sandbox.plan, command: words, cwd, env };
  const newChangesIn = changesFrom(await changesOf(run), host.project);
  const command = plan && (await launched.later?.start(plan, streams.result === true));
  if (command === undefined) return undefined;

  const clock = streams.clock ?? new RunClock();
  const own = supervise(request.permissions.limits, { ...streams, clock }, command.signal);
  let [hasReturned, chunks, writing]: [boolean, number, unknown] = [false, 0, undefined];
  const take: Supervision["take"] = (name, chunk) => {
    if (hasReturned) return run.takeOutput(name, chunk);
    const taken = own.take(name, chunk);
    [chunks, writing] = [chunks + 1, taken?.catch(() => {})];
    return taken;
  };
  const drain = connectPipes(command.openPipes(), streams.stdin, { ...own, take });
  const { status, attempts, isLast, broken, unstartable } = await command.ended;
  const wallMs = Math.round(performance.now() - since);
  own.end();
  const drained = drain();
  const isGone = (): Promise<boolean> =>
    Promise.race([command.gone.then(() => true), sleep(LEFTOVER_MS, false)]);
  const signal = status & 0x7f;
  if (!(await isGone()) && signal === 0) await Promise.race([streams.settled(), command.gone]);
  // The server may have been handed the command's pipes, so their end cannot be waited for.
  for (let turn = 0, seen = -1; turn < DRAIN.turns && seen !== chunks; turn++) {
    seen = chunks;
    await writing;
    await Promise.race([drained, sleep(DRAIN.ms)]);
  }
  hasReturned = true;
  const { stoppedBy, ...output } = own.collected();
  // As with a first command, one that was cut off leaves nothing running.
  if (stoppedBy || signal !== 0) command.signal("SIGKILL");
  if (broken) throw explainSetupError(broken);

  const hasLeftovers = !(await isGone());
  const ended = isLast || run.isOver() ? await run.ended : undefined;
  const outcome: Outcome = {
    ...output,
    ...{ exitCode: signal ? 128 + signal : status >> 8, signalled: signal !== 0, attempts, unstartable },
    stoppedBy: stoppedBy ?? (signal ? ended?.outcome.stoppedBy : undefined),
    ...(signal !== 0 && { failure: ended?.outcome.failure, exposed: ended?.outcome.exposed }),
    outOfProcesses: false,
    usage: { wallMs, peakMemoryMb: Math.ceil(run.peakMemoryMb()) },
    limitsBy: launched.cgroup ? "cgroup" : "watcher",
  };
  const changeReport = newChangesIn(await changesOf(run), streams.heldSince());
  return { outcome, changeReport, plan, layerMode, hasLeftovers };
}
