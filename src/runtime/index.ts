export * from "./agent-connections.js";
export { advanceYes, answerRequest, obtainApproval, recordAnswer } from "./consent/answers.js";
export {
  type ApprovalRequest,
  type Concern,
  describeRejection,
  isPartlyHidden,
} from "./consent/approval-request.js";
export { approvedFor } from "./consent/approvals.js";
export type { Channel, Decider } from "./consent/decider.js";
export { logDecision } from "./consent/decisions.js";
export * from "./consent/in-advance.js";
export * from "./consent/install-consent.js";
export type { InstallReview } from "./consent/install-review.js";
export { rejectedFor } from "./consent/rejections.js";
export { summarizeInParts, summarizeRequest } from "./consent/request-summary.js";
export { refuseInvalidSignature, signatureOf } from "./consent/signers.js";
export { allow, distrust, revoke, trust } from "./consent/standing-consent.js";
export { PENDING_MS, pendingRequests } from "./consent/waiting-requests.js";
export { diagnose } from "./containment/doctor.js";
export { requireProof } from "./containment/proof.js";
export {
  basesOf,
  type Context,
  type CordonOptions,
  closeContext,
  currentSettings,
  hostOf,
  isTrustedFile,
  openContext,
  requirePerson,
  track,
} from "./context.js";
export {
  coordinationCalls,
  environmentOf as environmentOfSpace,
  exportData,
  importData,
  perform,
  spaceOf,
  whileOpen,
} from "./coordination.js";
export { allowancesOf, skillPermissions, widestPermissions } from "./decide.js";
export { requestFor, runAgentCode, runBash, runCommand, runRerouted, runTool } from "./gate.js";
export * from "./inspect/index.js";
export { type Origin, originOf, provenanceOf } from "./integrity.js";
export { type CodeLanguage, codeCommand, shellCommand } from "./jobs/agent-code.js";
export { withApiTools } from "./jobs/api-tools.js";
export {
  approvalDigest,
  type BashCall,
  type CommandCall,
  MAX_INPUT_MB,
  resolveSkill,
  type ToolCall,
} from "./jobs/job.js";
export { runTrial } from "./jobs/trial.js";
export { sha256 } from "./json-hash.js";
export { runBuild } from "./needs/package-build.js";
export { environmentOf, installHost, loadResolver, packagesIn } from "./needs/packages.js";
export { attachGateway } from "./network.js";
export * from "./offering/index.js";
export { applyRun, cleanRuns, redoRun, undoRun } from "./past-runs.js";
export { type Receipt, stdoutIsOutput } from "./receipt.js";
export { fillPrompt, listSkills, loadFolder, showSkill, validateFolder } from "./registry.js";
export {
  concernsAbout,
  describeFinding,
  type Provenance,
  type Review,
  refuseCritical,
  refuseUnsafe,
  reviewSkill,
} from "./scanning/review.js";
export {
  acceptFinding,
  type ScanOptions,
  type ScanResult,
  scanPath,
  scanString,
} from "./scanning/scan-path.js";
export { currentRules } from "./scanning/scans.js";
export { modelKeyFor, setLine } from "./secrets/lookup.js";
export { listSecrets, removeSecret, type SecretScope, setSecret } from "./secrets/storing.js";
export * from "./serving.js";
export {
  addedLinks,
  leadsToSkill,
  removeEmptyFolders,
  rootsWithSkills,
  syncSkillLinks,
  wantedLinks,
} from "./skill-links.js";
