export type { AgentPart, AgentRun, StartPart } from "./agent/parts.js";
export { programPart } from "./agent/program.js";
export { askInside } from "./ask-inside.js";
export type { Account, Authorization, MissingPackages } from "./authorization.js";
export type { WithheldKey } from "./denials/observed.js";
export { allowLine } from "./denials/observed.js";
export {
  foldersOfSkill,
  homeOfSkill,
  newRunId,
  RUN_ID,
  recordedRuns,
  recoverWorkspaces,
  runFolder,
  scratchForOneRun,
} from "./folders.js";
export { type KeptReceipt, keptReceipt } from "./kept-receipts.js";
export { stdoutIsOutput } from "./make-receipt.js";
export { chargeOf, openMetering, type RunMetering, reopenMetering } from "./metering.js";
export { withMeteringProxy } from "./metering-proxy.js";
export { runPipInSandbox } from "./pip.js";
export type { Receipt } from "./receipt.js";
export { Runner } from "./run.js";
export { LOGGED_PATHS, logFailure } from "./run-log.js";
export { programsFor } from "./sandbox-request.js";
export { emit, hostOf, type ServiceEvent, type Services, track, whileOpen } from "./services.js";
export { CallerLink } from "./serving/caller-link.js";
export {
  type ServingRun,
  servingFile,
  servingRun,
  servingRuns,
  stopRuns,
  stopRunsOfSkill,
} from "./serving/records.js";
export { Supervisor } from "./serving/supervise.js";
export {
  type AgentStreams,
  type AgentWorkload,
  type CallOptions,
  type CommandWorkload,
  holderOf,
  type Workload,
} from "./workload.js";
