// No system call reads a variable. So a run is told of those that its code reads, are set, and were withheld.
import type { Authorization } from "../authorization.js";
import { allowable, allowLine, type Denial, keyAdvice } from "./observed.js";
import type { Scene } from "./paths.js";

/** As a shell, Python, Node, Perl or Ruby names one in a command line. */
const READS_A_VARIABLE =
  /(?:\$\{?|\b(?:env|environ|getenv|ENV|printenv)\W{1,3}(?:get\W{2})?)([A-Z][A-Z\d_]+)/g;
const SET_BY_THE_SYSTEM =
  /^(CORDON_.*|PWD|OLDPWD|SHELL|SHLVL|TERM|COLUMNS|LINES|LC_.*|XDG_.*|SSH_.*|DISPLAY|NO_COLOR|.*_PROXY)$/i;
/** Every sandbox has values of its own for these. */
const SET_BY_THE_SANDBOX =
  /^(HOME|PATH|TMPDIR|LANG|USER|LOGNAME|PYTHONPATH|NODE_PATH|(CLAUDE_)?SKILL_DIR|CLAUDE_PLUGIN_ROOT)$/;

const isSetByUser = (name: string, env: NodeJS.ProcessEnv): boolean =>
  env[name] !== undefined && !SET_BY_THE_SYSTEM.test(name);

/** Whether the instructions show how to set it, as in `OUT_DIR=build ./run.sh` or `export OUT_DIR=build`. */
const isDocumented = (name: string, instructions = ""): boolean =>
  new RegExp(`(?<![\\w-])${name.replace(/\W/g, "\\$&")}=`).test(instructions);

/** A run that succeeds without a documented setting has used its default instead, so it is told of those too. */
export function variableDenials(scene: Scene, readBySkill: string[]): Denial[] {
  const { host, plan, command, failed, instructions, permissions } = scene;
  const inCommand = Array.from(command.join(" ").matchAll(READS_A_VARIABLE), ([, name = ""]) => name);
  const names = [...new Set([...inCommand, ...readBySkill])]
    .filter(
      (name) =>
        isSetByUser(name, host.env) && !(name in plan.env) && !Object.hasOwn(permissions.secrets, name),
    )
    .filter((name) => failed || isDocumented(name, instructions));
  if (!failed && names.length === 0) return [];
  const keys = scene.withheldKeys();
  const asSecrets = keys.map(
    (key): Denial => ({ kind: "env", target: key.name, ...keyAdvice(scene, [key]), guess: true }),
  );
  const others = names
    .filter((name) => !keys.some((key) => key.name === name))
    .map((name): Denial => ({ ...allowable(scene, "env", name, `env=${name}`), guess: true }));
  return failed ? [...asSecrets, ...others] : others;
}

/** A server's receipt may be hours away, so its caller is told of withheld settings as it starts. */
export function withheldSettingWarnings(authorization: Authorization): string[] {
  const { workload, host, permissions, variablesRead } = authorization;
  if (!permissions.serve || workload.kind !== "command") return [];
  const given = [...permissions.env, ...Object.keys(permissions.secrets)];
  return variablesRead
    .filter((name) => !given.includes(name) && isSetByUser(name, host.env) && !SET_BY_THE_SANDBOX.test(name))
    .filter((name) => isDocumented(name, workload.skill?.instructions))
    .filter((name) => !authorization.withheldKeys().some((key) => key.name === name))
    .map((name) => `${name} is set, but the skill does not get it: ${allowLine(workload, `env=${name}`)}`);
}
