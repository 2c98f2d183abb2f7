// What the hook and a skill's command cost from inside `cordon agent`. What they are compared with runs outside it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { CLI, quantile, reportRatio, runProgram, scratchUser } from "./measure.mjs";

const ROUNDS = 40;
const WARM_UP = 4;
const SCRIPT_MS = 38;

/** Prints the milliseconds that each line of its input takes, as a command. */
const TIMER = `import json, subprocess, sys, time
for line in sys.stdin:
    words, given, expected = json.loads(line)
    started = time.perf_counter()
    said = subprocess.run(words, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert expected in said, said
    print((time.perf_counter() - started) * 1000, flush=True)
`;

const { project: cwd, env } = scratchUser({
  ".agents/skills/job/SKILL.md": "---\nname: job\ndescription: A short job\n---\n",
  ".agents/skills/job/job.py": 'import sys, time\ntime.sleep(float(sys.argv[1]))\nprint("done")\n',
});
// Packages that are installed beside another Python can make its start alone take longer than the script should.
env.PATH = `/usr/bin:${env.PATH}`;
await runProgram([process.execPath, CLI, "trust", ".agents/skills/job"], { cwd, env });

function startTimer(...prefix) {
  const [program, ...words] = [...prefix, "python3", "-c", TIMER];
  const child = spawn(program, words, { cwd, env, stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function time(command, given = "", expected = "") {
    child.stdin.write(`${JSON.stringify([command, given, expected])}\n`);
    const { value, done } = await lines.next();
    if (done) throw new Error(`${command.join(" ")} failed`);
    return Number(value);
  }
  return { time, end: () => Promise.all([once(child, "close"), child.stdin.end()]) };
}

const [outside, inside] = [startTimer(), startTimer(process.execPath, CLI, "agent", "--yes", "--")];
await inside.time(["true"]);
const script = (waitMs) => ["python3", ".agents/skills/job/job.py", String(waitMs / 1000)];
const starts = [];
while (starts.length < 9) starts.push(await outside.time(script(0)));
// The script waits for whatever the interpreter's start leaves of its time.
const job = script(Math.max(0, SCRIPT_MS - quantile(starts, 0.5)));
const call = {
  hook_event_name: "PreToolUse",
  tool_name: "Bash",
  tool_input: { command: "git status && npm test" },
};
const rounds = [];
for (let round = 0; round < WARM_UP + ROUNDS; round++) {
  rounds.push({
    node: await outside.time([process.execPath, "-e", "0"]),
    hook: await inside.time(["cordon", "hook", "claude"], JSON.stringify(call)),
    bare: await outside.time(job, "", "done"),
    skill: await inside.time(["cordon", "exec", "job", "--", ...job], "", "done"),
  });
}
rounds.splice(0, WARM_UP);
await Promise.all([outside.end(), inside.end()]);
const median = (name) =>
  quantile(
    rounds.map((round) => round[name]),
    0.5,
  );
reportRatio("the hook for an ordinary command, to node -e 0", median("hook"), median("node"), {
  atMost: 0.3,
});
reportRatio("a skill's command, to the bare script", median("skill"), median("bare"), { atMost: 2.2 });
