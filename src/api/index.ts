// All that the entry points may use: the operations, and what they need to parse input and present results.

export { abridge, redact } from "../audit/index.js";
export {
  findYamlFile,
  isPersonPresent,
  isPersonWatching,
  packageVersion,
  replaceFile,
} from "../config/index.js";
export {
  type ApprovalRequest,
  type Choice,
  describeRejection,
  describeTarget,
  type HostPrompt,
  type HostQuestion,
  isPartlyHidden,
  PENDING_MS,
  summarizeHostQuestion,
  summarizeInParts,
  summarizeRequest,
} from "../consent/index.js";
export {
  checked,
  environment,
  inputOf,
  jsonOrText,
  kebab,
  OPERATIONS,
  type Operation,
  printableName,
  sourcesIn,
} from "../coordination/index.js";
export { type Environment, findEnvironment, parseLockedDependencies } from "../dependencies/index.js";
export { MAX_SECRET_BYTES } from "../egress/index.js";
export { EVOLUTION_LIMITS, type Proposal } from "../evolution/index.js";
export {
  type CodeLanguage,
  type CommandCall,
  codeCommand,
  MAX_INPUT_MB,
  shellCommand,
  type ToolCall,
} from "../gate/index.js";
export {
  type AgentConnection,
  connectionId,
  leadsToSkill,
  removeEmptyFolders,
  wantedLinks,
} from "../links/index.js";
export {
  allowableKeys,
  describeAccess,
  describeLimits,
  escapeGlob,
  formatDollars,
  formatPermission,
  HOST_ANSWERS,
  type HostAnswer,
  isWithin,
  MAX_BUDGET_TOKENS,
  MEANINGS,
  pathMatcher,
  permissionsNotCoveredBy,
  splitItem,
} from "../policy/index.js";
export type { AgentStreams, StartPart } from "../run/index.js";
export { type Receipt, stdoutIsOutput } from "../run/index.js";
export type { JobControl } from "../sandbox/index.js";
export { type DeniedPaths, findProgram, pathFolders, resolvePython } from "../sandbox/index.js";
export { isAtLeast, isGap, reasonOf, SEVERITIES } from "../scan/index.js";
export {
  currentBases,
  findSkill,
  groupsThatFit,
  installedNames,
  installedRoot,
  isDiffPartial,
  loadSkill,
  lockedSkill,
  lockScope,
  modelToolName,
  peekName,
  publicName,
  readLoadTimeCode,
  readLock,
  readSkillFile,
  renderPrompt,
  restoreArguments,
  SKIPPED_FOLDERS,
  schemaForModel,
  schemaPart,
  searchTools,
  withExactIntegers,
} from "../skill/index.js";
export type { AgentFunction, SwarmPlan, SwarmReport } from "../swarm/index.js";
export { explainObstacles, obstacleFix } from "../workspace/index.js";
export { agentNames } from "./agent.js";
export { type Api, openApi } from "./api.js";
export * from "./early.js";
export { watchSkillFolders } from "./folder-watch.js";
export * from "./inside/index.js";
export { RUN_OUTCOMES } from "./inspect/find-runs.js";
export { partialDiffError } from "./inspect/requests.js";
export { type Cordon, openCordon } from "./library.js";
export type { CordonOptions } from "./open.js";
export type { ScanResult } from "./scan.js";
