export { declarationCoversHost } from "./declarations.js";
export { codeGivenTo, readBounded } from "./given-code.js";
export { visible } from "./hidden-characters.js";
export { SCAN_LIMITS } from "./limits.js";
export { isBaseVariable, isKeyName, type KeyNeed } from "./needs/keys.js";
export { commandNeeds, findNeeds, type Needs } from "./needs/needs.js";
export {
  ADVICE,
  type Capabilities,
  type Finding,
  isAtLeast,
  isGap,
  type Risk,
  riskOf,
  type ScanReport,
  SEVERITIES,
  type Severity,
  withAccepted,
} from "./report.js";
export { fingerprintOf, loadRuleSet, type RuleSet } from "./rule-set.js";
export { reasonOf } from "./rules.js";
export { type Code, type SkillScan, scanCode, scanFolder, scanSkill } from "./scan.js";
export { withToolSchemas } from "./signatures/signature.js";
