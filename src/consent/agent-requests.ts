// What an agent in a sandbox gets in place of approving: a request that waits for the person.
import { resolve } from "node:path";
import { redactedStart } from "../audit/index.js";
import { CordonError, shellWord } from "../errors.js";
import { hashJson } from "../hash.js";
import { formatPermission, MEANINGS, patchOf, splitItem } from "../policy/index.js";
import type { Stores } from "../store/index.js";
import type { ApprovalRequest } from "./approval-request.js";
import type { Caller } from "./caller.js";
import { leaveRequest, pendingRequests } from "./waiting-requests.js";

/**
 * The store keeps only so many requests, and one agent must not push out all the others.
 * @limit An agent's requests that wait for a person
 */
const MAX_REQUESTS_OF_A_RUN = 50;
/** @limit The command in such a request */
const MAX_COMMAND_CHARACTERS = 2_000;
/** @limit Permissions in such a request */
const MAX_PERMISSIONS = 20;

export const NOTHING_INSIDE_APPROVES = "Nothing inside an agent's sandbox can approve or loosen anything.";

export const cannotApprove = (what: string): CordonError =>
  new CordonError("TERMINAL_REQUIRED", `${what} needs a person. ${NOTHING_INSIDE_APPROVES}`, {
    fix: "Ask the user to do it in their own terminal.",
  });

export const askUserToApprove = (id: string): string =>
  `Ask the user to run \`cordon approve ${id}\` in their own terminal`;

/** Leaves a request, and notes it for the end of the agent's run if it came from inside one. */
export async function leaveRequestOf(
  stores: Stores,
  caller: Caller,
  request: ApprovalRequest,
): Promise<string> {
  const left = caller.parent?.requests;
  if (left && left.size >= MAX_REQUESTS_OF_A_RUN) {
    const waiting = (await pendingRequests(stores)).filter(({ id }) => left.has(id));
    if (waiting.length >= MAX_REQUESTS_OF_A_RUN) {
      const message = `This needs a person's approval, and ${waiting.length} of this agent's requests are already waiting.`;
      throw new CordonError("LIMIT_EXCEEDED", message, {
        fix: "Ask the user to answer them: cordon approve",
      });
    }
  }
  const id = await leaveRequest(stores, request, caller.actor);
  left?.add(id);
  return id;
}

async function leaveForPerson(
  stores: Stores,
  caller: Caller,
  asked: { words: string[]; texts: string[]; allows?: ApprovalRequest["allows"]; afterwards: string },
): Promise<CordonError> {
  const line = ["cordon", ...asked.words].map(shellWord).join(" ");
  const digest = `sha256:${hashJson([caller.parent?.id, line])}`;
  const id = await leaveRequestOf(stores, caller, {
    ...{
      title: `The agent ${caller.agent}'s request`,
      digest,
      project: caller.project,
      allows: asked.allows,
    },
    action: redactedStart(line, MAX_COMMAND_CHARACTERS),
    concerns: asked.texts.map((text, index) => ({ id: `agent-request:${index}`, text, approved: false })),
    permissions: [],
    offers: [],
  });
  const message = `${NOTHING_INSIDE_APPROVES} Nothing was done, and request ${id} is waiting for the user.`;
  return new CordonError("APPROVAL_REQUIRED", message, {
    fix: askUserToApprove(id) + asked.afterwards,
    details: { requestId: id },
  });
}

/** Passes on a command that only a person may run. Gives the refusal for the agent. */
export const requestCommand = (stores: Stores, caller: Caller, words: string[]): Promise<CordonError> =>
  leaveForPerson(stores, caller, {
    words,
    texts: ["The agent asks you to run this command yourself. A yes only takes the request off the list."],
    afterwards: ", which shows them the command to run.",
  });

/** Asks for permissions that a yes adds for good. No path is looked at, since the answer would tell the agent of it. */
export function requestAllowances(
  stores: Stores,
  caller: Caller,
  holder: { name: string; reference: string; digest: string },
  given: string[],
): Promise<CordonError> {
  if (given.length > MAX_PERMISSIONS || given.join(" ").length > MAX_COMMAND_CHARACTERS) {
    const message = `A request may name ${MAX_PERMISSIONS} permissions, in ${MAX_COMMAND_CHARACTERS} characters.`;
    throw new CordonError("LIMIT_EXCEEDED", message, { fix: "Ask for fewer." });
  }
  const items = given.map(splitItem).map((item) => {
    patchOf(item);
    if (item.key !== "read" && item.key !== "write") return item;
    return {
      ...item,
      value: resolve(
        caller.cwd,
        item.value.replace(/^~(?=\/|$)/, () => caller.userHome),
      ),
    };
  });
  const { name, reference, digest } = holder;
  const permissions = items.map(formatPermission);
  return leaveForPerson(stores, caller, {
    words: ["allow", reference, ...permissions],
    texts: items.map(
      (item) =>
        `From now on, ${name} may ${MEANINGS[item.key]?.(item.value) ?? `have ${formatPermission(item)}`}`,
    ),
    allows: { reference, digest, permissions },
    afterwards: ". The skill then has the permission without any flag.",
  });
}
