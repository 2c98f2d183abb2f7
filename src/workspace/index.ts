export { applyChanges, undoChanges } from "./apply.js";
export { type Change, hasJournal, type Journal, loadJournal } from "./journal.js";
export { chargedBytes, type Layer, type LayerMount, prepareCopy, prepareOverlay } from "./layers.js";
export { describeChanges, type FileChange } from "./report.js";
export { NOTHING_TO_SETTLE, type Settlement, settle } from "./settle.js";
export { readVersion, type Unshown } from "./versions.js";
