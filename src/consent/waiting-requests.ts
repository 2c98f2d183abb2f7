// The requests that refused calls leave for a person. One that is approved stays on record until it expires, so
// that a late no to it still takes effect.
import { randomBytes } from "node:crypto";
import { type Actor, appendAudit, redactSecrets } from "../audit/index.js";
import { CordonError } from "../errors.js";
import { hashJson } from "../hash.js";
import { parseJson, stringifyJson } from "../json.js";
import { formatPermission, isCoveredBy } from "../policy/index.js";
import { inTransaction, type Store, type Stores } from "../store/index.js";
import type { ApprovalRequest } from "./approval-request.js";
import { approvedFor } from "./approvals.js";
import { isEmpty, uncovered } from "./coverage.js";
import { rejectedFor, rejectionOf } from "./rejections.js";

/** @limit A waiting request's life */
export const PENDING_MS = 24 * 3_600_000;
/** @limit Using a yes to a single call */
const CALL_APPROVAL_MS = 300_000;
/** @limit Waiting requests; the oldest go */
const MAX_PENDING = 200;

export type PendingRequest = ApprovalRequest & { id: string };

export interface StoredRequest {
  /** With the marks that it had when it was left. */
  asked: PendingRequest;
  /** With the marks that it has now. */
  request: PendingRequest;
  question: string;
  isWaiting: boolean;
  /** It was approved by its id, as opposed to by a yes that covered it. */
  isApproved: boolean;
  leftAt: Date;
}

const later = (stores: Stores, ms: number): string => new Date(stores.now().getTime() + ms).toISOString();

/** The same command in the same place has the same fingerprint, whichever parts of it were approved meanwhile. */
function fingerprintOf({
  skill,
  digest,
  action,
  permissions,
  concerns,
  call,
  project,
}: ApprovalRequest): string {
  const asked = [
    skill?.root,
    digest,
    permissions.map(formatPermission),
    concerns.map(({ id }) => id),
    [action, call],
  ];
  return hashJson(project === undefined ? asked : [...asked, project]);
}

/**
 * What an answer is to: one call, or else every run of this content with these permissions. Concerns are left
 * out, so that a no still holds when a setting or a trusted source takes one away.
 */
export const questionOf = (request: ApprovalRequest): string =>
  request.call
    ? fingerprintOf(request)
    : hashJson([request.digest, request.title, request.permissions.map(formatPermission)]);

/** Marks a request by what is approved and rejected now. */
export async function withMarks<T extends ApprovalRequest>(
  store: Store,
  request: T,
  question: string,
): Promise<T> {
  const held = await approvedFor(store, request);
  const rejected = await rejectedFor(store, request);
  const marks = (approved: boolean, wasRejected: boolean) => ({
    approved,
    rejected: (!approved && wasRejected) || undefined,
  });
  return {
    ...request,
    permissions: request.permissions.map((item) => ({
      ...item,
      ...marks(
        isCoveredBy(item, held.items),
        rejected.items.map(formatPermission).includes(formatPermission(item)),
      ),
    })),
    concerns: request.concerns.map((concern) => ({
      ...concern,
      ...marks(held.concerns.includes(concern.id), rejected.concerns.includes(concern.id)),
    })),
    rejection: await rejectionOf(store, question),
    extendsToFolder: held.byPath || undefined,
  };
}

/** Oldest first. */
export async function storedRequests({ store, now }: Stores, id?: string): Promise<StoredRequest[]> {
  const all = store.selectFrom("approval_requests").selectAll().where("expires", ">=", now().toISOString());
  const rows = await (id === undefined ? all : all.where("id", "=", id)).orderBy("expires").execute();
  const stored: StoredRequest[] = [];
  for (const row of rows) {
    const asked = { id: row.id, ...parseJson<ApprovalRequest>(row.request) };
    // A call's input is stored without its secrets, so its fingerprint cannot be worked out again.
    const question = asked.call ? row.fingerprint : questionOf(asked);
    const request = await withMarks(store, asked, question);
    const needsAnswer = Boolean(request.call || request.rejection) || !isEmpty(uncovered(request));
    const isApproved = row.status === "approved";
    stored.push({
      leftAt: new Date(Date.parse(row.expires) - PENDING_MS),
      asked,
      request,
      question,
      isApproved,
      isWaiting: !isApproved && needsAnswer,
    });
  }
  return stored;
}

export const pendingRequests = async (stores: Stores): Promise<PendingRequest[]> =>
  (await storedRequests(stores)).filter(({ isWaiting }) => isWaiting).map(({ request }) => request);

export const noSuchRequest = (id: string): CordonError =>
  new CordonError("NOT_FOUND", `No request ${id} is waiting. It may have been answered, or have expired.`, {
    fix: "Run `cordon approve` to list the waiting requests.",
  });

export async function dropRequests(
  stores: Stores,
  isDropped: (one: StoredRequest) => boolean,
): Promise<void> {
  for (const { request } of (await storedRequests(stores)).filter(isDropped))
    await stores.store.deleteFrom("approval_requests").where("id", "=", request.id).execute();
}

/** Call it before withdrawing an approval, so that the requests which it answered do not wait again. */
export const dropAnswered = (
  stores: Stores,
  isAffected: (request: ApprovalRequest) => boolean,
): Promise<void> => dropRequests(stores, ({ request, isWaiting }) => !isWaiting && isAffected(request));

export const auditDetails = ({
  digest,
  action,
  project,
  permissions,
  concerns,
}: ApprovalRequest): object => ({
  ...{ digest, action, project },
  permissions: permissions.map(formatPermission),
  concerns: concerns.map(({ id }) => id),
});

async function makeRoom(stores: Stores): Promise<void> {
  const rows = await stores.store.selectFrom("approval_requests").select("id").execute();
  if (rows.length < MAX_PENDING) return;
  const stored = await storedRequests(stores);
  const oldest = stored.find(({ request, isWaiting }) => !isWaiting && !request.call) ?? stored[0];
  if (oldest)
    await stores.store.deleteFrom("approval_requests").where("id", "=", oldest.request.id).execute();
}

/** Gives the id of the request, which is that of an earlier one for the same command. */
export function leaveRequest(stores: Stores, request: ApprovalRequest, actor?: Actor): Promise<string> {
  return inTransaction(stores.store, async (store) => {
    const fingerprint = fingerprintOf(request);
    await store.deleteFrom("approval_requests").where("expires", "<", stores.now().toISOString()).execute();
    // It is being asked again, so the yes that it had has been withdrawn.
    if (request.call === undefined)
      await store
        .deleteFrom("approval_requests")
        .where("fingerprint", "=", fingerprint)
        .where("status", "=", "approved")
        .execute();
    const waiting = await store
      .selectFrom("approval_requests")
      .select("id")
      .where("fingerprint", "=", fingerprint)
      .executeTakeFirst();
    const id = waiting?.id ?? randomBytes(6).toString("hex");
    if (waiting === undefined) {
      await makeRoom({ ...stores, store });
      const shown = { ...request, action: redactSecrets(request.action), call: redactSecrets(request.call) };
      const row = {
        id,
        fingerprint,
        request: stringifyJson(shown),
        expires: later(stores, PENDING_MS),
      };
      await store
        .insertInto("approval_requests")
        .values({ ...row, status: "pending" })
        .execute();
    }
    const details = { id, ...auditDetails(request) };
    await appendAudit(
      store,
      { event: "confirmation_requested", skill: request.skill?.name, actor, details },
      stores.now(),
    );
    return id;
  });
}

/** For a single call, this lets it through once, and soon. */
export async function markApproved(stores: Stores, { id, call }: PendingRequest): Promise<void> {
  const usable = {
    status: "approved",
    expires: later(stores, call ? CALL_APPROVAL_MS : PENDING_MS),
  } as const;
  await stores.store.updateTable("approval_requests").set(usable).where("id", "=", id).execute();
}

/** Uses up a person's yes to exactly this call. A request that names no project was shown for any. */
export async function spendCallApproval(stores: Stores, request: ApprovalRequest): Promise<boolean> {
  const spent = await stores.store
    .deleteFrom("approval_requests")
    .where("fingerprint", "in", [request, { ...request, project: undefined }].map(fingerprintOf))
    .where("status", "=", "approved")
    .where("expires", ">=", stores.now().toISOString())
    .returning("id")
    .execute();
  return spent.length > 0;
}
