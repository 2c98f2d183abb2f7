// Puts the user's terminal in raw mode, and sees to it that the terminal is put back even if Cordon is killed.
import { spawn, spawnSync } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { orUndefined } from "../../errors.js";
import { SYSTEM_PATH } from "../../system-path.js";

const env = { PATH: SYSTEM_PATH };

/**
 * Waits for its input to end, which it does when Cordon does. The last line is what undoes the agent's modes, and is
 * empty if Cordon has done that itself. A shell that has already set the terminal up again is left alone.
 */
const RESTORER = `while IFS= read -r line; do last=$line; done
[ -n "$last" ] || exit 0
printf %s "$last" >&3
[ "$(stty -g <&3)" != "$2" ] || stty "$1" <&3`;

export interface RawMode {
  /** Says what to write to the terminal if Cordon is killed. */
  ifKilled(text: string): void;
  end(): void;
}

/** With `isOnlyWriter`, the terminal also stops turning a line feed into a new line, which full-screen programs need. */
export function enterRawMode(isOnlyWriter: boolean): RawMode {
  const terminal = orUndefined(() => openSync("/dev/tty", "r+"));
  const settingsAfter = (script: string): string =>
    spawnSync("/bin/sh", ["-c", `${script}stty -g`], {
      stdio: [terminal, "pipe", "ignore"],
      env,
      encoding: "utf8",
    }).stdout?.trim() ?? "";
  const before = settingsAfter("");
  process.stdin.setRawMode(true);
  const raw = settingsAfter(isOnlyWriter ? "stty -opost; " : "");
  const restorer = spawn("/bin/sh", ["-c", RESTORER, "sh", before, raw], {
    ...{ env, cwd: "/", detached: true },
    stdio: ["pipe", "ignore", "ignore", terminal ?? "ignore"],
  });
  if (terminal !== undefined) closeSync(terminal);
  restorer.on("error", () => {}).unref();
  const input = restorer.stdin?.on("error", () => {});
  let told = "";
  return {
    ifKilled(text) {
      if (text !== told) input?.write(`${text}\n`);
      told = text;
    },
    end() {
      process.stdin.setRawMode(false);
      input?.end("\n");
    },
  };
}
