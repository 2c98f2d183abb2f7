import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, statfsSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { builtFile } from "../../src/config/index.js";

/** Mounts a 4 MB tmpfs over `folder`, with what it held, in a namespace that lasts as long as the test. */
export async function smallDisk(folder) {
  const script =
    'cd "$0" && mount -t tmpfs -o size=4m,mode=700 small "$0" && cp -a . "$0" && echo && exec cat';
  const holder = spawn("unshare", ["--map-root-user", "--mount", "sh", "-c", script, folder]);
  onTestFinished(() => void holder.kill("SIGKILL"));
  const complaint = text(holder.stderr);
  const [mounted] = await Promise.race([once(holder.stdout, "data"), complaint.then(() => [])]);
  if (!mounted) throw new Error(`The disk could not be mounted: ${await complaint}`);

  const enter = [`--target=${holder.pid}`, "--user", "--mount", "--preserve-credentials"];
  /** Where the test finds what the command sees at `path`. */
  const seen = (path) => `/proc/${holder.pid}/root${path}`;
  const filler = seen(`${folder}/filler`);
  const empty = () => rmSync(filler, { force: true });
  /** The command line that runs Cordon where the disk is. */
  const inside = (project, args) => ({
    command: "nsenter",
    args: [...enter, "env", "-C", project, process.execPath, builtFile("cli.js"), ...args],
  });
  return {
    inside,
    seen,
    empty,
    fill(leftKb = 0) {
      empty();
      const { bavail, bsize } = statfsSync(seen(folder));
      writeFileSync(filler, Buffer.alloc(Math.max(bavail * bsize - leftKb * 1024, 0)));
    },
    remount: (option) => execFileSync("nsenter", [...enter, "mount", "-o", `remount,bind,${option}`, folder]),
    /** Runs the command with --json, and gives its document with `code`, the exit code. */
    async cli({ project, env }, name, ...rest) {
      const { command, args } = inside(project, [name, "--json", ...rest]);
      const child = spawn(command, args, {
        env,
        stdio: ["ignore", "pipe", "pipe"],
      });
      const [stdout, stderr, [code]] = await Promise.all([
        text(child.stdout),
        text(child.stderr),
        once(child, "close"),
      ]);
      if (/\n\s+at /.test(stderr) || stdout === "") throw new Error(`The command crashed: ${stderr}`);
      return { ...JSON.parse(stdout), code };
    },
  };
}
