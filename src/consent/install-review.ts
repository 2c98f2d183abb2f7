import type { PermissionItem, Trust } from "../policy/index.js";
import type { Finding, Risk } from "../scan/index.js";
import type { SignatureCheck, SkillFileChange } from "../skill/index.js";
import type { Offer } from "./approval-request.js";

/** What a person is shown before one skill is installed. Much of its text is the skill's own. */
export interface InstallReview {
  name: string;
  version: string | null;
  description: string;
  /** Where it goes. */
  path: string;
  digest: string;
  /** Its address, path and commit or version. */
  source: string;
  /** It comes along because another skill links to it. */
  linked: boolean;
  signature: SignatureCheck;
  /** A waiting request that version 0.1 stored has no `reason`. */
  trust: Pick<Trust, "score" | "tier" | "decision"> & { reason?: string };
  risk: Risk;
  findings: Finding[];
  /** Everything beyond the baseline that it will run with. */
  permissions: PermissionItem[];
  /** What its jobs need besides. Only a person's choice grants these. */
  offers: Offer[];
  /** Lines about its packages and their advisories. */
  packages: string[];
  notes: string[];
  /** Present when it replaces another version. */
  change?: {
    from: string;
    files: SkillFileChange[];
    /** A unified diff of its text files, cut at a limit. */
    diff: string;
    /** What the new version has and the old one did not. Any of these needs a new approval. */
    grown: string[];
    dropped: string[];
  };
}
