// A real repository in a scratch project, and the same shell command inside and outside the sandbox.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { cli, plainSkill, scratchUser, withoutScan } from "../support/cordon.js";

/** With these, the same commands make the same commits. */
const VARIABLES = {
  ...{ GIT_AUTHOR_NAME: "t", GIT_AUTHOR_EMAIL: "t@a.invalid", GIT_AUTHOR_DATE: "1700000000 +0000" },
  ...{ GIT_COMMITTER_NAME: "t", GIT_COMMITTER_EMAIL: "t@a.invalid", GIT_COMMITTER_DATE: "1700000000 +0000" },
  ...{ GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "protocol.file.allow", GIT_CONFIG_VALUE_0: "always" },
  ...{ GIT_CONFIG_NOSYSTEM: "1", GIT_EDITOR: "true", PYTHONDONTWRITEBYTECODE: "1" },
  ...{ npm_config_offline: "true", npm_config_audit: "false", npm_config_update_notifier: "false" },
};

export const gitUser = (files = {}, variables = {}) =>
  withoutScan(scratchUser({ ...plainSkill("kit"), ...files }, { ...VARIABLES, ...variables }));

export const outside = ({ project, env }, script) =>
  spawnSync("sh", ["-ec", script], { cwd: project, env, encoding: "utf8" });

/** Runs a script that must succeed outside the sandbox, and gives its output. */
export function host(user, script) {
  const { status, stdout, stderr } = outside(user, script);
  if (status !== 0) throw new Error(`${script}\n${stdout}${stderr}`);
  return stdout;
}

/** Runs a script through the command, with git allowed, and gives the exit code and the receipt. */
export async function inside(user, script, flags = ["--allow", "execute=git"]) {
  const variables = Object.keys(VARIABLES).flatMap((name) => ["--allow", `env=${name}`]);
  const words = ["exec", "kit", "--yes", "--json", ...variables, ...flags, "--", "sh", "-ec", script];
  const { code, json } = await cli(user, words);
  return { ...json, code };
}

/** Git stores the same objects and staged files in bytes that differ from run to run. */
const GIT_STORE = /\.git\/(.*\/)?(objects|index)$/;

export function filesOf(root, folder = "") {
  return readdirSync(join(root, folder)).reduce((found, name) => {
    const path = join(folder, name);
    const [file, stats] = [join(root, path), lstatSync(join(root, path))];
    if (GIT_STORE.test(path)) return found;
    if (stats.isDirectory()) return Object.assign(found, { [path]: "folder" }, filesOf(root, path));
    const content = stats.isSymbolicLink() ? readlinkSync(file) : readFileSync(file, "latin1");
    const shown = content.length > 400 ? createHash("sha256").update(content).digest("hex") : content;
    return Object.assign(found, { [path]: `${(stats.mode & 0o777).toString(8)} ${shown}` });
  }, {});
}
