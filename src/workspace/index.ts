export { askGit, followPointer, type Git, objectId, withSkipBits } from "./host-git.js";
export { runsWithIntents } from "./intent.js";
export { type Change, hasJournal, isApplied, type Journal, loadJournal } from "./journal.js";
export {
  chargedBytes,
  type Layer,
  type LayerMount,
  type Listings,
  prepareOverlay,
  type StandIn,
} from "./layers.js";
export { prepareCopy, recover, revisit, settle } from "./off-loop.js";
export { describeChanges, explainObstacles, type FileChange, obstacleFix } from "./report.js";
export type { ApplyOptions, Revisited } from "./revisit.js";
export { NOTHING_TO_SETTLE, type Settlement } from "./settle.js";
export { type JournalSummary, readSummary } from "./summary.js";
export { readVersion, type Unshown } from "./versions.js";
