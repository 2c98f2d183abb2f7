// The work on files, which is all synchronous. Anything but a little of it is given to a process of its own.

import { applyLayers } from "./apply-changes.js";
import { copyFolder, type LayerMount } from "./layers.js";
import { finishAbandoned } from "./live/finish.js";
import { revisitRun } from "./revisit.js";
import { recoverAll } from "./transaction.js";

export const WORKSPACE_OPERATIONS = {
  copy: async ({ mount, base, limitMb }: { mount: LayerMount; base: string; limitMb: number }) =>
    copyFolder(mount, base, limitMb),
  applyChanges: applyLayers,
  revisit: revisitRun,
  recover: recoverAll,
  finishAbandoned,
};
