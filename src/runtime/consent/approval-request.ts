import type { PermissionItem } from "../../policy/index.js";
import type { InstallReview } from "./install-review.js";

/** Something other than a permission that a person must accept. `id` is what the approval remembers. */
export interface Concern {
  id: string;
  text: string;
  /** The line behind a finding in a command's own code, which is kept nowhere else. Redacted. */
  excerpt?: string;
}

/** One question for a person. */
export interface ApprovalRequest {
  /** Absent for a command that belongs to no skill. */
  skill?: { name: string; root: string };
  /** What is asking, when it is neither a skill nor a command. */
  title?: string;
  /** Covers the skill and its siblings, or with no skill, the command. */
  digest: string;
  /** What is about to run: a tool's name, or a command. */
  action: string;
  /** Everything asked for beyond the baseline. */
  permissions: (PermissionItem & { origin: "declared" | "preset" | "allowed"; approved: boolean })[];
  concerns: (Concern & { approved: boolean })[];
  /** Hosts and variables that the scan found. A yes to the request grants none of them. */
  offers: PermissionItem[];
  /** For an install: the skills, in full. An empty list asks only whether to download the packages in `concerns`. */
  install?: InstallReview[];
  /** For a tool with `requires_approval`: the input of the one call that a yes lets through. */
  call?: { input: unknown };
}
