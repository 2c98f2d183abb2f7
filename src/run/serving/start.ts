// The caller's side of a run that may stay up. A supervisor of its own holds the sandbox, and outlives the caller.

import { fork } from "node:child_process";
import { Readable } from "node:stream";
import { builtFile } from "../../config/index.js";
import type { AskAboutHost } from "../../egress/index.js";
import { CordonError } from "../../errors.js";
import { backendFor, requireLiveSandbox, requireProof, type Streams } from "../../sandbox/index.js";
import { beginStep } from "../../steps.js";
import type { Authorization } from "../authorization.js";
import { recoverWorkspaces } from "../folders.js";
import { termsOf } from "../metering.js";
import type { Prepared, Started } from "../sandboxes.js";
import type { Channel } from "./channel.js";
import type { Assignment, FromSupervisor, ToSupervisor } from "./messages.js";

/** Whether what the workload leaves running stays up. A grant is for one call, and a dry run may change nothing. */
export function mayServe({ permissions, workload, call, settings, account }: Authorization): boolean {
  if (!permissions.serve || backendFor(settings.level).name === "none") return false;
  requireLiveSandbox();
  return !workload.trial && !call.dryRun && !account.hasGrants;
}

export function assignmentOf(
  { authorization, host, request, network }: Prepared,
  streams: Streams,
): Assignment {
  const { id, workload } = authorization;
  const { skill, reference, digest, action } = workload;
  const {
    onConnection: _logged,
    connectBeside: _connected,
    resolve: _resolved,
    models: _models,
    metering: _metered,
    askAboutHost,
    ...policy
  } = network;
  // `process.env` is no plain object, and cannot be sent as it is.
  const env = { ...host.env };
  return {
    ...{ id, request, reference, digest, action, host: { ...host, env } },
    network: { ...policy, env },
    metering: authorization.metering && termsOf(authorization.metering),
    actor: authorization.caller.actor,
    skill: skill && { name: skill.name, root: skill.root },
    mayAskAboutHosts: askAboutHost !== undefined,
    streams: { result: streams.result, endsSuffice: streams.endsSuffice },
  };
}

type Answer = Extract<FromSupervisor, { type: "returned" | "apart" }>;

/** Joins the caller's streams and questions to the supervisor. Gives nothing if that ends without a result. */
export function converse(child: Channel, streams: Streams, ask?: AskAboutHost): Promise<Answer | undefined> {
  const send = (message: ToSupervisor): void => void child.send?.(message, () => {});
  const { stdin = "", signals = [] } = streams;
  const input = typeof stdin === "string" ? Readable.from([Buffer.from(stdin)]) : stdin;
  const sendInput = (chunk?: Buffer | string): void => {
    input.pause();
    send({ type: "input", chunk: chunk === undefined ? undefined : Buffer.from(chunk) });
  };
  const cancel = (): void => send({ type: "cancel" });
  const questions = new Map<number, AbortController>();
  let endStep: (() => void) | undefined;
  input.pause().on("data", sendInput).on("end", sendInput);
  if (input.readableEnded) sendInput();
  for (const signal of signals) signal.addEventListener("abort", cancel);
  if (signals.some(({ aborted }) => aborted)) cancel();

  return new Promise<Answer | undefined>((resolve, reject) => {
    child.on("error", reject).on("disconnect", () => resolve(undefined));
    child.on("message", async (message: FromSupervisor) => {
      switch (message.type) {
        case "input-wanted":
          return void input.resume();
        case "step":
          endStep?.();
          endStep = message.text === undefined ? undefined : beginStep(message.text);
          return;
        case "output": {
          const write = async () => streams.onOutput?.(message.stream, Buffer.from(message.chunk));
          const isBroken = await write().then(
            () => false,
            () => true,
          );
          return send({ type: "output-written", stream: message.stream, isBroken });
        }
        case "host-question": {
          const question = new AbortController();
          questions.set(message.id, question);
          const answer = await ask?.(message.host, question.signal).catch(() => undefined);
          return send({ type: "host-answer", id: message.id, answer });
        }
        case "host-question-withdrawn":
          return questions.get(message.id)?.abort();
        case "returned":
        case "apart":
          return resolve(message);
        case "failed":
          return reject(new CordonError(message.error.code, message.error.message, message.error));
      }
    });
  }).finally(() => {
    endStep?.();
    input.off("data", sendInput).off("end", sendInput).pause();
    for (const signal of signals) signal.removeEventListener("abort", cancel);
    for (const question of questions.values()) question.abort();
  });
}

export async function runSupervised(prepared: Prepared, streams: Streams): Promise<Started> {
  const { services, host, network, authorization } = prepared;
  await requireProof(host);
  // In a session of its own, and with none of the caller's streams, it holds up no terminal and no pipe.
  const child = fork(builtFile("supervisor.mjs"), [authorization.id], {
    ...{ env: { NODE_OPTIONS: process.env.NODE_OPTIONS }, execArgv: [], cwd: "/", detached: true },
    ...{ serialization: "advanced", stdio: ["ignore", "ignore", "ignore", "ipc"] },
  });
  const gone = new Promise((resolve) => child.once("exit", resolve).once("error", resolve));
  const send = (message: ToSupervisor) => new Promise((sent) => child.send(message, sent));
  try {
    void send({ type: "start", assignment: assignmentOf(prepared, streams) });
    const answer = await converse(child, streams, network.askAboutHost);
    if (answer?.type !== "returned") {
      await gone;
      await recoverWorkspaces(services);
      throw new CordonError("RUN_FAILED", "The run's supervisor was killed, which ended the run.", {
        fix: `To take back what it changed: cordon undo ${authorization.id}`,
      });
    }
    const { changeReport, connections, ports, ...sandbox } = answer.result;
    // The supervisor notices only what is withdrawn after its own start.
    if (ports && !(await authorization.isStillAllowed())) {
      const message = "The skill's permissions were withdrawn while it ran, so it was stopped.";
      throw new CordonError("CANCELLED", message, { fix: "Run it again." });
    }
    if (ports) await send({ type: "detach" });
    else await gone;
    return {
      ...sandbox,
      supervised: { connections, ports },
      applyChanges: async () => changeReport,
      dispose: async () => {},
    };
  } finally {
    // A supervisor that loses its caller before `detach` ends its run.
    if (child.connected) child.disconnect();
    child.unref();
  }
}
