// An agent's run as the parent of the requests that come from inside it: what it can see, and what it can change.
import { readdirSync, realpathSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import type { ParentRun } from "../../consent/index.js";
import { orUndefined } from "../../errors.js";
import { isWithin } from "../../policy/index.js";
import { type AgentRun, scratchForOneRun } from "../../run/index.js";
import { coveringMount, isVisible, type LiveView, type SandboxPlan } from "../../sandbox/index.js";

/** @limit Denials of an agent's skills that its summary lists */
const MAX_DENIALS = 20;

function isWritable({ mounts }: SandboxPlan, path: string): boolean {
  return mounts.some((mount) => {
    const writes = mount.kind === "write" || (mount.kind === "layer" && mount.changes === "live");
    if (!writes || !isWithin(path, mount.source)) return false;
    return coveringMount(mounts, join(mount.path, relative(mount.source, path))) === mount;
  });
}

/** Call it before the sandbox is opened. Until that has started, the run sees nothing and could change anything. */
export function parentRunOf({ services, authorization, request, warn }: AgentRun): ParentRun {
  const { id, host, settings } = authorization;
  let view: LiveView | undefined;
  request.onLive = (given) => {
    view = given;
    // The run itself reports a checkpoint that fails.
    view.saved.catch(() => {});
  };
  // Files can be handed to a skill only from a /tmp that is on disk.
  request.scratchFolder ??= scratchForOneRun(services, id);
  const atStart = new Set(readdirSync(host.project).map((name) => join(host.project, name)));
  const noted = new Set<string>();
  return {
    id,
    level: settings.level,
    tmp: realpathSync.native(request.scratchFolder),
    requests: new Set(),
    servers: new Set(),
    noteDenial(sentence) {
      if (noted.has(sentence) || noted.size > MAX_DENIALS) return;
      noted.add(sentence);
      warn(noted.size > MAX_DENIALS ? "Its skills were denied more, which cordon audit lists." : sentence);
    },
    protectedPaths: request.protectedPaths,
    isReadOnly: request.permissions.filesystem !== "write",
    saved: async () => view?.saved,
    sees: (path) => view !== undefined && isVisible(view.plan.mounts, path) && !view.mustHide(path),
    canChange: (path) => view === undefined || isWritable(view.plan, path),
    isNewInProject: (path) => resolve(path, "..") === host.project && !atStart.has(path),
  };
}

/** The real folder, if the agent has it from this machine. Any other is only a name, and no link in it is followed. */
export function workingFolder(parent: ParentRun, stated: string): string {
  const named = resolve("/", stated);
  const real = orUndefined(() => realpathSync.native(named));
  return real !== undefined && parent.sees(named) && parent.sees(real) ? real : named;
}
