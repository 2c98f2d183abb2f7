// Stands in for sandbox-exec on Linux. bubblewrap shows each path of the profile at its own place, as the evaluator
// judges it, so a command works only if the profile allows the files that it needs. Nothing else is enforced.
import { spawn } from "node:child_process";
import { existsSync, lstatSync, readlinkSync } from "node:fs";
import { parseArgs } from "node:util";
import { loadProfile } from "./evaluator.mjs";

const options = { D: { type: "string", multiple: true }, p: { type: "string" }, bwrap: { type: "string" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const parameters = Object.fromEntries(values.D.map((pair) => /^(\w+)=(.*)$/s.exec(pair).slice(1)));
const { allows, paths } = loadProfile({ text: values.p, parameters });

const shown = [];
const isShown = (path) => shown.some((folder) => path.startsWith(`${folder}/`));
function mountOf(path) {
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) return isShown(path) ? [] : ["--symlink", readlinkSync(path), path];
  if (allows("file-read-data", path)) {
    shown.push(path);
    return [allows("file-write-data", path) ? "--bind" : "--ro-bind", path, path];
  }
  if (!isShown(path)) return stats.isDirectory() ? ["--dir", path] : [];
  return stats.isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
}
const mounts = paths
  .filter((path) => !/^\/(dev(\/|$)|$)/.test(path) && existsSync(path))
  .sort()
  .flatMap(mountOf);

if (!allows("process-exec", positionals[0])) {
  console.error(`sandbox-exec: execvp() of '${positionals[0]}' failed: Operation not permitted`);
  process.exit(71);
}
const hasResult = readlinkSync("/proc/self/fd/3").startsWith("socket:");
const args = ["--unshare-user", "--dev", "/dev", ...mounts, "--remount-ro", "/", "--", ...positionals];
spawn(values.bwrap, args, { stdio: [0, 1, 2, ...(hasResult ? [3] : [])] }).on("exit", (code) =>
  process.exit(code ?? 1),
);
