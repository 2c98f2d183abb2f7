// Gets a person's answer to a request, and makes it take effect.
import type { Settings } from "../../config/index.js";
import { CordonError } from "../../errors.js";
import { copyData } from "../../json.js";
import { type PermissionItem, spell } from "../../policy/index.js";
import { inTransaction } from "../../store/index.js";
import { type Choices, type Context, currentSettings, requirePerson } from "../context.js";
import { type ApprovalRequest, describeRejection } from "./approval-request.js";
import { remember, withdraw } from "./approvals.js";
import { type Deciding, logDecision } from "./decisions.js";
import { forgetRejection, rejectionOf, rememberRejection } from "./rejections.js";
import { isEmpty, openTerms, type Terms } from "./terms.js";
import {
  auditDetails,
  dropAnswered,
  dropRequests,
  leaveRequest,
  markApproved,
  noSuchRequest,
  type PendingRequest,
  questionOf,
  spendCallApproval,
  storedRequests,
  withMarks,
} from "./waiting-requests.js";

/** A yes that was given before the question. Only the flag, which is given with the call, overrules a rejection. */
export type AdvanceYes = "--yes" | "auto-approval" | "a trusted file";

export function advanceYes(context: Context, settings: Settings, call: Choices): AdvanceYes | undefined {
  if (!settings.yes) return undefined;
  return (call.yes ?? context.choices.yes) === undefined ? "auto-approval" : "--yes";
}

interface Answer {
  approved: boolean;
  by: string;
  byPath?: boolean;
}

/** Records an answer and its effect in one transaction. A no is to the `refused` terms. */
export function recordAnswer(
  outer: Deciding,
  request: ApprovalRequest,
  answer: Answer,
  {
    question = questionOf(request),
    refused = openTerms(request),
  }: { question?: string; refused?: Terms } = {},
): Promise<void> {
  return inTransaction(outer.store, async (store) => {
    const context = { ...outer, store };
    const overrules = answer.approved ? await rejectionOf(store, question) : undefined;
    if (answer.approved) {
      const terms = { items: request.permissions, concerns: request.concerns.map(({ id }) => id) };
      await remember(store, request, terms, answer.byPath);
      await forgetRejection(store, question);
    } else {
      await dropRequests(context, (other) => other.question === question);
      if (!isEmpty(refused))
        await dropAnswered(context, ({ digest, call }) => !call && digest === request.digest);
      await withdraw(store, request, refused);
      await rememberRejection(context, request, question, refused);
    }
    const details = { ...auditDetails(request), ...answer, overrules };
    await logDecision(context, { event: "confirmation_response", skill: request.skill?.name, details });
  });
}

/** Each offer that the person takes becomes an allowance of the skill. */
async function takeOffers(context: Context, request: ApprovalRequest): Promise<PermissionItem[]> {
  const { skill, offers } = request;
  const items: PermissionItem[] = [];
  for (const item of offers) if ((await context.offer?.({ ...item })) === true) items.push(item);
  if (skill === undefined || items.length === 0) return [];
  await inTransaction(context.store, async (store) => {
    await store
      .insertInto("allowances")
      .values(items.map((item) => ({ skill_root: skill.root, ...item })))
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    await remember(store, request, { items, concerns: [] });
    const details = { root: skill.root, permissions: items.map(spell) };
    await logDecision({ ...context, store }, { event: "permission_allowed", skill: skill.name, details });
  });
  return items;
}

const nameOf = ({ skill, title }: ApprovalRequest): string => skill?.name ?? title ?? "This command";

function approvalRequired(request: ApprovalRequest, id: string): CordonError {
  const needs = [
    ...openTerms(request).items.map(spell),
    ...request.concerns.filter(({ approved }) => !approved).map(({ text }) => text),
    ...(request.call ? [`each call of ${request.action}`] : []),
  ];
  const message = [
    `${nameOf(request)} needs a person's approval${needs.length > 0 ? ` for: ${needs.join(", ")}` : ""}.`,
    ...(request.rejection ? [describeRejection(request.rejection)] : []),
  ];
  return new CordonError("APPROVAL_REQUIRED", message.join(" "), {
    fix: `cordon approve ${id}`,
    details: { requestId: id },
  });
}

/** Returns the offers taken once a person has approved the request, now or earlier, and throws otherwise. */
export async function obtainApproval(
  context: Context,
  asked: ApprovalRequest,
  yes?: AdvanceYes,
): Promise<PermissionItem[]> {
  const placed = { ...asked, project: asked.skill || asked.install ? context.project : context.cwd };
  const question = questionOf(placed);
  const isSettled = isEmpty(openTerms(placed)) && !(await rejectionOf(context.store, question));
  if (isSettled && (placed.call === undefined || (await spendCallApproval(context, placed)))) return [];

  const request = await withMarks(context.store, placed, question);
  const wasRejected =
    request.rejection || [...request.permissions, ...request.concerns].some((one) => one.rejected);
  const by = yes === "--yes" || !wasRejected ? yes : undefined;
  if (by === undefined && !context.ask) throw approvalRequired(request, await leaveRequest(context, request));
  const approved = by !== undefined || (await context.ask?.(copyData(request))) === true;
  await recordAnswer(context, request, { approved, by: by ?? "prompt" });
  if (!approved) {
    throw new CordonError("APPROVAL_DECLINED", `${nameOf(request)} was not approved, so nothing was run.`, {
      fix: "Run the command again to be asked again.",
    });
  }
  // The call is about to run, so a request that it left earlier must not let it through a second time.
  if (request.call) await dropRequests(context, (other) => other.question === question);
  return by === undefined ? takeOffers(context, request) : [];
}

/** Answers a request that a refused call left. A no also takes back a yes that the request has had since. */
export async function answerRequest(outer: Context, id: string, approved: boolean): Promise<PendingRequest> {
  await requirePerson(outer, await currentSettings(outer), approved ? ["cordon approve"] : []);
  return inTransaction(outer.store, async (store) => {
    const context = { ...outer, store };
    const [stored] = await storedRequests(context, String(id));
    if (stored === undefined || (approved && stored.isApproved)) throw noSuchRequest(id);
    const { asked, request, question, isWaiting } = stored;
    if (approved && !isWaiting) return request;
    const refused = openTerms(isWaiting ? request : asked);
    await recordAnswer(context, request, { approved, by: `request ${id}` }, { question, refused });
    if (approved) await markApproved(context, request);
    return request;
  });
}
