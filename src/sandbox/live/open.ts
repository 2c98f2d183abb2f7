// Opens a sandbox whose writes go straight to the user's folders, and which lasts until its last process has ended.
import { type BigIntStats, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { CordonError, orUndefined, shellWord } from "../../errors.js";
import type { LimitName } from "../../policy/index.js";
import { type ChangeReport, LiveWorkspace, NO_CHANGES } from "../../workspace/index.js";
import { openSandbox } from "../backend.js";
import { concealerFor } from "../host/concealment.js";
import type { HostFacts } from "../host/facts.js";
import type { Channels } from "../linux/start.js";
import { type OpenSandbox, protectionOf } from "../opened.js";
import type { SandboxPlan } from "../plan.js";
import type { Host, SandboxRequest } from "../request.js";
import { liveRoots, withoutLayers, withPins } from "./view.js";

export interface LiveSandbox extends OpenSandbox {
  /** What has changed so far. `applyChanges` makes the last sweep and the journal, and must be called at the end. */
  changesSoFar(): Promise<ChangeReport>;
  /** Why the sandbox was killed to keep its workspace safe, if it was. */
  stoppedFor(): CordonError | undefined;
}

export interface LiveEvents {
  /** A change was moved out of the workspace. */
  held(path: string): void;
  exceeded(limit: LimitName): void;
}

function replacedError(path: string): CordonError {
  const what = path === "" ? "too many files were moved at once to follow" : `${path} was replaced or moved`;
  const message = `The run was stopped because ${what}, and a protected or hidden path would no longer have been guarded.`;
  return new CordonError("PROTECTED_PATH", message, { fix: "Run it again." });
}

/** The run's own sockets are in another network namespace, so this table has only those of other programs. */
const isSocketOfHost = (path: string): boolean =>
  readFileSync("/proc/net/unix", "utf8")
    .split("\n")
    .some((row) => row.endsWith(`/${basename(path)}`) || row.endsWith(` ${basename(path)}`));

/** Whether a new or changed entry is one that the run would not have been shown at its start. */
function mustBeHidden({ hiding, named }: HostFacts, root: string, path: string, stats: BigIntStats): boolean {
  if (stats.isSocket()) return isSocketOfHost(path);
  if (!stats.isFile() || named.includes(path)) return false;
  // A repository that the run may not see is hidden by name, and one that it makes is its own.
  return orUndefined(() => concealerFor(root, { ...hiding, gitAllowed: true })(path, stats)) !== undefined;
}

export async function openLiveSandbox(
  host: Host,
  request: SandboxRequest,
  channels: Channels,
  events: LiveEvents,
): Promise<LiveSandbox> {
  let workspace: LiveWorkspace | undefined;
  let sandbox: OpenSandbox | undefined;
  let stoppedFor: CordonError | undefined;
  const stop = (error: CordonError): void => {
    stoppedFor ??= error;
    sandbox?.launched.signal("SIGKILL");
  };

  async function adapt(staged: SandboxPlan, facts: HostFacts): Promise<SandboxPlan> {
    const plan = { ...withoutLayers(staged, facts.hidden), outlastsCommand: true };
    const roots = liveRoots(plan).map((one) => ({ ...one, listings: facts.listings.get(one.root) }));
    if (roots.length === 0) return plan;
    const { cordonHome: home, project, copyLimitMb: limitMb } = host;
    const protection = protectionOf(host, request, facts);
    workspace = await LiveWorkspace.open({
      home,
      folder: request.folder,
      project,
      protection,
      roots,
      limitMb,
    });
    workspace.watch({
      held: events.held,
      failed: stop,
      grown: (bytes) => bytes > plan.limits.diskMb * 2 ** 20 && events.exceeded("diskMb"),
      changed(root, name, stats) {
        const path = join(root, name);
        if (!mustBeHidden(facts, root, path, stats)) return;
        const message = `The run was stopped because ${path} came into its view and could not be hidden.`;
        const own = `cordon allow ${shellWord(request.skill?.path ?? "SKILL")} ${shellWord(`read=${path}`)}`;
        const fix = stats.isFile()
          ? `Run it again. If that file is the run's own, first: ${own}`
          : "Run it again.";
        stop(new CordonError("PROTECTED_PATH", message, { fix }));
      },
    });
    // An agent takes a while to start, and the checkpoint is taken meanwhile. A skill's code gets no such head start.
    const isSaving = channels.job !== undefined;
    if (!isSaving) await workspace.saved;
    return {
      ...withPins(plan, workspace.readOnly),
      live: { folders: roots.map(({ root }) => root), isSaving },
    };
  }

  const opened = await openSandbox(host, request, channels, adapt).catch(async (error: unknown) => {
    await workspace?.finish().catch(() => {});
    throw error;
  });
  sandbox = opened;
  if (opened.plan) request.onPlan?.(opened.plan);
  if (workspace) opened.launched.followWrites?.(workspace.followWrites());
  workspace?.saved.then(opened.launched.releaseWrites, () => {});
  if (stoppedFor) stop(stoppedFor);
  const ended = opened.launched.ended.then(({ unpinned }) => {
    if (unpinned !== undefined) stoppedFor = replacedError(unpinned);
  });
  return {
    ...opened,
    changesSoFar: async () => workspace?.report() ?? { ...NO_CHANGES, applied: true },
    stoppedFor: () => stoppedFor,
    async applyChanges() {
      await ended;
      const report = await workspace?.finish();
      const staged = await opened.applyChanges(true);
      return { ...(report ?? staged), discarded: staged.discarded };
    },
  };
}
