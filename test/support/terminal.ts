// Runs programs at a real terminal, with the built command on their PATH.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { onTestFinished } from "vitest";
import { builtFile } from "../../src/config/index.js";

const DRIVER = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

const ESC = "\x1b";
/** A terminal has erased these lines by the end, and whether they appear depends on the machine's speed. */
const PROGRESS = new RegExp(`${ESC}7${ESC}\\[\\?7l.*?${ESC}8`, "g");

/** Types `answer` at each yes-or-no question, which is drawn once with "No" chosen. */
export function answering(answer) {
  let answered = 0;
  return (screen) => {
    const asked = stripVTControlCharacters(screen).match(/○ Yes \/ ● No/g)?.length ?? 0;
    return asked > answered && ++answered ? answer : "";
  };
}

/** `person` sees the whole screen whenever it grows, and returns what to type. `text` is the screen without styles. */
export async function atTerminal({ root, project, env }, command, person = (_screen) => "") {
  const bin = join(root, "bin");
  if (!existsSync(bin)) {
    mkdirSync(bin);
    symlinkSync(builtFile("cli.js"), join(bin, "cordon"));
    symlinkSync(process.execPath, join(bin, "node"));
  }
  // The driver hangs up once nothing has the terminal open, which would kill a program that closes its streams
  // before it exits, as coreutils do. Descriptor 9 keeps it open until then.
  const sized = ["sh", "-c", 'stty cols 200 rows 40; exec "$@" 9<&0', "sh"];
  const child = spawn("python3", ["-c", DRIVER, ...sized, ...command], {
    cwd: project,
    env: { TERM: "xterm-256color", LANG: "C.UTF-8", ...env, PATH: `${bin}:${env.PATH}` },
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let screen = "";
  child.stdin.on("error", () => {});
  child.stdout.setEncoding("utf8").on("data", (text) => {
    screen += text;
    child.stdin.write(person(screen));
  });
  const [code] = await once(child, "close");
  return { code, screen, text: stripVTControlCharacters(screen.replace(PROGRESS, "")).replaceAll("\r", "") };
}
