import { CordonError, messageOf } from "../errors.js";
import type { Problem } from "./skill.js";

const MAX_PROBLEMS_IN_MESSAGE = 20;
const MAX_QUOTED_CHARACTERS = 80;

/** `validate` reports every level. Loading fails on an error, shows a warning and passes over style. */
export type Level = "error" | "warning" | "style";

/** A problem whose `file` is still relative to the skill. */
export interface Remark extends Problem {
  level: Level;
}

/** A skill's own text, made fit for a one-line message. */
export function quoted(text: string): string {
  return JSON.stringify(
    text.length > MAX_QUOTED_CHARACTERS ? `${text.slice(0, MAX_QUOTED_CHARACTERS)}…` : text,
  );
}

export function formatProblem({ file, line, message }: Problem): string {
  return `${file}:${line}: ${message}`;
}

export function invalidSkill(path: string, problems: Problem[]): CordonError {
  const lines = problems.slice(0, MAX_PROBLEMS_IN_MESSAGE).map(formatProblem);
  if (problems.length > lines.length) lines.push(`and ${problems.length - lines.length} more`);
  return new CordonError("INVALID_SKILL", `The skill in ${path} cannot be loaded:\n  ${lines.join("\n  ")}`, {
    fix: "Correct what is listed, then check the folder with `cordon validate`.",
    details: { problems },
  });
}

/** The problems behind a failure to read the skill at `path`. */
export function problemsOf(error: unknown, path: string): Problem[] {
  const listed = error instanceof CordonError ? error.details?.problems : undefined;
  return Array.isArray(listed) ? listed : [{ file: path, line: 1, message: messageOf(error) }];
}
