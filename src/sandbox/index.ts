export { type BackendName, backendFor, requireLiveSandbox, SANDBOX } from "./backend.js";
export { withHandoverBeside } from "./handover/beside.js";
export { resolveGitSettings } from "./host/git-settings.js";
export {
  type Interpreter,
  pythonOutsideProject,
  resolveBrowsers,
  resolveNode,
  resolvePython,
  withSoundMounts,
} from "./host/interpreters.js";
export { resolvePathPrograms } from "./host/path-programs.js";
export { isAlive } from "./host/processes.js";
export {
  belongsToProject,
  entriesOnTheWay,
  findHostProgram,
  findProgram,
  pathFolders,
  pathOutsideProject,
  STANDARD_PATH,
} from "./host/programs.js";
export { credentialPaths, isNeverReadable, shareablePath } from "./host/shared-folders.js";
export { resolveProjectPythons, resolveUserPrograms } from "./host/user-programs.js";
export type { JobControl } from "./job.js";
export { describesAFolder, removeIfUnused } from "./lasting-folders.js";
export { type AttachedStreams, runAttached } from "./live/attached.js";
export { runJoined } from "./live/joined.js";
export { type LiveResult, type LiveRun, runLive } from "./live/run.js";
export { coveringMount, folderBehind, INSIDE, isVisible, type SandboxPlan } from "./plan.js";
export { refuseToRunOnWindows } from "./platform.js";
export { PrestartPool } from "./prestart-pool.js";
export type { Probe } from "./probes.js";
export { prove, requireProof } from "./proof.js";
export { removeTree } from "./remove-tree.js";
export type {
  Addition,
  Attempt,
  DeniedPaths,
  Host,
  LiveView,
  Outcome,
  SandboxRequest,
  Streams,
} from "./request.js";
export { runInSandbox, type SandboxRun } from "./run.js";
export { RunClock } from "./run-clock.js";
export { snapshotOf } from "./snapshots.js";
export { viewStamp } from "./warm/view-stamp.js";
export { SERVER_EXIT_MS, Worker, type WorkerMode } from "./warm/worker.js";
