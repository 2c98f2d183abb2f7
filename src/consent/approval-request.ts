import { stringifyJson } from "../json.js";
import type { PermissionItem } from "../policy/index.js";
import type { Decider } from "./decisions.js";
import type { InstallReview } from "./install-review.js";

/** Something other than a permission that a person must accept. `id` is what the approval remembers. */
export interface Concern {
  id: string;
  text: string;
  /** The line behind a finding in a command's own code, which is kept nowhere else. Redacted. */
  excerpt?: string;
}

export type Rejection = Decider & { time: string };

export interface Marks {
  approved: boolean;
  /** It is not approved, and was rejected for this content or for another version in the skill's folder. */
  rejected?: true;
}

/** A permission that a skill's jobs seem to need, and that it has not declared. */
export interface Offer extends PermissionItem {
  /** Why, in a few words that may name one of the skill's files. A request that version 0.1 stored has none. */
  reason?: string;
  /** It would show the skill a credential, so a person must pick it. */
  optional?: true;
}

/** One question for a person. */
export interface ApprovalRequest {
  /** Its `name` and `root`. Absent for a command with no skill. */
  skill?: { name: string; root: string };
  /** What is asking, when it is neither a skill nor a command. */
  title?: string;
  /** For `cordon agent`, the agent's name. A yes covers it in this project, whatever its arguments. */
  wholeAgent?: string;
  /** Covers the skill and its siblings, or with no skill, the command. */
  digest: string;
  /** What is about to run: a tool's name, or a command. */
  action: string;
  /** Where it would run: the project or, for a command with no skill, the folder in which that starts. */
  project?: string;
  /** Everything asked for beyond the baseline. */
  permissions: (PermissionItem & Marks & { origin: "declared" | "preset" | "allowed" })[];
  /** What else needs a yes, such as findings. */
  concerns: (Concern & Marks)[];
  /** Permissions that the skill seems to need, each with a `reason`. A plain yes grants none. */
  offers: Offer[];
  /** For an install: the skills, in full. An empty list asks only whether to download the packages in `concerns`. */
  install?: InstallReview[];
  /** For a tool with `requires_approval`: the input of the one call that a yes lets through. */
  call?: { input: unknown };
  /** For an agent's request from inside its sandbox: what a yes allows this content of the skill, as `KEY=VALUE`. */
  allows?: { reference: string; digest: string; permissions: string[] };
  /** The latest answer to this same question, if it was no. */
  rejection?: Rejection;
  /** The skill's folder is trusted by path, so a yes also holds through later edits. */
  extendsToFolder?: true;
}

/** What an approval or a rejection is bound to. */
export type Subject = Pick<ApprovalRequest, "skill" | "digest">;

export const describeRejection = ({ time, account }: Rejection): string =>
  `This was rejected by ${account} on ${time.slice(0, 10)}.`;

/** Whether part of the command or input looked like a secret and was not stored. A yes covers that part too. */
export const isPartlyHidden = ({ action, call }: ApprovalRequest): boolean =>
  stringifyJson([action, call]).includes("[REDACTED]");
