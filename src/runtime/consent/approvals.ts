import { randomBytes } from "node:crypto";
import { appendAudit, redactSecrets } from "../../audit/index.js";
import { CordonError } from "../../errors.js";
import { copyData, parseJson, stringifyJson } from "../../json.js";
import { type PermissionItem, spell } from "../../policy/index.js";
import { inTransaction, type Store } from "../../store/index.js";
import { type Context, currentSettings, requirePerson } from "../context.js";
import { sha256 } from "../json-hash.js";
import type { ApprovalRequest } from "./approval-request.js";
import { type Deciding, logDecision } from "./decisions.js";

export const PENDING_MS = 24 * 3_600_000;
/** How long a yes to a single call stays usable. */
const CALL_APPROVAL_MS = 300_000;
const MAX_PENDING = 200;

export interface Approved {
  items: PermissionItem[];
  concerns: string[];
}

type Subject = Pick<ApprovalRequest, "skill" | "digest">;

export const folderSubject = (root: string): string => `folder:${root}`;
const subjectsOf = ({ skill, digest }: Subject): string[] => [
  digest,
  ...(skill ? [folderSubject(skill.root)] : []),
];
const later = (context: Context, ms: number): string => new Date(context.now().getTime() + ms).toISOString();

/** What has been approved for this content, or for its folder whatever the content. */
export async function approvedFor(store: Store, subject: Subject): Promise<Approved> {
  const rows = await store
    .selectFrom("approvals")
    .selectAll()
    .where("subject", "in", subjectsOf(subject))
    .execute();
  return {
    items: rows.flatMap((row): PermissionItem[] => JSON.parse(row.items)),
    concerns: rows.flatMap((row): string[] => JSON.parse(row.concerns)),
  };
}

/** Adds to the content's approval, and to the folder's if it has one or `byPath` is set. */
export function remember(store: Store, subject: Subject, added: Approved, byPath = false): Promise<void> {
  return inTransaction(store, async (transaction) => {
    for (const name of subjectsOf(subject)) {
      const row = await transaction
        .selectFrom("approvals")
        .selectAll()
        .where("subject", "=", name)
        .executeTakeFirst();
      if (row === undefined && name !== subject.digest && !byPath) continue;
      const items: PermissionItem[] = [...JSON.parse(row?.items ?? "[]"), ...added.items];
      const values = {
        skill_root: subject.skill?.root ?? null,
        items: JSON.stringify([
          ...new Map(items.map(({ key, value }) => [spell({ key, value }), { key, value }])).values(),
        ]),
        concerns: JSON.stringify([...new Set([...JSON.parse(row?.concerns ?? "[]"), ...added.concerns])]),
      };
      await transaction
        .insertInto("approvals")
        .values({ subject: name, ...values })
        .onConflict((conflict) => conflict.column("subject").doUpdateSet(values))
        .execute();
    }
  });
}

function auditDetails({ digest, action, permissions, concerns }: ApprovalRequest): object {
  return { digest, action, permissions: permissions.map(spell), concerns: concerns.map(({ id }) => id) };
}

/** Records a person's answer, and on a yes, the approval, in one transaction. */
export function recordAnswer(
  context: Deciding,
  request: ApprovalRequest,
  answer: { approved: boolean; by: string; byPath?: boolean },
): Promise<void> {
  return inTransaction(context.store, async (transaction) => {
    const added = { items: request.permissions, concerns: request.concerns.map(({ id }) => id) };
    if (answer.approved) await remember(transaction, request, added, answer.byPath);
    const details = { ...auditDetails(request), ...answer };
    await logDecision(
      { ...context, store: transaction },
      { event: "confirmation_response", skill: request.skill?.name, details },
    );
  });
}

/** The same question has the same fingerprint, whichever parts of it were approved in the meantime. */
function fingerprintOf({ skill, digest, action, permissions, concerns, call }: ApprovalRequest): string {
  return sha256([
    skill?.root,
    digest,
    permissions.map(spell),
    concerns.map(({ id }) => id),
    call && [action, call],
  ]);
}

function leaveRequest(context: Context, request: ApprovalRequest): Promise<string> {
  return inTransaction(context.store, async (transaction) => {
    const fingerprint = fingerprintOf(request);
    await transaction
      .deleteFrom("approval_requests")
      .where("expires", "<", context.now().toISOString())
      .execute();
    const rows = await transaction
      .selectFrom("approval_requests")
      .select(["id", "fingerprint"])
      .orderBy("expires")
      .execute();
    const waiting = rows.find((row) => row.fingerprint === fingerprint);
    const id = waiting?.id ?? randomBytes(6).toString("hex");
    if (waiting === undefined) {
      const oldest = rows.length >= MAX_PENDING ? rows[0] : undefined;
      if (oldest) await transaction.deleteFrom("approval_requests").where("id", "=", oldest.id).execute();
      const shown = { ...request, action: redactSecrets(request.action), call: redactSecrets(request.call) };
      const project = request.skill || request.install ? undefined : context.cwd;
      const row = {
        id,
        fingerprint,
        request: stringifyJson({ ...shown, project }),
        expires: later(context, PENDING_MS),
      };
      await transaction
        .insertInto("approval_requests")
        .values({ ...row, status: "pending" })
        .execute();
    }
    const details = { id, ...auditDetails(request) };
    await appendAudit(
      transaction,
      { event: "confirmation_requested", skill: request.skill?.name, details },
      context.now(),
    );
    return id;
  });
}

/** Uses up a person's yes to exactly this call. */
async function spendCallApproval(context: Context, request: ApprovalRequest): Promise<boolean> {
  const spent = await context.store
    .deleteFrom("approval_requests")
    .where("fingerprint", "=", fingerprintOf(request))
    .where("status", "=", "approved")
    .where("expires", ">=", context.now().toISOString())
    .returning("id")
    .execute();
  return spent.length > 0;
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

/** Returns the offers taken once a person has approved the request, now or earlier, and throws otherwise. */
export async function obtainApproval(
  context: Context,
  request: ApprovalRequest,
  yes: boolean,
): Promise<PermissionItem[]> {
  const open = [
    ...request.permissions.filter(({ approved }) => !approved).map(spell),
    ...request.concerns.filter(({ approved }) => !approved).map(({ text }) => text),
  ];
  if (open.length === 0 && (request.call === undefined || (await spendCallApproval(context, request))))
    return [];
  if (yes) {
    await recordAnswer(context, request, { approved: true, by: "--yes" });
    return [];
  }

  const who = request.skill?.name ?? request.title ?? "This command";
  if (context.ask) {
    const approved = (await context.ask(copyData(request))) === true;
    await recordAnswer(context, request, { approved, by: "prompt" });
    if (approved) return takeOffers(context, request);
    throw new CordonError("APPROVAL_DECLINED", `${who} was not approved, so nothing was run.`, {
      fix: "Run the command again to be asked again.",
    });
  }
  const id = await leaveRequest(context, request);
  const needs = [...open, ...(request.call ? [`each call of ${request.action}`] : [])];
  throw new CordonError("APPROVAL_REQUIRED", `${who} needs a person's approval for: ${needs.join(", ")}.`, {
    fix: `cordon approve ${id}`,
    details: { requestId: id },
  });
}

export type PendingRequest = ApprovalRequest & {
  id: string;
  /** Where a command with no skill would run. */
  project?: string;
};

export async function pendingRequests(context: Context): Promise<PendingRequest[]> {
  const rows = await context.store
    .selectFrom("approval_requests")
    .select(["id", "request"])
    .where("status", "=", "pending")
    .where("expires", ">=", context.now().toISOString())
    .orderBy("expires")
    .execute();
  return rows.map(({ id, request }) => ({ id, ...parseJson<Omit<PendingRequest, "id">>(request) }));
}

export const noSuchRequest = (id: string): CordonError =>
  new CordonError("NOT_FOUND", `No request ${id} is waiting. It may have been answered, or have expired.`, {
    fix: "Run `cordon approve` to list the waiting requests.",
  });

/** Answers a request that a refused call left. */
export async function answerRequest(
  context: Context,
  id: string,
  approved: boolean,
): Promise<PendingRequest> {
  await requirePerson(context, await currentSettings(context), approved ? ["cordon approve"] : []);
  return inTransaction(context.store, async (store) => {
    const request = (await pendingRequests({ ...context, store })).find((pending) => pending.id === id);
    if (request === undefined) throw noSuchRequest(id);
    await recordAnswer({ ...context, store }, request, { approved, by: `request ${id}` });
    if (approved && request.call) {
      const usable = { status: "approved", expires: later(context, CALL_APPROVAL_MS) } as const;
      await store.updateTable("approval_requests").set(usable).where("id", "=", id).execute();
    } else await store.deleteFrom("approval_requests").where("id", "=", id).execute();
    return request;
  });
}
