export {
  askUserToApprove,
  cannotApprove,
  NOTHING_INSIDE_APPROVES,
  requestAllowances,
  requestCommand,
} from "./agent-requests.js";
export {
  acceptedFindings,
  addAllowances,
  allowancesOf,
  everyAllowance,
  forgetSkillConsent,
  recordAcceptedFinding,
  withdrawConsent,
} from "./allowances.js";
export {
  type AdvanceYes,
  advanceYes,
  answerRequest,
  approveConcerns,
  isRejected,
  obtainApproval,
  recordAnswer,
  takeOffers,
} from "./answers.js";
export {
  type ApprovalRequest,
  type Concern,
  describeRejection,
  isPartlyHidden,
  type Offer,
} from "./approval-request.js";
export { approvedFor, everApproved, forgetApproval, trustedFolders } from "./approvals.js";
export { approverFor, type Choice, type Prompts, STORED_QUEUE } from "./approver.js";
export type { Caller, Channel, Choices, Identity, ParentRun, Place } from "./caller.js";
export { answerWaitingQuestion, consolePresence, waitingQuestions } from "./console-questions.js";
export { isEmpty, withoutCoverage } from "./coverage.js";
export { logDecision } from "./decisions.js";
export { describeRequest } from "./describe-request.js";
export { canAskAboutHosts, obtainHostAnswer } from "./host-answers.js";
export { describeTarget, type HostPrompt, type HostQuestion } from "./host-question.js";
export { tiedName } from "./identity.js";
export type { InstallReview } from "./install-review.js";
export { rejectedFor } from "./rejections.js";
export { summarizeHostQuestion, summarizeInParts, summarizeRequest } from "./request-summary.js";
export {
  describeHolders,
  FIRST_VALUE,
  type HeldValue,
  type Holder,
  hostsOf,
  readStoredValues,
  writeHolders,
} from "./secret-holders.js";
export {
  findEnvFileValue,
  findSecretValue,
  modelKeyFor,
  type SecretUse,
  secretRefusal,
  setLine,
} from "./secret-lookup.js";
export { basesOf, currentSettings, isTrustedFile, requirePerson, trustFile } from "./settings.js";
export {
  namesSigner,
  refuseInvalidSignature,
  signatureOf,
  type TrustedSigner,
  trustSigner,
} from "./signers.js";
export { distrustSource, trustedSources, trustSource } from "./trusted-sources.js";
export {
  dropAnswered,
  noSuchRequest,
  PENDING_MS,
  type PendingRequest,
  pendingRequests,
  storedRequests,
} from "./waiting-requests.js";
