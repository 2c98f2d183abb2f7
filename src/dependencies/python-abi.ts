// Which Python the packages must fit.
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CordonError } from "../errors.js";
import { sha256Hex } from "../hash.js";
import { type InstallHost, runInstaller, sandboxPython, withStaging } from "./installer.js";

const PYTHON_ABI = "import sysconfig; print(sysconfig.get_config_var('SOABI'), sysconfig.get_platform())";

async function askAbi(host: InstallHost): Promise<string> {
  const job = { program: "python3", args: ["-I", "-S", "-c", PYTHON_ABI], cwd: "/" };
  const { ok, stdout, stderr } = await runInstaller(host, job);
  if (ok) return stdout.trim();
  throw new CordonError("REQUIREMENT_MISSING", `python3 does not start: ${stderr.trim()}`, {
    fix: "Put a working Python 3 on PATH.",
  });
}

/** Compiled wheels fit one Python only. Its answer is kept on disk, since every run needs it. */
export async function pythonAbi(host: InstallHost): Promise<string> {
  const program = await sandboxPython(host);
  if (program === undefined) return askAbi(host);
  const { dev, ino, size, mtimeMs } = statSync(program);
  const note = join(host.folder, `.abi-${sha256Hex(`${dev} ${ino} ${size} ${mtimeMs}`).slice(0, 32)}`);
  if (!existsSync(note)) {
    const abi = await askAbi(host);
    await withStaging(host, async (staging) => {
      writeFileSync(join(staging, "abi"), abi, { flush: true });
      renameSync(join(staging, "abi"), note);
    });
  }
  return readFileSync(note, "utf8");
}

/** Such as `3.12`, from `cpython-312-…` or `pypy312-…`. */
export const pythonVersion = async (host: InstallHost): Promise<string> =>
  `3.${/^[a-z]+-?3(\d+)/.exec(await pythonAbi(host))?.[1] ?? 0}`;
