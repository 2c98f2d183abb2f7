// Opens a sandbox whose writes go straight to the user's folders, and which lasts until its last process has ended.

import { lstatSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { CordonError, orUndefined, shellWord } from "../../errors.js";
import { isWithin, type LimitName } from "../../policy/index.js";
import { withStep } from "../../steps.js";
import { type ChangeReport, LiveWorkspace, NO_CHANGES } from "../../workspace/index.js";
import { openSandbox } from "../backend.js";
import type { HostFacts } from "../host/facts.js";
import type { Breach, PinChannel } from "../linux/pins.js";
import type { Channels } from "../linux/start.js";
import { type OpenSandbox, protectionOf } from "../opened.js";
import type { SandboxPlan } from "../plan.js";
import type { Host, SandboxRequest } from "../request.js";
import { GitView, IGNORE_FILE } from "./git-view.js";
import { Guard } from "./guard.js";
import { LeftAlone } from "./left-alone.js";
import { liveRoots, withoutLayers, withPins } from "./view.js";

/** A file's dates come from a clock that may be this far behind. */
const CLOCK_LAG_MS = 20;

export interface LiveSandbox extends OpenSandbox {
  /** What has changed so far. `applyChanges` makes the last sweep and the journal, and must be called at the end. */
  changesSoFar(): Promise<ChangeReport>;
  /** Why the sandbox was killed to keep its workspace safe, if it was. */
  stoppedFor(): CordonError | undefined;
}

export interface LiveEvents {
  /** A change was moved out of the workspace. */
  held(path: string): void;
  /** Any other sentence about the workspace, for the run's log. */
  note(text: string): void;
  exceeded(limit: LimitName): void;
}

const BREACHES: Record<Breach, (path: string) => CordonError> = {
  lost: (path) =>
    new CordonError(
      "PROTECTED_PATH",
      `The run was stopped because ${path} was replaced or moved, and could not be guarded again.`,
      {
        fix: "Run it again. If this keeps happening, `cordon doctor` says whether this machine is the cause.",
      },
    ),
  exposed: (path) =>
    new CordonError(
      "PROTECTED_PATH",
      `The run was stopped because ${path} came into its view and could not be hidden.`,
      { fix: `Run it again. If that file is the run's own, first allow it ${shellWord(`read=${path}`)}.` },
    ),
  reached: (path) =>
    new CordonError(
      "PROTECTED_PATH",
      `The run was stopped because it may have got at ${path} while that was being replaced.`,
      {
        fix: "Check that path, and run it again. A protected file is back as it was, and its new version is held back.",
      },
    ),
};

/** In a repository these would make git read other settings or run hooks, so they are guarded before they exist. */
const STEERING_NAMES = ["commondir", "config.worktree", "hooks"];

const reservedBeside = (pinned: string[]): string[] =>
  pinned
    .filter((path) => path.endsWith(".git/config"))
    .flatMap((path) => STEERING_NAMES.map((name) => join(dirname(path), name)))
    .filter((path) => !lstatSync(path, { throwIfNoEntry: false }));

export async function openLiveSandbox(
  host: Host,
  request: SandboxRequest,
  channels: Channels,
  events: LiveEvents,
): Promise<LiveSandbox> {
  let workspace: LiveWorkspace | undefined;
  let sandbox: OpenSandbox | undefined;
  let stoppedFor: CordonError | undefined;
  let guard: Guard | undefined;
  let view: GitView | undefined;
  const sinceMs = Date.now() - CLOCK_LAG_MS;
  let markStarted = (_pins: PinChannel): void => {};
  const started = new Promise<PinChannel>((resolve) => {
    markStarted = resolve;
  });
  const tell = (request: (pins: PinChannel) => void): void => void started.then(request);
  const shown = (path: string): string =>
    isWithin(path, host.project) ? relative(host.project, path) : path;
  const note = (path: string, rest: string): void => events.note(`${JSON.stringify(shown(path))} ${rest}`);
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
      claim: (path) => tell((pins) => pins.claim(path)),
      failed: stop,
      grown: (bytes) => bytes > plan.limits.diskMb * 2 ** 20 && events.exceeded("diskMb"),
      changed(root, name, stats) {
        const path = join(root, name);
        if (orUndefined(() => guard?.mustHide(path, stats))) tell((pins) => pins.check(path));
      },
    });
    // An agent takes a while to start, and the checkpoint is taken meanwhile. A skill's code gets no such head start.
    const isSaving = channels.job !== undefined;
    const { saved } = workspace;
    if (!isSaving) await withStep("Saving a checkpoint of the project, for undo", () => saved);
    const { readOnly } = workspace;
    const git = facts.hiding.gitAllowed && plan.programs ? protection.git : undefined;
    view = git
      ? new GitView(
          git,
          roots.map(({ root }) => root),
          facts.hidden,
        )
      : undefined;
    const forGit = new Set(view?.staged.keys());
    const pinned = withPins(view?.addTo(plan) ?? plan, {
      readOnly,
      reserved: reservedBeside([...readOnly, ...plan.mounts.map(({ path }) => path)]),
      forGit,
      sinceMs,
      isSaving,
    });
    guard = new Guard({
      ...{ plan: pinned, facts, protection, view },
      onHidden(path) {
        note(path, "is hidden from the run.");
        const ignored = view?.ignore(path);
        if (ignored !== undefined) tell((pins) => pins.rewrite(IGNORE_FILE, ignored));
      },
      onRefused: (path) =>
        note(path, "was not changed: the new settings could start a program or send a remote elsewhere."),
    });
    return pinned;
  }

  const opened = await openSandbox(host, request, channels, adapt).catch(async (error: unknown) => {
    await workspace?.finish().catch(() => {});
    throw error;
  });
  sandbox = opened;
  const mustHide = (path: string): boolean =>
    orUndefined(() => guard?.mustHide(path, lstatSync(path, { bigint: true }))) === true;
  if (opened.plan)
    request.onLive?.({ plan: opened.plan, saved: Promise.resolve(workspace?.saved), mustHide });
  if (workspace) opened.launched.followWrites?.(workspace.followWrites());
  workspace?.saved.then(opened.launched.releaseWrites, () => {});
  if (stoppedFor) stop(stoppedFor);
  const { pins, ended } = opened.launched;
  const leftAlone = new LeftAlone(host.project, view);
  if (pins) markStarted(pins);
  pins?.listen({
    answer: (about, path) => guard?.answer(about, path) ?? { reply: "hidden" },
    claimed(path, isUsers) {
      workspace?.settleClaim(path, isUsers);
      if (isUsers) note(path, "is yours, so it stays, and the run cannot change it.");
    },
    leftAlone(path, change) {
      if (leftAlone.note(path, change))
        note(
          path,
          `is protected, so git did not change it. To match git's version: ${leftAlone.commandFor([path])}`,
        );
    },
    breached(why, path) {
      stop(BREACHES[why](path));
      if (why === "reached" && guard?.isProtected(path)) workspace?.takeBack(path, guard.lastSaved(path));
    },
  });
  return {
    ...opened,
    changesSoFar: async () => workspace?.report() ?? { ...NO_CHANGES, applied: true },
    stoppedFor: () => stoppedFor,
    async applyChanges() {
      await ended;
      const report = await workspace?.finish();
      const staged = await opened.applyChanges(true);
      const { warnings, ...rest } = report ?? staged;
      return {
        ...rest,
        discarded: staged.discarded,
        warnings: [...warnings, ...leftAlone.warnings()],
      };
    },
  };
}
