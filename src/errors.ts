/** These codes mean that policy said no. */
const REFUSAL_CODES = [
  /** A request is waiting for a person. */
  "APPROVAL_REQUIRED",
  /** A person said no. */
  "APPROVAL_DECLINED",
  /** Only a person at a terminal may do this. */
  "TERMINAL_REQUIRED",
  /** A path cannot be shown to a run, or can no longer be guarded. */
  "PROTECTED_PATH",
  /** The scan found something that nobody can approve. */
  "CRITICAL_FINDING",
  /** A finding reached `--fail-on`. */
  "FINDINGS_REPORTED",
  /** The skill is on a denylist. */
  "DENYLISTED",
  /** The command is not allowed. */
  "COMMAND_REFUSED",
  /** No sandbox works here. */
  "SANDBOX_UNAVAILABLE",
  /** Files do not match their lock, hash or signature. */
  "INTEGRITY_FAILED",
  /** A package is known to be malicious. */
  "MALICIOUS_PACKAGE",
  /** A package needs your consent. */
  "PACKAGE_NOT_ALLOWED",
  /** A source holds something unsafe to unpack. */
  "UNSAFE_SOURCE",
  /** The budget cannot pay for this. */
  "BUDGET_EXCEEDED",
  /** A handoff rule or the review blocks the task. */
  "TASK_BLOCKED",
  /** The call needs a grant. */
  "GRANT_REQUIRED",
  /** The grant's restrictions forbid the call. */
  "GRANT_RESTRICTED",
] as const;

/** These mean that something failed. */
const FAILURE_CODES = [
  /** An argument or input is invalid. */
  "BAD_INPUT",
  /** What was named does not exist. */
  "NOT_FOUND",
  /** It exists already. */
  "ALREADY_EXISTS",
  /** The skill does not load. */
  "INVALID_SKILL",
  /** A setting is invalid or unknown. */
  "INVALID_SETTINGS",
  /** `cordon.lock` cannot be read. */
  "INVALID_LOCK",
  /** A source or service cannot be reached. */
  "SOURCE_UNAVAILABLE",
  /** The machine lacks something that is needed. */
  "REQUIREMENT_MISSING",
  /** A package cannot be installed. */
  "PACKAGE_UNAVAILABLE",
  /** A [limit](limits.md) was passed. */
  "LIMIT_EXCEEDED",
  /** The command or tool failed. */
  "RUN_FAILED",
  /** A host or request is not allowed. */
  "NETWORK_DENIED",
  /** An API refused the key. */
  "API_UNAUTHORIZED",
  /** The call was interrupted. */
  "CANCELLED",
  /** Something else changed the same thing. */
  "CONFLICT",
  /** What was checked did not pass. */
  "CHECK_FAILED",
  /** The caller may not do this. */
  "PERMISSION_DENIED",
  /** The database is damaged, too new or unreachable. */
  "STORE_UNUSABLE",
  /** The audit log was altered. */
  "AUDIT_BROKEN",
  /** The operating system reported an error. */
  "SYSTEM_ERROR",
] as const;

/** The stable [codes](commands.md#error-codes) of errors. */
export type ErrorCode = (typeof REFUSAL_CODES)[number] | (typeof FAILURE_CODES)[number];

/** An error as it appears in JSON output and receipts. */
export interface ErrorReport {
  code: ErrorCode;
  /** What happened and why. */
  message: string;
  /** The one command or edit that puts it right. */
  fix: string;
  details?: Record<string, unknown>;
}

/**
 * The only error that Cordon throws on purpose. It has a `code`, a `message` and a `fix`, and `refused` is
 * true if policy said no.
 */
export class CordonError extends Error {
  override readonly name = "CordonError";
  readonly code: ErrorCode;
  readonly fix: string;
  readonly details?: Record<string, unknown>;

  constructor(
    code: ErrorCode,
    message: string,
    options: { fix: string; details?: Record<string, unknown>; cause?: unknown },
  ) {
    super(message, { cause: options.cause });
    this.code = code;
    this.fix = options.fix;
    this.details = options.details;
  }

  /** True when policy refused the request, as opposed to something failing. */
  get refused(): boolean {
    return REFUSAL_CODES.some((code) => code === this.code);
  }

  toJSON(): ErrorReport {
    return { code: this.code, message: this.message, fix: this.fix, details: this.details };
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `ENOENT`-style code of a Node.js system error. */
export function systemCodeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

/** What `work` gives, or undefined if it throws. It is for questions to which any failure means "no". */
export function orUndefined<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

export const isDiskFull = (error: unknown): boolean =>
  ["ENOSPC", "EDQUOT"].includes(systemCodeOf(error) ?? "");

/** `doctor` cannot refer the user to itself. */
export const FIX_IN_DOCTOR =
  "Check the file or call that this names, and that CORDON_HOME is a folder of yours on a local disk.";

function systemFix(error: unknown): string | undefined {
  if (isDiskFull(error)) return "Free space on that disk, then try again.";
  return ["EROFS", "EACCES"].includes(systemCodeOf(error) ?? "")
    ? "Check that you may read and write there, then try again."
    : undefined;
}

export function toCordonError(
  error: unknown,
  otherFix = "Run `cordon doctor` to check this machine.",
): CordonError {
  if (error instanceof CordonError) return error;
  return new CordonError("SYSTEM_ERROR", messageOf(error), {
    fix: systemFix(error) ?? otherFix,
    cause: error,
  });
}

/** Quotes a word for a `fix`. The user will paste the command, and a folder can have any name. */
export function shellWord(word: string): string {
  return /^[\w./@+=:,-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** For a command that acts on the current project. A fix is often pasted in a terminal that is in another one. */
export const inProject = (project: string, command: string): string =>
  `cd ${shellWord(project)} && ${command}`;
