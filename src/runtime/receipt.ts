import { redactedEnd, valuesToMask } from "../audit/index.js";
import { CordonError, type ErrorReport, messageOf } from "../errors.js";
import { isCollection, parseJson, stringifyJson } from "../json.js";
import type { Permissions } from "../policy/index.js";
import { BACKEND, type BackendName, type Host, type SandboxRun } from "../sandbox/index.js";
import type { FileChange } from "../workspace/index.js";
import { guessedDenials } from "./denials/guessed.js";
import { loggedDenials } from "./denials/logged.js";
import { connectionDenials, forReceipt, type ReceiptConnection } from "./denials/network.js";
import { type Denial, type Ended, MAX_DENIALS, observedDenials } from "./denials/observed.js";
import { reportHomeFiles } from "./home-output.js";
import type { Job } from "./jobs/job.js";
import { mentionedPaths, misplacedOutput } from "./stray-output.js";

/** What one run did, and what it was not let do. */
export interface Receipt {
  id: string;
  ok: boolean;
  skill: string | null;
  tool: string | null;
  digest: string | null;
  /** 128 plus the signal's number when a signal ended the command. */
  exitCode: number;
  /** A tool's JSON result. */
  output: unknown;
  stdout: string;
  stderr: string;
  /** Made, or when `applied` is false, waiting for `cordon apply`. */
  changes: FileChange[];
  applied: boolean;
  /** Waiting for a person to accept them, or standing in the way of `changes`. Unless it was a dry run, `ok` is false. */
  held: FileChange[];
  /** Writes to the skill's own folder, relative to it. */
  discarded: FileChange[];
  denials: Denial[];
  /** Where it connected or tried to, by target and outcome. */
  connections: ReceiptConnection[];
  usage: { wallMs: number; peakMemoryMb: number };
  permissions: Permissions;
  sandbox: {
    /** `openapi` means that no code ran: Cordon itself sent the request. */
    backend: BackendName | "openapi" | "none";
    level: number;
    workspace: "overlay" | "premounted overlay" | "copy" | "direct";
    limitsBy: "cgroup" | "watcher";
    /** A sandbox that was kept ready served the call. */
    warm?: true;
  };
  /** The grants that let the call use its resources, with their restrictions. */
  grants?: {
    resource: string;
    agent: string;
    scope: string | null;
    enforced: string[];
    passed_to_tool: string[];
  }[];
  /** What the call cost its task, in tokens. */
  charge?: { taskId: string; tokens: number; remaining: number };
  warnings: string[];
  error?: ErrorReport;
}

const MAX_ERROR_CHARACTERS = 500;
export const MAX_RESULT_DEPTH = 200;

export function nestsTooDeep(value: unknown, depth = 0): boolean {
  if (!isCollection(value)) return false;
  return depth >= MAX_RESULT_DEPTH || Object.values(value).some((inner) => nestsTooDeep(inner, depth + 1));
}

/** Spares `stdoutIsOutput` from parsing a large result again. */
const readFromStdout = new WeakSet<object>();

function parseOutput(job: Job, run: Ended): { output: unknown; problem?: string } {
  if (job.tool === undefined || run.outcome.exitCode !== 0) return { output: null };
  const isHandler = job.tool.function !== undefined;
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
  job: Job,
  run: Ended,
  denials: Denial[],
  problem: string | undefined,
  masked: string[],
): CordonError | undefined {
  const { outcome, settlement } = run;
  const name = job.tool ? `The tool ${job.tool.name}` : "The command";
  const [cause] = denials.filter((denial) => denial.kind !== "write" || denial.guess);
  const untouched = settlement.changes.length > 0 ? " Its changes were not applied." : "";
  if (outcome.stoppedBy === "cancel") {
    return new CordonError("CANCELLED", `${name} was cancelled.${untouched}`, { fix: "Run it again." });
  }
  if (outcome.exposed) {
    const message = `${name} was stopped because ${outcome.exposed} came into its view and could not be hidden.`;
    return new CordonError("PROTECTED_PATH", message + untouched, { fix: "Run it again." });
  }
  if (cause && (outcome.stoppedBy || settlement.cutShort)) {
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
    const said = redactedEnd(outcome.stderr.trim(), MAX_ERROR_CHARACTERS, masked);
    const fix = cause && (cause.guess ? `${cause.fix}  # a guess from its error output` : cause.fix);
    return new CordonError(
      "RUN_FAILED",
      `${name} exited with code ${outcome.exitCode}${said ? `: ${said}` : "."}`,
      {
        fix: fix ?? "Cordon saw nothing denied; its error output may say why.",
      },
    );
  }
  const { shortfall } = settlement;
  if (shortfall) return new CordonError(shortfall.code, shortfall.message, shortfall);
  if (problem === undefined) return undefined;
  return new CordonError("RUN_FAILED", `${name} ${problem}.`, {
    fix: "A handler must return a value, and an entry point print one JSON document. Use `cordon exec` for other scripts.",
  });
}

export function makeReceipt(
  job: Job,
  run: Ended,
  sandbox: SandboxRun,
  host: Host,
  warnings: string[],
): Receipt {
  const { id, outcome, settlement, permissions, level } = run;
  const { output, problem } = parseOutput(job, run);
  const guesses = outcome.exitCode !== 0 && sandbox.plan ? guessedDenials(run, sandbox.plan, host) : [];
  const logged = sandbox.plan ? loggedDenials(run, sandbox.plan, host) : [];
  const misplaced = misplacedOutput(job, run, sandbox.plan?.cwd ?? host.cwd, host);
  const denials = [
    ...observedDenials(run, misplaced?.fix),
    ...connectionDenials(run, run.connections),
    ...logged,
    ...guesses,
  ]
    .filter(
      (denial, index, all) =>
        all.findIndex(({ kind, target }) => kind === denial.kind && target === denial.target) === index,
    )
    .slice(0, MAX_DENIALS);
  const masked = valuesToMask(permissions.env, host.env);
  const inHome = reportHomeFiles(run.homeFiles ?? [], mentionedPaths(job, run));
  const failure = failureOf(job, run, denials, problem, masked) ?? misplaced ?? inHome.error;
  const { shortfall } = settlement;
  const receipt: Receipt = {
    id,
    ok: failure === undefined,
    skill: job.skill?.name ?? null,
    tool: job.tool?.name ?? null,
    digest: job.skill?.digest ?? null,
    exitCode: outcome.exitCode,
    output,
    stdout: outcome.stdout,
    stderr: outcome.stderr,
    changes: settlement.changes,
    applied: settlement.applied,
    held: settlement.held,
    discarded: settlement.discarded,
    denials,
    connections: run.connections.map(forReceipt),
    usage: outcome.usage,
    permissions,
    sandbox: {
      backend: sandbox.plan ? BACKEND : "none",
      level,
      workspace: sandbox.layerMode ?? "direct",
      limitsBy: outcome.limitsBy,
      ...(sandbox.warm && { warm: true }),
    },
    warnings: [
      ...warnings,
      ...settlement.warnings,
      ...(failure && failure === inHome.error ? [] : inHome.warnings),
      // A failure of the command's own is the error, and must not hide that its changes are waiting.
      ...(shortfall && failure?.message !== shortfall.message && settlement.held.length === 0
        ? [`${shortfall.message} ${shortfall.fix}`]
        : []),
      ...(level === 1 ? ["Level 1: this ran with no sandbox, with all your files and network."] : []),
    ],
    error: failure?.toJSON(),
  };
  return job.exchange?.conclude(receipt, masked) ?? receipt;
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
