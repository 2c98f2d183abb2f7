// Opens a sandbox with the first kind of layer that works on this host.
import { mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { CordonError, messageOf } from "../../errors.js";
import {
  hasJournal,
  hasUserXattrs,
  type Layer,
  type LayerMount,
  prepareCopy,
  prepareOverlay,
  reuseOverlay,
} from "../../workspace/index.js";
import { handoverFor } from "../handover/handover.js";
import { gatherFacts, type HostFacts } from "../host/facts.js";
import { watchForSecrets } from "../host/late-secrets.js";
import { type Claim, spareFolders } from "../lasting-folders.js";
import { changeApplierOf, diskUseOf, type OpenSandbox, type StartOptions } from "../opened.js";
import { folderBehind, layerMounts, type Mount, planSandbox, type SandboxPlan } from "../plan.js";
import { removeIfEmpty, removeTree } from "../remove-tree.js";
import type { Host, SandboxRequest } from "../request.js";
import type { LayerMode } from "./bubblewrap.js";
import { launch } from "./launch.js";
import { guardMountPoints } from "./mount-points.js";
import { explainSetupError } from "./obstacles.js";
import { keyOf, prestart } from "./prestart.js";
import { findSandboxPrograms, type SandboxPrograms } from "./requirements.js";
import { adoptWorkaround, workaroundsFor } from "./workarounds.js";

/** The mode that last worked, by bubblewrap and workspace, so that a long-lived host fails a mode only once. */
const workingMode = new Map<string, LayerMode>();

/** Puts the folders that would be in memory on the disk, where they count towards the run's limit. */
function withScratchOnDisk(plan: SandboxPlan, folder: string): SandboxPlan {
  const mounts = plan.mounts.map((mount, index): Mount => {
    if (mount.kind !== "scratch") return mount;
    const source = join(spareFolders(folder), `scratch-${index}`);
    mkdirSync(source, { recursive: true });
    return { kind: "write", path: mount.path, source };
  });
  return { ...plan, mounts };
}

/** An overlay renumbers a file that is linked, which git takes for tampering when it clones a local repository. */
const NEEDS_COPY = /\bgit\s([^;&|\n]{0,200}\s)?(clone|submodule\s+add)(?![^;&|\n]{0,500}(:\/\/|@))\s/;

function modesToTry(
  host: Host,
  programs: SandboxPrograms,
  mounts: LayerMount[],
  { command, folder }: SandboxRequest,
): LayerMode[] {
  // An overlay marks a replaced folder with an attribute. Without it, the folder's old entries would come back.
  if (mounts.length > 0 && !hasUserXattrs(folder)) return ["copy"];
  const overlays: LayerMode[] =
    programs.premount && mounts.length > 0 ? ["overlay", "premounted overlay"] : ["overlay"];
  if (host.workspaceMode === "overlay") return overlays;
  // An overlay cannot copy up an entry whose owner or group the sandbox has no name for.
  const foreign = mounts.some(({ source }) => {
    const { uid, gid } = statSync(source);
    return uid !== process.getuid?.() || gid !== process.getgid?.();
  });
  if (host.workspaceMode === "copy" || foreign) return ["copy"];
  if (NEEDS_COPY.test(command.join(" "))) return ["copy", ...overlays];
  const modes: LayerMode[] = [...overlays, "copy"];
  const known = workingMode.get(`${programs.bubblewrap}\0${host.project}`);
  return known ? modes.slice(Math.max(modes.indexOf(known), 0)) : modes;
}

async function disposeFolder(folder: string, layers: Layer[], gone: Promise<void>): Promise<void> {
  await gone;
  const remove = async (path: string) => (await removeIfEmpty(path)) || removeTree(path);
  for (const { work } of layers) if (work) await removeIfEmpty(join(work, "work"));
  await Promise.all(layers.flatMap((layer) => [layer.folder, layer.work ?? []].flat()).map(remove));
  await (hasJournal(folder) ? removeTree(spareFolders(folder)) : remove(folder));
}

/** Starts a request's command. With no working sandbox it throws, having run nothing. */
export async function openBubblewrap(
  host: Host,
  request: SandboxRequest,
  { adapt, ...options }: StartOptions,
): Promise<OpenSandbox> {
  await options.prestart?.pool.untilMounted();
  const programs = findSandboxPrograms(host);
  const facts = gatherFacts(host, request);
  const { plan: staged, claims } = await guardMountPoints(planSandbox(request, facts), host, request);
  const release = (): void => {
    for (const claim of claims) claim.release();
  };
  try {
    const plan = adapt ? await adapt(staged, facts) : staged;
    const opened = await openPlan(host, request, options, { programs, facts, plan, claims });
    // What was handed over is taken out of the lasting /tmp after the sandbox has ended.
    if (request.handedOver?.length)
      return { ...opened, claims, dispose: () => opened.dispose().finally(release) };
    void opened.launched.ended.then(release);
    return { ...opened, claims };
  } catch (error) {
    release();
    throw error;
  }
}

interface Planned {
  programs: SandboxPrograms;
  facts: HostFacts;
  plan: SandboxPlan;
  claims: Claim[];
}

async function openPlan(
  host: Host,
  request: SandboxRequest,
  { startedNs, prestart: ahead, ...channels }: StartOptions,
  { programs, facts, plan, claims }: Planned,
): Promise<OpenSandbox> {
  const { folder } = request;
  const mounts = layerMounts(plan);
  const loopback = request.additions.find((addition) => addition.loopback)?.loopback;
  const prepared: Layer[] = [];
  const handover = request.handedOver && handoverFor(host, request, facts.hiding);

  const attempt = async (mode: LayerMode): Promise<OpenSandbox | { setupError: string }> => {
    const workarounds = workaroundsFor(programs.bubblewrap);
    const mounted = workarounds.includes("scratchOnDisk") ? withScratchOnDisk(plan, folder) : plan;
    const shape = { plan: mounted, mode, programs, channels, workarounds };
    // A copy would be out of date, and a dry run's inputs go into a layer that must not be mounted yet.
    const key = ahead && mode !== "copy" && !request.dryRun ? keyOf(shape) : undefined;
    const waiting = key ? ahead?.pool.take(key) : undefined;
    const layers: Layer[] = [];
    for (const [index, mount] of mounts.entries()) {
      const [base, listings] = [join(folder, `layer-${prepared.length}`), facts.listings.get(mount.source)];
      const early = waiting?.layers[index];
      const layer =
        mode === "copy"
          ? await prepareCopy(mount, base, host.copyLimitMb)
          : early
            ? reuseOverlay(early, mount, listings)
            : prepareOverlay(mount, base, listings);
      prepared.push(layer);
      layers.push(layer);
    }
    // A dry run's /tmp is a layer, which then takes the inputs.
    const tmp =
      folderBehind(plan, "/tmp") ??
      layers.find(({ mount }) => mount.path === "/tmp" && mount.changes === "drop")?.folder;
    if (tmp) await handover?.bringIn(tmp);
    const launched = await (waiting?.start(plan, loopback) ?? launch({ ...shape, layers, loopback }));
    if ("setupError" in launched && waiting) return attempt(mode);
    if ("setupError" in launched && adoptWorkaround(programs.bubblewrap, launched.setupError, workarounds))
      return attempt(mode);
    if ("setupError" in launched) return launched;
    return {
      launched,
      plan,
      layerMode: mode,
      layers,
      disk: diskUseOf(
        mounted,
        layers,
        layers.map((layer) => layer.folder),
      ),
      exposed: watchForSecrets({ facts, plan, layers, launched, startedNs }),
      attempts: launched.takeAttempts,
      applyChanges: changeApplierOf({ host, request, facts, plan, layers, startedNs, handover }),
      handover,
      async dispose() {
        await handover?.dispose();
        await disposeFolder(folder, prepared, launched.gone);
        if (waiting) await removeTree(waiting.folder);
        if (key)
          ahead?.pool.replenish(key, ahead.limits, () => prestart(shape, key, `${folder}-next`, claims));
      },
    };
  };

  let said = "";
  const modes = modesToTry(host, programs, mounts, request);
  for (const mode of modes) {
    const opened = await attempt(mode).catch((error: unknown) => {
      const isTooLarge = error instanceof CordonError && error.code === "LIMIT_EXCEEDED";
      if (isTooLarge && mode !== modes.at(-1)) return { setupError: error.message };
      if (error instanceof CordonError || mode === "copy") throw error;
      return { setupError: `overlay: ${messageOf(error)}` };
    });
    if ("setupError" in opened) {
      said = opened.setupError;
      continue;
    }
    if (mode !== "copy" || said !== "") workingMode.set(`${programs.bubblewrap}\0${host.project}`, mode);
    return opened;
  }
  throw explainSetupError(said, programs.bubblewrap);
}
