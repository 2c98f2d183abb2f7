// Seatbelt cannot mount. What a plan shows anywhere but at its own path is laid out in one folder, the view, under
// the paths that the plan gives it, and the command's paths are pointed there.
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, isAbsolute, join, relative } from "node:path";
import { builtFile } from "../../config/index.js";
import { CordonError } from "../../errors.js";
import { isWithin } from "../../policy/index.js";
import { type Layer, prepareCopy } from "../../workspace/index.js";
import { coveringMount, INSIDE, type Mount, type SandboxPlan } from "../plan.js";

export interface View {
  /** A real path. */
  root: string;
  /** A short link to `root`, with no character that a shell treats specially. A socket's path may have 103 bytes. */
  alias: string;
  /** The plan's mounts that are in the view, and where, parents first. */
  placed: Map<Mount, string>;
  layers: Layer[];
}

/** Programs find these by fixed paths, so a stand-in elsewhere is of no use. */
const NOT_MOVABLE = ["/etc", "/dev"];

/** In the view, the folder of programs that take the place of the system's. */
export const STAND_INS = "/.bin";

/** The private `/tmp` may last, and so cannot hold the mounts below it. */
const inView = (mount: Mount, path: string): string => (mount.path === "/tmp" ? `/.${path.slice(1)}` : path);

function isMoved(mount: Mount, mounts: Mount[]): boolean {
  if (mount.kind === "hide" || NOT_MOVABLE.some((folder) => isWithin(mount.path, folder))) return false;
  if (mount.kind === "read") return mount.source !== mount.path;
  if (mount.kind !== "link") return true;
  // The host's own link will do, unless what it leads to has moved.
  const target = isAbsolute(mount.target) ? coveringMount(mounts, mount.target) : undefined;
  return (
    !existsSync(mount.path) || (target !== undefined && target.kind !== "link" && isMoved(target, mounts))
  );
}

/** Where a path of the plan is for the command. */
export function locate(path: string, { mounts }: SandboxPlan, view: Pick<View, "alias" | "placed">): string {
  if (!isAbsolute(path)) return path;
  const mount = coveringMount(mounts, path);
  if (mount && view.placed.has(mount)) return view.alias + inView(mount, path);
  // Such as the folder of Cordon's own links, which is on PATH.
  return isWithin(path, "/run/cordon") ? view.alias + path : path;
}

/** The settings that git is given name other files of the view. */
const relocateGitFiles = (content: string, alias: string): string =>
  content.replaceAll(`"${INSIDE.git}/`, `"${alias}${INSIDE.git}/`);

/** Makes the way to `path` out of real folders that their owner can change. It follows no link. */
function clearWay(root: string, path: string): void {
  if (path === root) return;
  clearWay(root, dirname(path));
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats === undefined) mkdirSync(path);
  else if (stats.isDirectory()) chmodSync(path, stats.mode | 0o700);
  else {
    throw new CordonError("RUN_FAILED", `/${relative(root, path)} must be a folder, and is not.`, {
      fix: "Nothing was changed. Share the folder that it leads to instead.",
    });
  }
}

export async function buildView(
  plan: SandboxPlan,
  folder: string,
  alias: string,
  copyLimitMb: number,
): Promise<View> {
  const root = join(realpathSync.native(folder), "view");
  const moved = plan.mounts.filter((mount) => isMoved(mount, plan.mounts));
  const placed = new Map(moved.map((mount) => [mount, root + inView(mount, mount.path)]));
  const view: View = { root, alias, placed, layers: [] };
  mkdirSync(root + STAND_INS, { recursive: true });
  writeFileSync(`${root}${STAND_INS}/mktemp`, readFileSync(builtFile("guest", "mktemp.sh")), { mode: 0o755 });
  for (const [mount, at] of placed) {
    clearWay(root, dirname(at));
    if (mount.kind === "scratch") mkdirSync(at);
    else if (mount.kind === "file") writeFileSync(at, relocateGitFiles(mount.content, alias), { flag: "wx" });
    else if (mount.kind === "link") symlinkSync(locate(mount.target, plan, view), at);
    else if (mount.kind === "layer") {
      const inner = [...placed.values()].filter((other) => other !== at && isWithin(other, at));
      const hidden = [...mount.hidden, ...inner.map((other) => relative(at, other))];
      const layer = await prepareCopy(
        { ...mount, hidden },
        join(folder, `layer-${view.layers.length}`),
        copyLimitMb,
      );
      renameSync(layer.folder, at);
      view.layers.push(layer);
    } else if (mount.kind !== "hide") symlinkSync(mount.source, at);
  }
  symlinkSync(root, alias);
  return view;
}

/** Moves each layer back to its own folder, without what was placed in it, and so out of the profile's reach. */
export function takeLayersOut({ root, placed, layers }: View): void {
  const remaining = [...layers];
  for (const [mount, at] of [...placed].reverse()) {
    const layer = mount.kind === "layer" ? remaining.pop() : undefined;
    clearWay(root, layer ? at : dirname(at));
    if (layer) renameSync(at, layer.folder);
    else if (mount.kind !== "scratch") rmSync(at, { force: true, recursive: true });
  }
}
