// An approval request as a few plain sentences, for a dialog that an agent program draws.
import { jsonEscape } from "../../audit/index.js";
import { describeLimits, MEANINGS } from "../../policy/index.js";
import type { ApprovalRequest, Concern } from "./approval-request.js";

/** The room that a dialog has for its text in a terminal of 80 columns and 24 rows. */
const DIALOG = { columns: 72, rows: 12 };
/** A yes to a skill covers all of its commands, so the present one is only an example and may be shortened. */
const MAX_EXAMPLE_CHARACTERS = 100;

/** Characters that move the cursor, hide or reorder text, or could pad it until it seems to start a line. */
const MISLEADING = /[\p{C}\p{Default_Ignorable_Code_Point}\u2800]|[^\P{Z} ]|(?<= {8}) /gu;

const visible = (text: string): string =>
  text.replace(MISLEADING, (found) => found.split("").map(jsonEscape).join(""));

/** Text that a skill or a model wrote goes in quotes that it cannot close. */
const quote = (value: unknown): string => JSON.stringify(value ?? null);

const listed = (parts: string[]): string =>
  parts.length < 2 ? parts.join("") : `${parts.slice(0, -1).join(", ")} and ${parts.at(-1)}`;

function describeAsker({ skill, title, action, call }: ApprovalRequest): string {
  if (skill === undefined)
    return `Cordon: allow ${title?.replace(/^The/, "the") ?? "this"}: ${quote(action)}?`;
  const who = `the skill ${quote(skill.name)}`;
  if (call) return `Cordon: let ${who} run ${quote(action)}?`;
  const shortened = action.length > MAX_EXAMPLE_CHARACTERS;
  const example = `${quote(action.slice(0, MAX_EXAMPLE_CHARACTERS))}${shortened ? "…" : ""}`;
  return `Cordon: approve ${who} until it changes? It is about to run ${example}.`;
}

function describeAccess({ permissions, skill }: ApprovalRequest): string {
  const access = permissions.flatMap(({ key, value }) => MEANINGS[key]?.(value) ?? []);
  const limits = describeLimits(permissions);
  return [
    ...(access.length > 0 ? [`It may ${access.join("; ")}.`] : []),
    ...(access.length === 0 && skill ? ["It gets no files, network or other programs."] : []),
    ...(limits.length > 0 ? [`Up to ${listed(limits)}.`] : []),
  ].join(" ");
}

function describeConcern({ id, text, excerpt }: Concern): string {
  if (id === "trust") return `You are asked because of ${text}.`;
  return `Warning: ${quote(text)}${excerpt === undefined ? "" : ` in ${quote(excerpt)}`}.`;
}

function describeCall({ call, concerns, skill, permissions }: ApprovalRequest): string {
  if (call === undefined) return "";
  // For flagged code the input is only the code's hash, and the warnings show the code itself.
  const isFlaggedCode = concerns.some(({ excerpt }) => excerpt !== undefined);
  const alsoLasts = skill && [...permissions, ...concerns].some(({ approved }) => !approved);
  return [
    `A yes covers this one call${isFlaggedCode ? "" : `, with the input ${quote(call.input)}`}.`,
    ...(alsoLasts ? ["It also approves the skill until it changes."] : []),
  ].join(" ");
}

/** How many rows a line takes once it is wrapped at spaces. A character beyond ASCII may be two columns wide. */
function rowsOf(line: string): number {
  let rows = 1;
  let used = -1;
  for (const word of line.split(" ")) {
    const width = word.replace(/[^ -~]/gu, "..").length;
    if (used >= 0 && used + 1 + width > DIALOG.columns) [rows, used] = [rows + 1, -1];
    for (used += 1 + width; used > DIALOG.columns; used -= DIALOG.columns) rows++;
  }
  return rows;
}

/**
 * Says who asks and for what, in at most four lines, because Claude Code shows only three lines of a longer text.
 * Returns nothing when a dialog could not show all that a yes would approve: that takes `cordon approve ID`.
 */
export function summarizeRequest(request: ApprovalRequest): string | undefined {
  if (request.install) return undefined;
  // A finding in code that is approved call by call is the reason for the question, even if it was seen before.
  const concerns = request.concerns.filter(({ approved, excerpt }) => !approved || excerpt !== undefined);
  const lines = [
    describeAsker(request),
    describeAccess(request),
    concerns.map(describeConcern).join(" "),
    describeCall(request),
  ].filter(Boolean);
  if (lines.join("").length > DIALOG.columns * DIALOG.rows) return undefined;
  const shown = lines.map(visible);
  return shown.reduce((rows, line) => rows + rowsOf(line), 0) <= DIALOG.rows ? shown.join("\n") : undefined;
}
