// How a question reaches a person.

import { copyData } from "../json.js";
import type { PermissionItem } from "../policy/index.js";
import type { ApprovalRequest } from "./approval-request.js";
import type { HostPrompt } from "./host-question.js";

/** A request needs a yes before anything runs. An offer is one more permission, which the person may take or leave. */
export type Question =
  { kind: "request"; request: ApprovalRequest } | { kind: "offer"; item: PermissionItem };

/**
 * A yes from `ask` that also takes some of the offers: `{ take: [{ skill, permission }] }`, each by its
 * skill's folder and as `KEY=VALUE`.
 */
export interface Choice {
  take: { skill: string; permission: string }[];
}

/** `pending` means that nobody can answer now. A request then waits in the store, and its call is refused. */
export type Answer = "yes" | "no" | "pending" | Choice;

export interface Approver {
  /** Whether it can get an answer while the call waits. */
  readonly isInteractive: boolean;
  ask(question: Question): Promise<Answer>;
  /** Asks about a new host while a run waits. Absent if it has no way to. */
  readonly askHost?: HostPrompt;
}

/** Leaves every request in the store, where `cordon approve`, the console or an agent's dialog answers it. */
export const STORED_QUEUE: Approver = { isInteractive: false, ask: async () => "pending" };

export interface Prompts {
  /** Puts a request to a person. Without it, a call that needs approval is refused and leaves the request. */
  ask?: (request: ApprovalRequest) => Promise<boolean | Choice>;
  /** After a plain `true` from `ask`, puts each of the request's `offers` to the person. Without it, none is taken. */
  offer?: (item: PermissionItem) => Promise<boolean>;
  /**
   * Asks about a host that no permission covers, while the run waits. Resolve to one of the question's
   * `choices`, or to `pending` to leave it to an open console. Anything else is a no.
   */
  askHost?: HostPrompt;
}

/** For a terminal, or a program's own prompts. They get copies, and anything but `true` or a choice is a no. */
export function approverFor({ ask, offer, askHost: prompt }: Prompts): Approver {
  const askHost: HostPrompt | undefined =
    prompt && (async (question, signal) => (await prompt(copyData(question), signal)) ?? "no");
  if (ask === undefined) return { ...STORED_QUEUE, askHost };
  return {
    askHost,
    isInteractive: true,
    async ask(question) {
      if (question.kind === "offer") return (await offer?.({ ...question.item })) === true ? "yes" : "no";
      const answer = await ask(copyData(question.request));
      if (answer === true) return "yes";
      return answer && Array.isArray(answer.take) ? { take: answer.take } : "no";
    },
  };
}
