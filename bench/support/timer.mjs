// Times commands from a small Python process. Node takes milliseconds to start a child, which would flatter every ratio.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const TIMER = `import json, os, subprocess, sys, time
for line in sys.stdin:
    words, given, cwd, env = json.loads(line)
    started = time.perf_counter()
    child = subprocess.Popen(words, stdin=-1, stdout=-1, stderr=-2, cwd=cwd, env=env, text=True)
    if given:
        child.stdin.write(given)
    child.stdin.close()
    said = child.stdout.read()
    _, child.returncode, usage = os.wait4(child.pid, 0)
    ms = (time.perf_counter() - started) * 1000
    print(json.dumps([child.returncode, said, ms, usage.ru_maxrss / 1024]), flush=True)
`;

/** `prefix` is a command that the timer runs inside. */
export function startTimer({ project, env }, prefix = []) {
  const [program, ...words] = [...prefix, "python3", "-c", TIMER];
  const child = spawn(program, words, { cwd: project, env, stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  /** Gives the time, and the peak memory of the largest process. A command that fails or prints something else throws. */
  async function time(command, { input = "", prints = /^$/, user } = {}) {
    child.stdin.write(`${JSON.stringify([command, input, user?.project, user?.env])}\n`);
    const { value = '[1, "The timer has ended."]' } = await lines.next();
    const [status, said, ms, mb] = JSON.parse(value);
    if (status !== 0 || !prints.test(said)) throw new Error(`${command.join(" ")} gave ${status}: ${said}`);
    return { ms, mb, said };
  }
  return { time, pid: child.pid, end: () => Promise.all([once(child, "close"), child.stdin.end()]) };
}
