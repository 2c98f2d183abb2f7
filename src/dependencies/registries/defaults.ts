// The registries that the tools use when no setting names one. Each tool is asked once, and its answer is kept.
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../config/index.js";
import { CordonError } from "../../errors.js";
import { findPip } from "../find-pip.js";
import { type InstallHost, runInstaller } from "../installer.js";

const ASK_PIP = `import sys
sys.path.insert(0, sys.argv[1])
from pip._internal.models.index import PyPI
print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)`;

export interface DefaultRegistries {
  /** The index, and then the host that has its files. */
  python: string[];
  npm?: string;
}

/** The addresses that `pattern` finds in a program's output; none if the program is not installed. */
async function ask(
  host: InstallHost,
  program: string,
  words: () => Promise<string[]>,
  pattern: RegExp,
): Promise<string[]> {
  const note = join(host.folder, `.registry-of-${program}`);
  if (existsSync(note)) return readFileSync(note, "utf8").split(" ");
  mkdirSync(host.folder, { recursive: true, mode: 0o700 });
  const env = Object.fromEntries(Object.entries(host.env).filter(([name]) => !/^npm_config_/i.test(name)));
  const answer = await words()
    .then((args) => runInstaller({ ...host, env }, { program, args, cwd: host.folder }))
    .catch((error) => {
      if (!(error instanceof CordonError)) throw error;
    });
  const found = (answer?.ok && answer.stdout.match(pattern)) || [];
  if (found.length > 0) replaceFile(note, found.join(" "), 0o600);
  return found;
}

export async function pythonDefaults(host: InstallHost): Promise<string[]> {
  const ofPip = await ask(
    host,
    "python3",
    async () => ["-I", "-c", ASK_PIP, await findPip(host)],
    /https:\S+/g,
  );
  if (ofPip.length > 0) return ofPip;
  return ask(host, "uv", async () => ["help", "pip", "install"], /(?<=by default:\s+<)https:[^\s>]+/);
}

export async function defaultRegistries(host: InstallHost): Promise<DefaultRegistries> {
  const noSettings = ["userconfig", "globalconfig"].map((name) => `--${name}=${join(host.folder, name)}`);
  const alone = ["--global", "--no-update-notifier", "--logs-max=0", ...noSettings];
  const [python, [npm]] = await Promise.all([
    pythonDefaults(host),
    ask(host, "npm", async () => ["config", "get", "registry", ...alone], /^https:\S+/),
  ]);
  return { python, npm };
}
