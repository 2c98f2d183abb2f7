// Gets a person's answer to a request, and makes it take effect.
import type { Settings } from "../config/index.js";
import { CordonError } from "../errors.js";
import { describeAccess, formatPermission, type PermissionItem } from "../policy/index.js";
import { type Stores, withTransaction } from "../store/index.js";
import {
  askUserToApprove,
  cannotApprove,
  leaveRequestOf,
  NOTHING_INSIDE_APPROVES,
} from "./agent-requests.js";
import { addAllowances } from "./allowances.js";
import { type ApprovalRequest, type Concern, describeRejection } from "./approval-request.js";
import { approvedFor, rememberApproval, withdrawApproval } from "./approvals.js";
import type { Choice } from "./approver.js";
import type { Caller, Choices } from "./caller.js";
import { type Coverage, isEmpty, uncovered } from "./coverage.js";
import { logDecision } from "./decisions.js";
import { forgetRejection, rejectionOf, rememberRejection } from "./rejections.js";
import { currentSettings, requirePerson } from "./settings.js";
import {
  auditDetails,
  dropAnswered,
  dropRequests,
  markApproved,
  noSuchRequest,
  type PendingRequest,
  questionOf,
  spendCallApproval,
  storedRequests,
  withMarks,
} from "./waiting-requests.js";

/** A yes that was given before the question. Only the flag and an install's prompt overrule a rejection. */
export type AdvanceYes = "prompt" | "--yes" | "auto-approval" | "a trusted file" | "a signed plan";

export function advanceYes(caller: Caller, settings: Settings, call: Choices): AdvanceYes | undefined {
  if (!settings.yes || caller.parent) return undefined;
  return (call.yes ?? caller.choices.yes) === undefined ? "auto-approval" : "--yes";
}

interface RecordedAnswer {
  approved: boolean;
  by: string;
  byPath?: boolean;
}

/** Records an answer and its effect in one transaction. A no is to the `refused` terms. */
export function recordAnswer(
  outer: Stores,
  caller: Caller,
  request: ApprovalRequest,
  answer: RecordedAnswer,
  {
    question = questionOf(request),
    refused = uncovered(request),
  }: { question?: string; refused?: Coverage } = {},
): Promise<void> {
  return withTransaction(outer, async (stores) => {
    const { store } = stores;
    const overrules = answer.approved ? await rejectionOf(store, question) : undefined;
    if (answer.approved) {
      const coverage = { items: request.permissions, concerns: request.concerns.map(({ id }) => id) };
      await rememberApproval(store, request, coverage, answer.byPath);
      await forgetRejection(store, question);
    } else {
      await dropRequests(stores, (other) => other.question === question);
      if (!isEmpty(refused))
        await dropAnswered(stores, ({ digest, call }) => !call && digest === request.digest);
      await withdrawApproval(store, request, refused);
      await rememberRejection(stores, caller, request, question, refused);
    }
    const details = { ...auditDetails(request), ...answer, overrules };
    await logDecision(stores, caller, {
      event: "confirmation_response",
      skill: request.skill?.name,
      details,
    });
  });
}

/** Each offer that the person takes becomes an allowance of the skill. Without a choice, they are put one by one. */
export async function takeOffers(
  stores: Stores,
  caller: Caller,
  { skill, digest, offers }: ApprovalRequest,
  choice?: Choice,
): Promise<void> {
  const isTaken = async (item: PermissionItem) =>
    choice
      ? choice.take.some((one) => one.skill === skill?.root && one.permission === formatPermission(item))
      : (await caller.approver.ask({ kind: "offer", item })) === "yes";
  const items: PermissionItem[] = [];
  for (const { key, value } of offers) if (await isTaken({ key, value })) items.push({ key, value });
  if (skill && items.length > 0)
    await addAllowances(stores, caller, { skill, digest }, items, { proposed: true });
}

const nameOf = ({ skill, title }: ApprovalRequest): string => skill?.name ?? title ?? "This command";

function approvalRequired({ parent }: Caller, request: ApprovalRequest, id: string): CordonError {
  const { items } = uncovered(request);
  const reasons = [
    ...request.concerns.filter(({ approved }) => !approved).map(({ text }) => text),
    ...(request.call ? [`each call of ${request.action}`] : []),
  ];
  const message = [
    `${nameOf(request)} needs a person's approval${reasons.length > 0 ? ` for: ${reasons.join(", ")}` : ""}.`,
    ...(items.length > 0 ? [`It asks to ${describeAccess(items).join("; ")}.`] : []),
    ...(request.rejection ? [describeRejection(request.rejection)] : []),
    ...(parent ? [NOTHING_INSIDE_APPROVES] : []),
  ];
  return new CordonError("APPROVAL_REQUIRED", message.join(" "), {
    fix: parent ? `${askUserToApprove(id)}, then repeat this command.` : `cordon approve ${id}`,
    details: { requestId: id },
  });
}

const placedFor = ({ project, cwd }: Caller, request: ApprovalRequest): ApprovalRequest => ({
  ...request,
  project: request.skill || request.install ? project : cwd,
});

/** Whether the latest answer to this same question was no. */
export const isRejected = async (
  stores: Stores,
  caller: Caller,
  request: ApprovalRequest,
): Promise<boolean> =>
  (await rejectionOf(stores.store, questionOf(placedFor(caller, request)))) !== undefined;

/** Returns once a person has approved the request, now or earlier, and throws otherwise. Gives any choice of offers. */
export async function obtainApproval(
  stores: Stores,
  caller: Caller,
  asked: ApprovalRequest,
  yes?: AdvanceYes,
): Promise<Choice | undefined> {
  const placed = placedFor(caller, asked);
  const question = questionOf(placed);
  const request = await withMarks(stores.store, placed, question);
  const isSettled = isEmpty(uncovered(placed)) && !request.rejection;
  if (isSettled && (placed.call === undefined || (await spendCallApproval(stores, placed)))) return undefined;

  const wasRejected =
    request.rejection || [...request.permissions, ...request.concerns].some((one) => one.rejected);
  const given = yes === "--yes" || yes === "prompt" || !wasRejected ? yes : undefined;
  const answer = given ? "yes" : await caller.approver.ask({ kind: "request", request });
  if (answer === "pending")
    throw approvalRequired(caller, request, await leaveRequestOf(stores, caller, request));
  const [approved, by] = [answer !== "no", given ?? "prompt"];
  await recordAnswer(stores, caller, request, { approved, by });
  if (!approved) {
    throw new CordonError("APPROVAL_DECLINED", `${nameOf(request)} was not approved, so nothing was run.`, {
      fix: "Run the command again to be asked again.",
    });
  }
  // The call is about to run, so a request that it left earlier must not let it through a second time.
  if (request.call) await dropRequests(stores, (other) => other.question === question);
  const choice = typeof answer === "object" ? answer : undefined;
  if (by === "prompt") await takeOffers(stores, caller, request, choice);
  return choice;
}

/** Answers a request that a refused call left. A no also takes back a yes that the request has had since. */
export async function answerRequest(
  outer: Stores,
  caller: Caller,
  id: string,
  approved: boolean,
): Promise<PendingRequest> {
  if (caller.parent) throw cannotApprove("Answering a request");
  await requirePerson(outer, caller, approved ? ["cordon approve"] : []);
  return withTransaction(outer, async (stores) => {
    const [stored] = await storedRequests(stores, String(id));
    if (stored === undefined || (approved && stored.isApproved)) throw noSuchRequest(id);
    const { asked, request, question, isWaiting } = stored;
    if (approved && !isWaiting) return request;
    const refused = uncovered(isWaiting ? request : asked);
    await recordAnswer(stores, caller, request, { approved, by: `request ${id}` }, { question, refused });
    if (approved) await markApproved(stores, request);
    return request;
  });
}

/** Returns once a person has approved these concerns for this content, now or earlier, and throws otherwise. */
export async function approveConcerns(
  stores: Stores,
  caller: Caller,
  asked: { title: string; digest: string; action: string; concerns: Concern[] },
  choices: Choices & { givenBy?: AdvanceYes },
): Promise<void> {
  const loaded = await currentSettings(stores, caller, choices);
  await requirePerson(stores, caller, loaded.loosenedBy, loaded);
  const approved = await approvedFor(stores.store, asked);
  const concerns = asked.concerns.map((one) => ({ ...one, approved: approved.concerns.includes(one.id) }));
  const request = { ...asked, permissions: [], concerns, offers: [] };
  const yes = advanceYes(caller, loaded.settings, choices);
  await obtainApproval(stores, caller, request, yes ?? choices.givenBy);
}
