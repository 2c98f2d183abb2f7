export type {
  AgentFunction,
  ApprovalRequest,
  Choice,
  CommandCall,
  Cordon,
  CordonOptions,
  HostAnswer,
  HostQuestion,
  Proposal,
  Receipt,
  SwarmPlan,
  SwarmReport,
  ToolCall,
} from "./api/index.js";
export { openCordon } from "./api/index.js";
export { CordonError, type ErrorCode } from "./errors.js";
export { LongDecimal, parseJson, stringifyJson } from "./json.js";
export type { Permissions } from "./policy/index.js";
