// An approval request as a few plain sentences, for a dialog that an agent program draws.

import { jsonEscape } from "../audit/index.js";
import { stringifyJson } from "../json.js";
import { describeLimits, isRule, MEANINGS, type PermissionItem } from "../policy/index.js";
import { type ApprovalRequest, type Concern, describeRejection, isPartlyHidden } from "./approval-request.js";
import { describeTarget, type HostQuestion } from "./host-question.js";

/**
 * Claude Code has the smallest dialog. It wraps a text that has no line break, and shows four rows of it however
 * tall the terminal is. The columns are those that it has in a terminal 80 wide.
 */
const DIALOG = { columns: 74, rows: 4 };
/** @limit Parts of a question in an agent's dialog */
const MAX_PARTS = 4;
/** Hosts and variables are named together, up to this many after one verb. */
const MAX_NAMES_TOGETHER = 4;

/** Characters that move the cursor, hide or reorder text, or could pad it until it seems to start a line. */
const MISLEADING = /[\p{C}\p{Default_Ignorable_Code_Point}\u2800]|[^\P{Z} ]|(?<= {8}) /gu;

const visible = (text: string): string =>
  text.replace(MISLEADING, (found) => found.split("").map(jsonEscape).join(""));

/** Text that a skill or a model wrote goes in quotes that it cannot close. */
const quote = (value: unknown): string => stringifyJson(value ?? null);

const listed = (parts: string[]): string =>
  parts.length < 2 ? parts.join("") : `${parts.slice(0, -1).join(", ")} and ${parts.at(-1)}`;

/** Whether a dialog shows all of a text, which it wraps at spaces. A character beyond ASCII may be two wide. */
function fits(text: string): boolean {
  if (text.length > DIALOG.columns * DIALOG.rows) return false;
  let rows = 1;
  let used = -1;
  for (const word of visible(text).split(" ")) {
    const width = word.replace(/[^ -~]/gu, "..").length;
    if (used >= 0 && used + 1 + width > DIALOG.columns) [rows, used] = [rows + 1, -1];
    for (used += 1 + width; used > DIALOG.columns; used -= DIALOG.columns) rows++;
  }
  return rows <= DIALOG.rows;
}

/** Puts items, in order, into as few groups as `isAllowed` permits. A group always takes its first item. */
function groupsOf<T>(items: T[], isAllowed: (group: T[], index: number) => boolean): T[][] {
  const groups: T[][] = [];
  for (const item of items) {
    const last = groups.at(-1);
    if (last && isAllowed([...last, item], groups.length - 1)) last.push(item);
    else groups.push([item]);
  }
  return groups;
}

function nameOf({ skill, title }: ApprovalRequest): string {
  if (skill) return `the skill ${quote(skill.name)}`;
  return title === undefined ? "this" : title.charAt(0).toLowerCase() + title.slice(1);
}

/** What a yes is to. Where it covers every command of a skill, the present command is no part of that. */
function describeQuestion(request: ApprovalRequest): string[] {
  const { skill, title, action, call, permissions, concerns } = request;
  const howLong = request.extendsToFolder ? "through later edits" : "until it changes";
  const hidden = isPartlyHidden(request) ? ["A yes also covers what is redacted."] : [];
  if (call === undefined) {
    if (skill) return [`Approve ${nameOf(request)} ${howLong}?`];
    if (title) return [`Approve ${nameOf(request)}?`];
    return [`Approve the command ${quote(action)} in this project?`, ...hidden];
  }
  // For flagged code the input is only the code's hash, and the warnings show the code itself.
  const isFlaggedCode = concerns.some(({ excerpt }) => excerpt !== undefined);
  const lasting = [...permissions, ...concerns.filter(({ excerpt }) => excerpt === undefined)];
  return [
    skill ? `Let ${nameOf(request)} run ${quote(action)} once?` : `Allow ${quote(action)} once?`,
    ...(isFlaggedCode ? [] : [`Its input is ${quote(call.input)}.`]),
    ...hidden,
    ...(skill && lasting.some(({ approved }) => !approved)
      ? [`A yes also approves the skill ${howLong}.`]
      : []),
  ];
}

function describeEarlierNo({ rejection, permissions, concerns }: ApprovalRequest): string[] {
  if (rejection) return [describeRejection(rejection)];
  return [...permissions, ...concerns].some(({ rejected }) => rejected)
    ? ["Part of this was rejected before."]
    : [];
}

function describeAccess(permissions: PermissionItem[]): string[] {
  const canJoin = (group: PermissionItem[]) =>
    group.length <= MAX_NAMES_TOGETHER &&
    group.every(
      ({ key, value }) =>
        key === group[0]?.key && /^(network|env)$/.test(key) && value !== "*" && !isRule(value),
    );
  // The meaning of a host or a variable ends in its name, so the group's other names follow that.
  return groupsOf(permissions, canJoin).flatMap(([first, ...others]) => {
    const meaning = first && MEANINGS[first.key]?.(first.value);
    return meaning ? [meaning, ...others.map(({ value }) => value)].join(", ") : [];
  });
}

const describeConcern = ({ id, text, excerpt }: Concern): string =>
  id === "trust"
    ? "It is not yet trusted."
    : `Warning: ${quote(text)}${excerpt === undefined ? "" : ` in ${quote(excerpt)}`}.`;

/**
 * Says who asks and for what, as one text or as a few that are shown in turn. A dialog shows each of them whole.
 * Returns nothing when they could not hold all that a yes would approve: that takes `cordon approve ID`.
 */
export function summarizeInParts(request: ApprovalRequest): string[] | undefined {
  if (request.install) return undefined;
  // Each later part names the asker again, since the questions of two calls may alternate.
  const partOf = (sentences: string[], index: number) =>
    [...(index > 0 ? [`More about ${nameOf(request)}:`] : []), ...sentences].join(" ");
  const itMay = (clauses: string[]) => `It may ${clauses.join("; ")}.`;
  const question = [...describeQuestion(request), ...describeEarlierNo(request)];
  // The first group leaves room for the question, which would otherwise be shown with nothing to judge it by.
  const access = groupsOf(describeAccess(request.permissions), (group, index) =>
    fits(partOf([...(index === 0 ? question : []), itMay(group)], index)),
  );
  const limits = describeLimits(request.permissions);
  // A finding in code that is approved call by call is the reason for the question, even if it was seen before.
  const concerns = request.concerns.filter(({ approved, excerpt }) => !approved || excerpt !== undefined);
  const sentences = [
    ...question,
    ...access.map(itMay),
    ...(access.length === 0 && request.skill ? ["It gets no files, network or other programs."] : []),
    ...(limits.length > 0 ? [`Up to ${listed(limits)}.`] : []),
    ...concerns.map(describeConcern),
  ];
  // A sentence is never divided, so no part can begin inside a skill's own text.
  const parts = groupsOf(sentences, (group, index) => fits(partOf(group, index))).map(partOf);
  return parts.length <= MAX_PARTS && parts.every(fits) ? parts.map(visible) : undefined;
}

/** The same as one text with a line for each part, for a prompt that has room for all of them. */
export const summarizeRequest = (request: ApprovalRequest): string | undefined =>
  summarizeInParts(request)?.join("\n");

/** A question about a new host, as one text. Returns nothing when a dialog could not show the host and who asks. */
export function summarizeHostQuestion(question: HostQuestion): string | undefined {
  const { skill, action, pattern, waitSeconds } = question;
  const asks = `Allow a connection to ${describeTarget(question)}?`;
  const who = skill ? `The skill ${quote(skill.name)}` : "A command with no skill";
  const terms = `waits up to ${waitSeconds} s. Any yes but "once" adds network=${pattern}.`;
  const text = [
    ...(skill ? [] : [`${asks} The command ${quote(action)} ${terms}`]),
    `${asks} ${who} ${terms}`,
    `${asks} ${who} is waiting.`,
  ].find(fits);
  return text && visible(text);
}
