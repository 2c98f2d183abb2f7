// What every back end gives for a sandbox that has started.
import { join } from "node:path";
import { CordonError, messageOf } from "../errors.js";
import { applyChanges, type ChangeReport, type Layer, type Protection } from "../workspace/index.js";
import type { AnyHandover } from "./handover/handover.js";
import type { HostFacts } from "./host/facts.js";
import { findHostProgram } from "./host/programs.js";
import type { Claim } from "./lasting-folders.js";
import type { LayerMode } from "./linux/bubblewrap.js";
import type { Launched } from "./linux/launch.js";
import type { Channels } from "./linux/start.js";
import type { SandboxPlan } from "./plan.js";
import type { PrestartLimits, PrestartPool } from "./prestart-pool.js";
import type { Attempt, Host, Outcome, SandboxRequest } from "./request.js";
import type { DiskUse } from "./watcher.js";

export interface StartOptions extends Channels {
  /** When the request's folder was made, on the file system's clock. */
  startedNs: bigint;
  /** The run may take a sandbox that waits in this pool, and leaves one there for the next. */
  prestart?: { pool: PrestartPool; limits: PrestartLimits };
  /** Changes the plan before anything starts. Only a back end that `canStayUp` may be given this. */
  adapt?(plan: SandboxPlan, facts: HostFacts): Promise<SandboxPlan>;
}

export interface OpenSandbox {
  launched: Launched;
  /** Both are absent with no sandbox. */
  plan?: SandboxPlan;
  layerMode?: LayerMode;
  layers: Layer[];
  disk: DiskUse;
  /** Records the file changes, and applies them if asked. Call it only once the sandbox has ended. */
  applyChanges(apply: boolean, moreInTmp?: string[]): Promise<ChangeReport>;
  handover?: AnyHandover;
  /** The secret that came into view and could not be hidden, for which the sandbox was killed. */
  exposed(): string | undefined;
  /** Its shares in lasting folders. They end with its last process. */
  claims?: Claim[];
  /** Present when folders are not at their own paths. */
  relocateInput?(json: string): string;
  /** What the call that has just ended tried and could not do. Absent with no sandbox. */
  attempts?(outcome: Outcome): Attempt[] | Promise<Attempt[]>;
  /** Frees the layers, and the whole folder if there is nothing to apply or undo. Call it once, last. */
  dispose(): Promise<void>;
}

/** `holders` are the folders that hold the layers while the command runs. */
export function diskUseOf(plan: SandboxPlan, layers: Layer[], holders: string[]): DiskUse {
  const written = plan.mounts.flatMap((mount) => (mount.kind === "write" ? mount.source : []));
  const outermost = written.filter((path) => !written.some((other) => path.startsWith(`${other}/`)));
  return {
    folders: [...holders, ...new Set(outermost)],
    baseMb: layers.reduce((sum, layer) => sum + layer.copiedMb, 0),
  };
}

export const protectionOf = (host: Host, request: SandboxRequest, facts: HostFacts): Protection => ({
  paths: [...request.protectedPaths, ...facts.protectedTargets],
  globs: [...(request.denied?.read ?? []), ...(request.denied?.write ?? [])],
  git: findHostProgram("git", host),
  /** @stores git-history The commits that runs made, which are not trusted as yours. */
  historyFile: join(host.cordonHome, "git-history"),
});

export function changeApplierOf(run: {
  host: Host;
  request: SandboxRequest;
  facts: HostFacts;
  plan: SandboxPlan;
  layers: Layer[];
  startedNs: bigint;
  handover?: AnyHandover;
}): OpenSandbox["applyChanges"] {
  const { host, request, facts, plan, layers, startedNs, handover } = run;
  const applyWith = (apply: boolean, inTmp: Layer | undefined) =>
    applyChanges({
      home: host.cordonHome,
      folder: request.folder,
      project: host.project,
      layers: inTmp ? [...layers, inTmp] : layers,
      startedNs,
      command: request.command,
      parent: request.parent,
      mountPoints: plan.mounts.map(({ path }) => path),
      protection: protectionOf(host, request, facts),
      outputFolder: request.outputFolder,
      fileLimitBytes: plan.limits.fileMb * 2 ** 20,
      apply,
    });
  return async (apply, moreInTmp = []) => {
    let failure: CordonError | undefined;
    const inTmp = await handover?.takeOut(moreInTmp, apply).catch((error: unknown) => {
      const message = `What the run wrote in /tmp could not be handed over: ${messageOf(error)}.`;
      failure = new CordonError("RUN_FAILED", message, { fix: `Copy it from ${request.scratchFolder}.` });
      return undefined;
    });
    const report = await applyWith(apply, inTmp);
    return { ...report, shortfall: report.shortfall ?? failure?.toJSON() };
  };
}
