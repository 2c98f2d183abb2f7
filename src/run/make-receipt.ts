// Makes a run's receipt from its events.
import * as z from "zod";

import { redactedStart, valuesToMask } from "../audit/index.js";
import { Refusal } from "../egress/index.js";
import { CordonError, messageOf } from "../errors.js";
import { isCollection, parseJson, stringifyJson } from "../json.js";
import { backendFor, type SandboxRequest } from "../sandbox/index.js";
import { NO_CHANGES } from "../workspace/index.js";
import type { Authorization, MissingPackages } from "./authorization.js";
import { reportSurvivors } from "./background.js";
import { listDenials } from "./denials/list.js";
import { connectionDenials, forReceipt } from "./denials/network.js";
import type { Denial, Ended } from "./denials/observed.js";
import { causeFirst } from "./error-output.js";
import { eventsOfType, type ProcessExit, type RunEvent } from "./events.js";
import { homeFileWarnings, homeResultError, lastingFolderWarnings, resultInHome } from "./home-output.js";
import { MAX_RESULT_DEPTH, nestsTooDeep, type Receipt } from "./receipt.js";
import { mentionedPaths, misplacedOutput } from "./stray-output.js";
import { incompleteCopyWarnings, withReadFixes } from "./unseen-files.js";
import type { McpWorkload, ServerAnswer, Workload } from "./workload.js";

const MAX_ERROR_CHARACTERS = 500;

/** Spares `stdoutIsOutput` from parsing a large result again. */
const readFromStdout = new WeakSet<object>();

function parseOutput(workload: Workload, run: Ended): { output: unknown; problem?: string } {
  if (workload.tool === undefined || run.outcome.exitCode !== 0) return { output: null };
  const isHandler = workload.tool.function !== undefined;
  const text = isHandler ? run.outcome.result : run.outcome.stdout;
  if (isHandler && text === "") return { output: null, problem: "ended without returning a result" };
  try {
    const output: unknown = parseJson(text);
    if (!isHandler && isCollection(output)) readFromStdout.add(output);
    return nestsTooDeep(output)
      ? { output: null, problem: `gave JSON over ${MAX_RESULT_DEPTH} levels deep` }
      : { output };
  } catch (error) {
    return { output: null, problem: `did not print JSON (${messageOf(error)})` };
  }
}

function failureOf(
  workload: Workload,
  run: Ended,
  cause: Denial | undefined,
  problem: string | undefined,
  masked: string[],
): CordonError | undefined {
  const { outcome, changeReport } = run;
  const name = workload.tool
    ? `The tool ${workload.tool.name}`
    : workload.kind === "agent"
      ? "The agent"
      : "The command";
  const untouched =
    changeReport.changes.length > 0 && !changeReport.applied ? " Its changes were not applied." : "";
  if (outcome.stoppedBy === "cancel") {
    return new CordonError("CANCELLED", `${name} was cancelled.${untouched}`, { fix: "Run it again." });
  }
  if (outcome.failure) return new CordonError(outcome.failure.code, outcome.failure.message, outcome.failure);
  if (outcome.exposed) {
    const message = `${name} was stopped because ${outcome.exposed} came into its view and could not be hidden.`;
    return new CordonError("PROTECTED_PATH", message + untouched, { fix: "Run it again." });
  }
  if (cause && (outcome.stoppedBy || changeReport.cutShort)) {
    return new CordonError(
      "LIMIT_EXCEEDED",
      `${name} was stopped at its limit, ${cause.target}.${untouched}`,
      cause,
    );
  }
  if (outcome.unstartable) {
    const why =
      outcome.unstartable === "ENOENT"
        ? "was not found in the sandbox"
        : `cannot be run (${outcome.unstartable})`;
    return new CordonError("RUN_FAILED", `${run.command[0]} ${why}.`, {
      fix: cause?.fix ?? "Install it, or correct its name.",
    });
  }
  if (outcome.exitCode !== 0) {
    const said = causeFirst(outcome.stderr, MAX_ERROR_CHARACTERS, masked);
    const fix = cause && (cause.guess ? `${cause.fix}  # its code reads this variable` : cause.fix);
    return new CordonError(
      "RUN_FAILED",
      `${name} exited with code ${outcome.exitCode}${said ? `: ${said}` : "."}`,
      {
        fix: fix ?? "Cordon saw nothing denied; its error output may say why.",
      },
    );
  }
  const { shortfall } = changeReport;
  if (shortfall) return new CordonError(shortfall.code, shortfall.message, shortfall);
  if (problem === undefined) return undefined;
  return new CordonError("RUN_FAILED", `${name} ${problem}.`, {
    fix: "A handler must return a value, and an entry point print one JSON document. Use `cordon exec` for other scripts.",
  });
}

function processReceipt(
  { workload, host, variablesRead, withheldKeys, withheldLogin }: Authorization,
  run: Ended & SandboxRequest,
  { sandbox, answer, supervised, agent, warning }: ProcessExit,
  warnings: string[],
): Receipt {
  const { id, outcome, changeReport, permissions, level } = run;
  const { output, problem } = parseOutput(workload, run);
  const misplaced = misplacedOutput(workload, run, sandbox.plan?.cwd ?? host.cwd, host);
  const { plan, layerMode } = sandbox;
  const failed = outcome.exitCode !== 0 || answer?.result?.isError === true || answer?.refusal !== undefined;
  const { homeFiles = [] } = run;
  const inHome =
    plan && homeFiles.length > 0 ? resultInHome(homeFiles, mentionedPaths(workload, run), plan) : undefined;
  const scene = plan && {
    ...run,
    plan,
    host,
    layerMode,
    failed,
    instructions: workload.skill?.instructions,
    withheldKeys,
    withheldLogin,
    isAgent: agent !== undefined,
    meantForHome: inHome?.path,
  };
  const { denials, cause, ...listed } = listDenials(run, scene, variablesRead, misplaced?.fix);
  const masked = valuesToMask(permissions.env, host.env);
  const homeError =
    inHome &&
    homeResultError(
      inHome,
      denials.find(({ target }) => target.endsWith(`/${inHome.path}`)),
      host.userHome,
    );
  const stopped =
    agent?.stoppedFor && new CordonError("CANCELLED", agent.stoppedFor, { fix: "Start the agent again." });
  // An agent has no one result that could be in the wrong place.
  const strayResult = agent ? undefined : (misplaced ?? homeError ?? run.inTmp?.error);
  const own = stopped || failureOf(workload, run, cause, problem, masked);
  const { shortfall } = changeReport;
  // Accepting what was held back cannot finish a job whose other half went to the private home folder.
  const isOnlyHeld = shortfall?.code === "PROTECTED_PATH" && own?.message === shortfall.message;
  const failure = isOnlyHeld && homeError && !agent ? homeError : (own ?? strayResult);
  const survivors = agent ? { denials: [], warnings: agent.warnings } : reportSurvivors(run);
  const receipt: Receipt = {
    id,
    ok: failure === undefined,
    skill: workload.skill?.name ?? null,
    tool: workload.tool?.name ?? null,
    digest: workload.skill?.digest ?? null,
    exitCode: outcome.exitCode,
    output,
    stdout: outcome.stdout,
    stderr: outcome.stderr,
    changes: changeReport.changes,
    applied: changeReport.applied,
    held: changeReport.held,
    discarded: changeReport.discarded,
    denials: [...denials, ...survivors.denials],
    connections: run.connections.map(forReceipt),
    ...(supervised?.ports && { serving: { ports: supervised.ports } }),
    ...(supervised?.joined && { joined: supervised.joined }),
    usage: outcome.usage,
    permissions,
    sandbox: {
      backend: backendFor(level).name,
      level,
      workspace:
        supervised || (agent && backendFor(level).canStayUp) ? "live" : (sandbox.layerMode ?? "direct"),
      limitsBy: outcome.limitsBy,
      ...(sandbox.warm && { warm: true }),
    },
    warnings: [
      ...warnings,
      ...(warning ? [warning] : []),
      ...listed.warnings,
      ...survivors.warnings,
      ...(run.inTmp?.warnings ?? []),
      ...(run.inTmp?.error && failure !== run.inTmp.error ? [run.inTmp.error.message] : []),
      ...changeReport.warnings,
      ...(sandbox.plan ? incompleteCopyWarnings(sandbox.plan, run.reference) : []),
      ...(failure && failure === homeError ? [] : homeFileWarnings(homeFiles)),
      ...(plan ? lastingFolderWarnings(run, plan) : []),
      // A failure of the command's own is the error, and must not hide that its changes are waiting.
      ...(shortfall && failure?.message !== shortfall.message && changeReport.held.length === 0
        ? [`${shortfall.message} ${shortfall.fix}`]
        : []),
      ...(level === 1 ? ["Level 1: this ran with no sandbox, with all your files and network."] : []),
    ],
    error: failure?.toJSON(),
  };
  return workload.kind === "mcp" ? asServerReceipt(receipt, workload, answer ?? {}, masked) : receipt;
}

/** A denial that was seen is a surer cause of a failure, and keeps its place as the fix. */
function withMissingPackages(receipt: Receipt, { names, areNeeded, fix }: MissingPackages): Receipt {
  const { error, denials } = receipt;
  const why = areNeeded ? "the skill uses" : "the skill's instructions name";
  const warnings = [
    ...receipt.warnings,
    `The sandbox lacks ${names.join(", ")}, which ${why}. To install: ${fix}`,
  ];
  const isCause =
    areNeeded && error?.code === "RUN_FAILED" && !denials.some((one) => one.permission && !one.guess);
  return { ...receipt, warnings, error: isCause ? { ...error, fix } : error };
}

/** An entry point's stdout is its result, which need not be shown twice. */
export function stdoutIsOutput({ stdout, output }: Receipt): boolean {
  if (isCollection(output) && readFromStdout.has(output)) return true;
  try {
    const printed = parseJson(stdout);
    return printed === output || stringifyJson(printed) === stringifyJson(output);
  } catch {
    return false;
  }
}

function httpFailure(thrown: unknown, [denial]: Denial[]): CordonError {
  if (thrown instanceof CordonError) return thrown;
  if (thrown instanceof Refusal && denial)
    return new CordonError("NETWORK_DENIED", `${thrown.message}.`, { fix: denial.fix });
  return new CordonError("RUN_FAILED", `The request failed: ${messageOf(thrown)}.`, {
    fix: "Check the API's address and your connection, then try again.",
  });
}

export function receiptFrom(authorization: Authorization, events: RunEvent[]): Receipt {
  const { id, workload, permissions, settings } = authorization;
  const warnings = [...authorization.warnings, ...eventsOfType(events, "warning").map(({ text }) => text)];
  const [exited] = eventsOfType(events, "exited");
  if (exited === undefined) throw new Error("the run has not ended");
  const { exit, connections } = exited;
  if (exit.kind === "process") {
    const { changeReport = NO_CHANGES, homeFiles, inTmp } = eventsOfType(events, "changes-applied")[0] ?? {};
    const run = {
      ...exit.request,
      id,
      reference: workload.reference,
      outcome: exit.sandbox.outcome,
      changeReport: withReadFixes(changeReport, id, workload.reference),
      connections,
      homeFiles,
      inTmp,
    };
    const receipt = processReceipt(authorization, run, exit, warnings);
    const missing = eventsOfType(events, "packages-missing")[0]?.missing;
    return missing ? withMissingPackages(receipt, missing) : receipt;
  }
  const { skill, tool } = workload;
  const denials = connectionDenials(workload, connections);
  const error = exit.result ? exit.error : httpFailure(exit.thrown, denials);
  return {
    ...{
      id,
      ok: !error,
      skill: skill?.name ?? null,
      tool: tool?.name ?? null,
      digest: skill?.digest ?? null,
    },
    ...{ exitCode: error ? 1 : 0, output: exit.result ?? null, stdout: "", stderr: "" },
    ...{ changes: [], applied: true, held: [], discarded: [], denials },
    connections: connections.map(forReceipt),
    usage: { wallMs: exit.wallMs, peakMemoryMb: 0 },
    permissions,
    sandbox: { backend: "openapi", level: settings.level, workspace: "direct", limitsBy: "watcher" },
    warnings,
    error: error?.toJSON(),
  };
}

const firstText = z.lazy(() => z.object({ content: z.tuple([z.object({ text: z.string() })], z.unknown()) }));

/** The receipt of a server's process as that of a tool call, whose `output` is the server's result. */
function asServerReceipt(
  command: Receipt,
  { serverTool }: McpWorkload,
  answer: ServerAnswer,
  masked: string[],
): Receipt {
  const { result = null, refusal } = answer;
  const lingered = answer.lingered && command.error?.code === "CANCELLED";
  const said = result?.isError ? (firstText.safeParse(result).data?.content[0].text ?? "") : refusal;
  const failure = (message: string, fix: string) =>
    new CordonError("RUN_FAILED", redactedStart(message, MAX_ERROR_CHARACTERS, masked), { fix }).toJSON();
  const restart = "The server had ended and was started again, so what it held in memory is gone.";
  const warnings = answer.restarted ? [...command.warnings, restart] : command.warnings;
  let error = lingered ? undefined : command.error;
  if (said !== undefined)
    error ??= failure(
      `The server answered with an error: ${said}`,
      command.denials[0]?.fix ?? "Check the tool's name and input.",
    );
  if (answer.handshakeError)
    error ??= failure(
      `The server's handshake failed: ${answer.handshakeError}`,
      "Update the server, or check `mcp` in skill.yaml.",
    );
  if (result === null)
    error ??= failure(
      "The server ended without an answer.",
      "Check that `mcp` in skill.yaml starts a stdio MCP server.",
    );
  if (lingered && command.changes.length > 0)
    error ??= failure(
      "The server did not end with its input, so its changes were not applied.",
      `cordon apply ${command.id}`,
    );
  return {
    ...command,
    tool: serverTool ?? "tools/list",
    ok: !error,
    output: result,
    stdout: "",
    warnings,
    error,
  };
}
