export { type ChangeReport, NO_CHANGES } from "./apply-changes.js";
export { dropWaiting } from "./drop.js";
export { hasRealParents } from "./file-state.js";
export { askGit, followPointer, type Git, inEmptyFolder, objectId, withSkipBits } from "./host-git.js";
export { runsWithIntents } from "./intent.js";
export {
  type Change,
  hasJournal,
  isApplied,
  isWaiting,
  type Journal,
  type JournalSummary,
  loadJournal,
  readSummary,
} from "./journal.js";
export {
  chargedBytes,
  concerns,
  type Layer,
  type LayerMount,
  type Listings,
  overlayStamp,
  prepareOverlay,
  reuseOverlay,
  type StandIn,
} from "./layers.js";
export { changeStamp, hasUserXattrs, setTimes, tryLock } from "./libc.js";
export { acceptWhileUp } from "./live/accept.js";
export { removeCheckpointCopies } from "./live/copies.js";
export { LiveWorkspace } from "./live/live-workspace.js";
export { liveRunsIn } from "./live/open-runs.js";
export { type FileVersion, readLiveFile, renameLiveEntry, saveGitSettings } from "./live/pinned-files.js";
export { liveProgress, progressStamp } from "./live/progress.js";
export { applyChanges, prepareCopy, recover, recoverLiveRuns, revisit } from "./off-loop.js";
export type { Protection } from "./protection/index.js";
export { describeChanges, explainObstacles, type FileChange, needsNaming, obstacleFix } from "./report.js";
export type { ApplyOptions, Revisited } from "./revisit.js";
export { readVersion, type Unshown } from "./versions.js";
