// What the hook and a skill's command cost from inside `cordon agent`. Both are timed inside, by a program that plays the agent.
import { CLI, quantile, reportRatio, runProgram, scratchUser } from "./measure.mjs";

const ROUNDS = 40;
const WARM_UP = 4;
const SCRIPT_MS = 38;

const AGENT = `import json, subprocess, sys, time
payload = lambda line: json.dumps({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": line}})
def timed(words, given="", expected=""):
    started = time.perf_counter()
    said = subprocess.run(words, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert expected in said, said
    return (time.perf_counter() - started) * 1000
script = lambda wait_ms: ["python3", ".agents/skills/job/job.py", str(wait_ms / 1000)]
# The script waits for whatever the interpreter's start leaves of its time.
wait_ms = max(0, ${SCRIPT_MS} - sorted(timed(script(0)) for _ in range(9))[4])
kinds = {
    "node": lambda: timed(["node", "-e", "0"]),
    "hook": lambda: timed(["cordon", "hook", "claude"], payload("git status --short && npm test")),
    "bare": lambda: timed(script(wait_ms), expected="done"),
    "skill": lambda: timed(["cordon", "exec", "job", "--", *script(wait_ms)], expected="done"),
}
rounds = [{name: work() for name, work in kinds.items()} for _ in range(${WARM_UP + ROUNDS})]
print(json.dumps(rounds[${WARM_UP}:]))
`;

const { project: cwd, env } = scratchUser({
  ".agents/skills/job/SKILL.md": "---\nname: job\ndescription: A short job\n---\n",
  ".agents/skills/job/job.py": 'import sys, time\ntime.sleep(float(sys.argv[1]))\nprint("done")\n',
});
const cordon = (...words) => runProgram([process.execPath, CLI, ...words], { cwd, env });
await cordon("trust", ".agents/skills/job");
const rounds = JSON.parse(await cordon("agent", "--yes", "--", "python3", "-c", AGENT));
const median = (name) =>
  quantile(
    rounds.map((round) => round[name]),
    0.5,
  );
reportRatio("the hook for an ordinary command, to node -e 0", median("hook"), median("node"), {
  atMost: 0.3,
});
reportRatio("a skill's command, to the bare script", median("skill"), median("bare"), { atMost: 2.2 });
