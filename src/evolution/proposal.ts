// What a proposal is, the states that it goes through, and its limits.
import type { ErrorReport } from "../errors.js";
import type { PermissionItem } from "../policy/index.js";
import type { Finding } from "../scan/index.js";
import type { SkillFileChange } from "../skill/index.js";

export const EVOLUTION_LIMITS = {
  /** @limit Files in a proposed skill */
  files: 1000,
  /** @limit A proposed skill */
  megabytes: 20,
  /** @limit Prompt templates or context entries in a proposal */
  rules: 5,
  /** @limit New examples in a proposal */
  newExamples: 3,
  /** @limit A proposal's reason */
  reasonCharacters: 1000,
  /** @limit A skill's examples */
  examples: 20,
  /** @limit Earlier versions kept of a skill */
  snapshots: 10,
  /** @limit Proposals waiting in a project */
  waiting: 100,
  /** @limit Proposals listed, and unsuccessful ones kept */
  listed: 200,
  /** @limit Receipts that one judgement reads */
  receipts: 10_000,
};

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;
/** @limit Automatic rollback after a change is applied */
export const WATCHED_DAYS = 14;

export type Tier = "low" | "medium" | "high" | "critical";

/** `waiting` is for a person, and `queued` for the daily budget. A person can answer either. */
export const UNANSWERED = ["waiting", "queued"] as const;
/** `accepted` has come through its first three days. */
export const LIVE = ["applied", "accepted"] as const;
/** Seen only after a crash, until the next command finishes the step. */
export const UNDER_WAY = ["applying", "rolling_back"] as const;
const CLOSED = ["rolled_back", "rejected", "denied", "failed", "stale"] as const;
export const STATUSES = [...UNANSWERED, ...LIVE, ...UNDER_WAY, ...CLOSED];

export type Status = (typeof STATUSES)[number];

export const hasStatus = (statuses: readonly Status[], { status }: { status: Status }): boolean =>
  statuses.includes(status);

export interface TrialResult {
  /** `deferred`: its examples need a person's approval first, and run again as part of it. */
  status: "passed" | "failed" | "deferred" | "no examples" | "not run";
  examples: { name: string; ok: boolean; runId?: string; problem?: string }[];
}

/** `held` is all that a skill would have beyond the baseline, which is what approving it approves. */
export interface PermissionChange {
  added: PermissionItem[];
  dropped: PermissionItem[];
  held: PermissionItem[];
}

/** A change that an agent proposed to a skill, a prompt template or the project context. */
export interface Proposal {
  id: string;
  kind: "skill" | "prompt" | "context";
  /** The skill's name, or `context`. */
  target: string;
  status: Status;
  /** Why it has that status. */
  note: string;
  tier: Tier;
  /** Everything that puts it above low. */
  why: string[];
  /** Among waiting proposals, the higher is listed and applied first. */
  rank: number;
  /** What the proposer said, which decides nothing. */
  reason: string;
  agent: string | null;
  createdAt: string;
  appliedAt: string | null;
  appliedBy: "policy" | "person" | null;
  /** Of the content that was reviewed, which is all that can be applied. */
  digest: string;
  /** Stands for its tier, findings and permissions as shown here, which a later review can change. */
  review: string;
  /** The digest of the version that it replaces. */
  replaces: string | null;
  /** Where the skill goes. */
  path: string | null;
  findings: Finding[];
  /** While it waits, `unapproved` is what a yes would newly grant, and `rejected` what of that has had a no. */
  permissions: PermissionChange & { unapproved: PermissionItem[]; rejected: PermissionItem[] };
  files: SkillFileChange[];
  /** A unified diff of its text files, cut at a limit. */
  diff: string;
  /** The whole of a waiting skill, for what the diff leaves out. */
  copy: string | null;
  trial: TrialResult;
  /** For one that was denied, or that failed its examples. */
  error?: ErrorReport;
}

/** One entry of the project context. With no `before` it is added, and with no `after` removed. */
export interface ContextEdit {
  section: "goals" | "banned" | "decisions" | "milestones" | "stack";
  /** For `stack`. */
  key?: string;
  before?: unknown;
  after?: unknown;
}

export interface Tally {
  runs: number;
  succeeded: number;
  /** Runs whose changes were undone. */
  corrected: number;
}

/** A proposal as it is stored. */
export interface ProposalRecord extends Omit<Proposal, "review" | "permissions"> {
  permissions: PermissionChange;
  internal: {
    project: string;
    /** The ids of the concerns that were shown. */
    concerns: string[];
    /** For the context: its coordination environment, and the changes. */
    env?: string;
    edits: ContextEdit[];
    /** How runs went in the week before it was applied. */
    baseline?: Tally;
    /** Its snapshot has made way for newer ones. */
    pruned?: true;
  };
}
