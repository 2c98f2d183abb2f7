// The Seatbelt back end: the same plan as on Linux, as a view, a profile and a command.
// It has run only on Linux, behind a stand-in for sandbox-exec and against a model of Seatbelt's rules. On a Mac the
// probes decide: if the profile does not load or leaks, nothing runs. It differs from Linux in these ways:
// - The workspace is a copy at another path. Paths in the command and its input are rewritten, but those in scripts
//   and links are not, and worktrees and virtual environments record the copy's path.
// - Programs that need the window server or the system's trust service, such as browsers and Go's TLS, do not work.
// - The system's bash 3.2 ignores TMPDIR, so its here-documents fail where the current folder is read-only.
// - Published tests disagree on whether a profile can hide other processes' arguments and variables, and no probe
//   checks it.
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { CordonError } from "../../errors.js";
import { hasJournal } from "../../workspace/index.js";
import { Handover } from "../handover/handover.js";
import { gatherFacts } from "../host/facts.js";
import { watchForSecrets } from "../host/late-secrets.js";
import { arrange, spareFolders } from "../lasting-folders.js";
import { changeApplierOf, diskUseOf, type OpenSandbox, type StartOptions } from "../opened.js";
import { folderBehind, planSandbox, type SandboxPlan } from "../plan.js";
import { removeTree } from "../remove-tree.js";
import type { Host, SandboxRequest } from "../request.js";
import { accessFor } from "./access.js";
import { type Command, commandFor, relocateInput } from "./command.js";
import { claimHome, homeLinks } from "./home-links.js";
import { launch } from "./launch.js";
import { type Profile, seatbeltProfile } from "./profile.js";
import { systemMounts } from "./system-folders.js";
import { openTerminal } from "./terminal.js";
import { buildView, takeLayersOut, type View } from "./view.js";
import { loggedViolations } from "./violations.js";

export function translate(
  plan: SandboxPlan,
  view: View,
  tag: string,
  terminal?: string,
): { command: Command; profile: Profile } {
  const command = commandFor(plan, view);
  const { programs, proxyPort } = plan;
  const { executables } = command;
  return {
    command,
    profile: seatbeltProfile({ ...accessFor(plan, view), tag, programs, proxyPort, executables, terminal }),
  };
}

export async function openSeatbelt(
  host: Host,
  request: SandboxRequest,
  options: StartOptions,
): Promise<OpenSandbox> {
  if (host.workspaceMode === "overlay") {
    throw new CordonError("SANDBOX_UNAVAILABLE", "macOS has no overlays, so nothing was run.", {
      fix: "Set workspaceMode to auto or copy.",
    });
  }
  const { folder } = request;
  const facts = gatherFacts(host, request, systemMounts);
  const tag = `cordon-${randomBytes(12).toString("hex")}`;
  const alias = `/tmp/cordon-${randomBytes(6).toString("hex")}`;
  const planned = planSandbox(request, facts);
  const links = homeLinks(planned, facts, alias);
  const { plan, claim } = await claimHome(planned, links, host, request);
  const view = await buildView(plan, folder, alias, host.copyLimitMb).catch((error: unknown) => {
    claim?.release();
    throw error;
  });
  const { layers } = view;
  const handover = request.handedOver && new Handover(host, request, facts.hiding);
  const dispose = async (): Promise<void> => {
    claim?.release();
    rmSync(alias, { force: true });
    await handover?.dispose();
    await Promise.all(
      [view.root, spareFolders(folder), ...layers.map((layer) => layer.folder)].map(removeTree),
    );
    if (!hasJournal(folder)) await removeTree(folder);
  };

  try {
    // A home that is in the view itself is this run's alone.
    if (!folderBehind(plan, plan.home)) arrange(view.root + plan.home, links);
    const tmp = [...view.placed].find(([{ path }]) => path === "/tmp")?.[1];
    if (tmp) await handover?.bringIn(folderBehind(plan, "/tmp") ?? tmp);
    const terminal = options.job?.terminal && { ...options.job.terminal, ...openTerminal() };
    const launched = await launch({
      ...translate(plan, view, tag, terminal?.path),
      terminal,
      tag,
      limits: plan.limits,
      result: options.result,
    });
    void launched.ended.then(claim?.release);
    const applyChanges = changeApplierOf({
      host,
      request,
      facts,
      plan,
      layers,
      startedNs: options.startedNs,
      handover,
    });
    return {
      launched,
      plan,
      layerMode: "copy",
      layers,
      disk: diskUseOf(plan, layers, [view.root]),
      exposed: watchForSecrets({ facts, plan, layers, launched, startedNs: options.startedNs }),
      handover,
      applyChanges(apply, moreInTmp) {
        takeLayersOut(view);
        const dropped = layers.find(({ mount }) => mount.path === "/tmp");
        if (dropped) handover?.movedTo(dropped.folder);
        return applyChanges(apply, moreInTmp);
      },
      relocateInput: (json) => relocateInput(json, plan, view),
      // A masked program is refused before it starts, so the system's log has nothing about it.
      attempts: (outcome) =>
        outcome.unstartable === "EACCES"
          ? [{ action: "start", target: request.command[0] ?? "" }]
          : loggedViolations(tag, outcome),
      dispose,
    };
  } catch (error) {
    await dispose();
    throw error;
  }
}
