/** Codes that mean "policy said no". The command exits 2 on these and 1 on every other code. */
const REFUSAL_CODES = [
  "APPROVAL_REQUIRED",
  "APPROVAL_DECLINED",
  "TERMINAL_REQUIRED",
  "PROTECTED_PATH",
  "CRITICAL_FINDING",
  "FINDINGS_REPORTED",
  "DENYLISTED",
  "COMMAND_REFUSED",
  "SANDBOX_UNAVAILABLE",
  "INTEGRITY_FAILED",
  "MALICIOUS_PACKAGE",
  "PACKAGE_NOT_ALLOWED",
  "UNSAFE_SOURCE",
  "BUDGET_EXCEEDED",
  "TASK_BLOCKED",
  "GRANT_REQUIRED",
  "GRANT_RESTRICTED",
] as const;

const FAILURE_CODES = [
  "BAD_INPUT",
  "NOT_FOUND",
  "ALREADY_EXISTS",
  "INVALID_SKILL",
  "INVALID_SETTINGS",
  "INVALID_LOCK",
  "SOURCE_UNAVAILABLE",
  "REQUIREMENT_MISSING",
  "PACKAGE_UNAVAILABLE",
  "LIMIT_EXCEEDED",
  "RUN_FAILED",
  "NETWORK_DENIED",
  "API_UNAUTHORIZED",
  "CANCELLED",
  "CONFLICT",
  "CHECK_FAILED",
  "PERMISSION_DENIED",
  "STORE_UNUSABLE",
  "AUDIT_BROKEN",
  "SYSTEM_ERROR",
] as const;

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

/** The only error that Cordon throws on purpose. */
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

function systemFix(error: unknown): string {
  if (isDiskFull(error)) return "Free space on that disk, then try again.";
  return ["EROFS", "EACCES"].includes(systemCodeOf(error) ?? "")
    ? "Check that you may read and write there, then try again."
    : "Run `cordon doctor` to check this machine.";
}

export function toCordonError(error: unknown): CordonError {
  if (error instanceof CordonError) return error;
  return new CordonError("SYSTEM_ERROR", messageOf(error), {
    fix: systemFix(error),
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
