// A real repository in a scratch project, and the same shell command inside and outside the sandbox.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { openFor, plainSkill, scratchUser, withoutScan } from "../support/cordon.js";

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

/** Opens the library for one call, as a command does. That costs a fraction of starting the command. */
export async function withCordon(user, call) {
  const cordon = await openFor(user);
  return call(cordon).finally(() => cordon.close());
}

/** Runs a script in the sandbox, by default with git allowed, and gives the receipt. */
export function inside(user, script, permissions = ["execute=git"]) {
  const allow = [...Object.keys(VARIABLES).map((name) => `env=${name}`), ...permissions];
  return withCordon(user, (cordon) =>
    cordon.exec({ skill: "kit", command: ["sh", "-ec", script], allow, yes: true }),
  );
}

export async function undo(user, { id }) {
  expect((await withCordon(user, (cordon) => cordon.undo(id))).conflicts).toEqual([]);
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
