// The `security.installPolicy` entry. OpenClaw blocks every install if it distrusts the program that this names.
import { statSync } from "node:fs";
import { withAncestors } from "../../api/early.js";
import { shellWord } from "../../errors.js";
import { dropJson, jsonAt, putJson } from "../connect/config-text.js";
import type { Edit, SetupProblem } from "../connect/setup.js";
import { launcherPaths } from "../launchers.js";
import { type Places, realPath } from "../places.js";

const POLICY = ["security", "installPolicy"];
const TIMEOUT_MS = 120_000;
const WRITABLE_BY_OTHERS = 0o022;
const STICKY = 0o1000;

/** OpenClaw refuses a link. It checks only this file, and not the Node or the Cordon that it starts. */
const programOf = (places: Places): string => realPath(launcherPaths(places).cordon);

/** Why OpenClaw would refuse the program. What `connect` has yet to create will be the user's alone. */
export function distrustedPaths(places: Places): SetupProblem[] {
  return withAncestors(programOf(places)).flatMap((path) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats === undefined) return [];
    const fault = (why: string, fix: string) => ({
      problem: `what it installs is not scanned, because it accepts no install policy while ${path} ${why}`,
      fix: `${fix} && cordon connect openclaw`,
    });
    if (stats.uid !== 0 && stats.uid !== process.getuid?.())
      return fault("belongs to another user", `sudo chown "$USER" ${shellWord(path)}`);
    const isOpen = stats.mode & WRITABLE_BY_OTHERS && !(stats.isDirectory() && stats.mode & STICKY);
    return isOpen ? fault("can be written by others", `chmod go-w ${shellWord(path)}`) : [];
  });
}

/** It names the launcher, or Node and Cordon's script. */
function isOwn(text: string): boolean {
  const [command, args] = ["command", "args"].map((key) => jsonAt(text, [...POLICY, "exec", key]));
  return /\/(cordon|cli\.js) hook openclaw$/.test([command, args].flat().join(" "));
}

export function policyEntry(places: Places): Edit {
  const exec = {
    source: "exec",
    command: programOf(places),
    args: ["hook", "openclaw"],
    // The policy starts with no variables. The launcher looks on PATH for a Node or a Cordon that has moved.
    env: { HOME: places.userHome },
    passEnv: ["PATH"],
    timeoutMs: TIMEOUT_MS,
  };
  const remove = (text: string) =>
    (isOwn(text) ? ["exec", "enabled"] : []).reduce((rest, key) => dropJson(rest, [...POLICY, key]), text);
  return {
    add(text) {
      if (jsonAt(text, [...POLICY, "exec"]) !== undefined && !isOwn(text))
        throw new Error(`${POLICY.join(".")} already names another program, and OpenClaw runs only one`);
      if (distrustedPaths(places).length > 0) return remove(text);
      return putJson(putJson(text, [...POLICY, "enabled"], true), [...POLICY, "exec"], exec);
    },
    remove,
  };
}
