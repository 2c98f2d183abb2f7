// The two scripts by which agent programs start Cordon. Their paths never change, so an upgrade of Node or Cordon
// leaves each program's settings, its rules and its trust in the hook as they are.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { shellWord } from "../errors.js";
import type { SetupProblem } from "./connect/setup.js";
import type { Places } from "./places.js";

export const LAUNCHER_MODE = 0o700;

export function launcherPaths({ userSettingsFile }: Pick<Places, "userSettingsFile">) {
  const folder = join(dirname(userSettingsFile), "bin");
  // An agent program's "always allow" covers a command's first word, so rerouted commands have one of their own.
  return { cordon: join(folder, "cordon"), sandbox: join(folder, "cordon-sandbox") };
}

/** Claude Code and Codex match no rule against a program whose name is in quotes. */
export const isPlainWord = (word: string): boolean => /^[\p{L}\p{M}\p{N}_./@+=:,-]+$/u.test(word);

export const programWord = (path: string): string => (isPlainWord(path) ? path : shellWord(path));

/** How a rerouted line begins. */
export const linePrefix = (places: Places, mode: "run" | "ask"): string =>
  `${programWord(launcherPaths(places).sandbox)} ${mode}`;

/** Why an agent program's rules cannot name the launcher, if they cannot. */
export function unnameableLauncher(places: Places): SetupProblem[] {
  const { sandbox } = launcherPaths(places);
  if (isPlainWord(sandbox)) return [];
  return [
    {
      problem: `its rules cannot name ${sandbox}, so each rerouted command needs your yes, and fails inside its sandbox`,
      fix: "Set XDG_CONFIG_HOME to a folder whose path has no spaces or quotes, and connect again.",
    },
  ];
}

/** An agent program may start Cordon with few variables, so the ones that say where its files are go in the script. */
function variableLines({ env, cordonHome }: Places): string {
  const variables = {
    ...((env.CORDON_HOME || env.XDG_STATE_HOME) && { CORDON_HOME: cordonHome }),
    ...(env.XDG_CONFIG_HOME && { XDG_CONFIG_HOME: env.XDG_CONFIG_HOME }),
  };
  return Object.entries(variables)
    .map(([name, value]) => `[ -n "$${name}" ] || export ${name}=${shellWord(value)}\n`)
    .join("");
}

const cordonScript = (places: Places): string => `#!/bin/sh
# Written by \`cordon connect\`. Starts Cordon for an agent program, also after Node or Cordon has moved.
node=${shellWord(process.execPath)}
cli=${shellWord(places.cli)}
${variableLines(places)}
# A project's own folders are passed over, because a command in the sandbox can write there.
on_path() (
  IFS=:
  set -f
  for folder in $PATH; do
    case $folder in "" | [!/]* | */node_modules/* | */.venv/* | */venv/* | "\${0%/*}") continue ;; esac
    [ -x "$folder/$1" ] && printf %s "$folder/$1" && return
  done
  return 1
)

start() {
  [ -f "$cli" ] && { [ -x "$node" ] || node=$(on_path node); } && exec "$node" "$cli" "$@"
  moved=$(on_path cordon) && exec "$moved" "$@"
  echo "Cordon or Node is no longer installed. Install it again, and run: cordon connect" >&2
  exit 127
}

[ "$1" = hook ] || start "$@"
call=$(cat)
# After a command there is work only if it was rerouted or lacked a package, so Node is not started for the others.
case $call in
  *cordon-sandbox* | *"No module named"* | *"Cannot find "[mp]* | *"command not found"*) ;;
  *'"hook_event_name":"PostToolUse'*) exit 0 ;;
esac
printf %s "$call" | start "$@"
status=$?
case $status in 0 | 2) exit $status ;; esac
# Cordon did not start. A call that could involve a skill is blocked, and other work goes on.
case $call in
  *skills/* | *plugins/* | *extensions/* | *cordon-sandbox* | *'"Skill"'* | *UserPromptExpansion*) exit 2 ;;
esac
`;

/** The text of each launcher, by its path. */
export function launcherScripts(places: Places): Record<string, string> {
  const { cordon, sandbox } = launcherPaths(places);
  return {
    [cordon]: cordonScript(places),
    [sandbox]: `#!/bin/sh
# Written by \`cordon connect\`. Runs a command that Cordon's hook has rerouted, and nothing else.
exec ${shellWord(cordon)} rerouted "$@"
`,
  };
}

/** For a hook that was set up by hand, without `cordon connect`. */
export function writeMissingLaunchers(places: Places): void {
  for (const [path, text] of Object.entries(launcherScripts(places))) {
    if (existsSync(path)) continue;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { mode: LAUNCHER_MODE });
  }
}
