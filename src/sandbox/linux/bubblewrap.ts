import { symlinkSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { Layer } from "../../workspace/index.js";
import { INSIDE, type Mount, type SandboxPlan } from "../plan.js";

/** How layers are provided: by bubblewrap 0.11 and later, mounted before it starts, or as copies. */
export type LayerMode = "overlay" | "premounted overlay" | "copy";

export interface Translation {
  plan: SandboxPlan;
  layers: Layer[];
  mode: LayerMode;
  /** Passes `content` to bubblewrap and returns its descriptor there. */
  share: (content: string | Buffer) => number;
}

// No --die-with-parent: it can kill bubblewrap just before that lets its child go on, and the child then waits
// for ever. The launcher ends the sandbox when the host's end of the control channel closes.
const ISOLATION = [
  ...[
    "--unshare-user",
    "--unshare-pid",
    "--unshare-net",
    "--unshare-ipc",
    "--unshare-uts",
    "--unshare-cgroup-try",
  ],
  ...["--uid", String(INSIDE.uid), "--gid", String(INSIDE.uid), "--hostname", INSIDE.hostname],
  ...["--cap-drop", "ALL", "--as-pid-1", "--chdir", "/"],
];

function layerArguments(layer: Layer, mode: LayerMode): string[] {
  const { path, source } = layer.mount;
  if (mode === "overlay" && layer.work)
    return ["--overlay-src", source, "--overlay", layer.folder, layer.work, path];
  // A premounted overlay sits on its own upper folder.
  return ["--bind", layer.folder, path];
}

function mountArguments(mount: Mount, { layers, mode, share }: Translation): string[] {
  switch (mount.kind) {
    case "read":
      return ["--ro-bind", mount.source, mount.path];
    case "write":
      return ["--bind", mount.source, mount.path];
    case "layer":
      if (mount.changes === "live") return ["--bind", mount.source, mount.path];
      return layers.filter((layer) => layer.mount === mount).flatMap((layer) => layerArguments(layer, mode));
    case "scratch":
      return ["--size", String(mount.sizeMb * 2 ** 20), "--tmpfs", mount.path];
    case "link":
      return ["--symlink", mount.target, mount.path];
    case "file":
      return ["--file", String(share(mount.content)), mount.path];
    case "hide":
      if (mount.standIn)
        return ["--ro-bind-data", String(share(Buffer.from(mount.standIn.content, "latin1"))), mount.path];
      // Mounted without device access, /dev/null can be neither opened nor run.
      return mount.folder ? ["--tmpfs", mount.path] : ["--ro-bind", "/dev/null", mount.path];
  }
}

export function bubblewrapArguments(translation: Translation): string[] {
  const { mounts } = translation.plan;
  // Each of these is otherwise an unbounded place to write, and a writable /proc exposes kernel settings to root.
  const sealed = [
    "/",
    "/dev",
    "/proc",
    ...mounts.flatMap((m) => (m.kind === "hide" && m.folder ? m.path : [])),
  ];
  return [
    ...ISOLATION,
    ...["--proc", "/proc", "--dev", "/dev"],
    ...mounts.flatMap((mount) => mountArguments(mount, translation)),
    ...sealed.flatMap((path) => ["--remount-ro", path]),
  ];
}

const PREMOUNT = `cd "$1" && mount=$2 && shift 2 && while [ "$1" != -- ]; do
  "$mount" -n -t overlay -o "userxattr,lowerdir=$1-lower,upperdir=$1-upper,workdir=$1-work" overlay "$1-upper" || exit
  shift
done && shift && exec "$@"`;

/** With these, bubblewrap does what `unshare -Urm` does, though more slowly on a machine with many mounts. */
export const AS_ROOT = "--unshare-user --uid 0 --gid 0 --cap-add ALL --dev-bind / / --".split(" ");

/** A command for root of a new user namespace, which mounts the overlays and then becomes the words after it. */
export function premountCommand(layers: Layer[], mountProgram: string): string[] {
  // Mount options cannot hold every character of a path, so they name short links in the run's folder.
  const names = layers.map((layer) => {
    const base = layer.folder.replace(/-upper$/, "");
    symlinkSync(layer.mount.source, `${base}-lower`);
    return basename(base);
  });
  const folder = dirname(layers[0]?.folder ?? "/");
  return ["/bin/sh", "-c", PREMOUNT, "sh", folder, mountProgram, ...names, "--"];
}
