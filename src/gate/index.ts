export { type AgentCall, agentNamedBy } from "./agent.js";
export { approveTools, authorizeAndRun, requestFor } from "./authorize.js";
export {
  approvalDigest,
  type BashCall,
  type CommandCall,
  MAX_INPUT_MB,
  resolveSkill,
  type ToolCall,
} from "./load.js";
export { absentPackages, installCommand, isNeeded } from "./missing-packages.js";
export { type CodeLanguage, codeCommand, shellCommand } from "./model-code.js";
export { offersFor } from "./offers.js";
export {
  environmentOf,
  installedPackages,
  installHost,
  loadResolver,
  packageAdditions,
  packagesIn,
} from "./packages.js";
export { isApproved, parseUserPermission, requestForAnyRun, watchConsent } from "./permissions.js";
export { concernsAbout, describeFinding, refuseCritical, refuseUnsafe, reviewSkill } from "./review.js";
export { vetSkill } from "./scan.js";
export { currentRules, scanReportOn, scanString, withAcceptances } from "./scan-cache.js";
export { assessSkill, skillOverview, skillStatus } from "./skill-status.js";
export { type Origin, originOf, provenanceOf, type Unmet, unmetRequirements, verifySkill } from "./verify.js";
