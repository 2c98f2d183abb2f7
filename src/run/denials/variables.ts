// No system call reads a variable. So a run that failed is told of those that its code reads, are set, and were withheld.
import { allowable, type Denial, keyAdvice } from "./observed.js";
import type { Scene } from "./paths.js";

/** As a shell, Python, Node, Perl or Ruby names one in a command line. */
const READS_A_VARIABLE =
  /(?:\$\{?|\b(?:env|environ|getenv|ENV|printenv)\W{1,3}(?:get\W{2})?)([A-Z][A-Z\d_]+)/g;
const SET_BY_THE_SYSTEM =
  /^(CORDON_.*|PWD|OLDPWD|SHELL|SHLVL|TERM|COLUMNS|LINES|LC_.*|XDG_.*|SSH_.*|DISPLAY|NO_COLOR|.*_PROXY)$/i;

export function variableDenials(scene: Scene, readBySkill: string[]): Denial[] {
  const { host, plan, command, failed } = scene;
  if (!failed) return [];
  const inCommand = Array.from(command.join(" ").matchAll(READS_A_VARIABLE), ([, name = ""]) => name);
  const keys = scene.withheldKeys();
  const asSecrets = keys.map(
    (key): Denial => ({ kind: "env", target: key.name, ...keyAdvice(scene, [key]), guess: true }),
  );
  const others = [...new Set([...inCommand, ...readBySkill])]
    .filter(
      (name) => !keys.some((key) => key.name === name) && !Object.hasOwn(scene.permissions.secrets, name),
    )
    .filter((name) => host.env[name] !== undefined && !(name in plan.env) && !SET_BY_THE_SYSTEM.test(name))
    .map((name): Denial => ({ ...allowable(scene, "env", name, `env=${name}`), guess: true }));
  return [...asSecrets, ...others];
}
