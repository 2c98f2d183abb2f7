// A user whose agent program calls the hook, without the program itself. test/agents drives the real ones.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { HOOKS } from "../../src/hosts/index.js";
import { plainSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const SCRIPT = "import os, sys\nprint(os.environ['USER'], *sys.argv[1:])";
export const PDF = ".agents/skills/pdf";
export const RUN = `python ${PDF}/scripts/go.py`;

/** The fields that each host documents for PreToolUse. */
const PAYLOADS = {
  claude: {
    session_id: "s",
    transcript_path: "/t.jsonl",
    permission_mode: "default",
    tool_use_id: "toolu_1",
  },
  codex: {
    session_id: "s",
    turn_id: "t",
    transcript_path: null,
    model: "m",
    permission_mode: "default",
    tool_use_id: "call_1",
  },
};

/** On a Mac, the sandbox's own folders are behind a link in /tmp. */
export const withoutView = (text) => text.replace(/\/tmp\/cordon-[\da-f]{12}/gi, "");

export function agent(host = "claude", { variables = {} } = {}) {
  const user = scratchUser({ ...plainSkill("pdf", { "scripts/go.py": SCRIPT }), "sub/a.txt": "" }, variables);
  writeTree(user.home, plainSkill("mine", { "go.py": SCRIPT }));
  const payload = (tool_input, more = {}) => ({
    ...PAYLOADS[host],
    ...{ hook_event_name: "PreToolUse", cwd: user.project, tool_name: "Bash", tool_input, ...more },
  });
  const env = () => ({ ...user.env, CLAUDE_PROJECT_DIR: user.project });
  const hook = (event) => HOOKS.get(host)(event, { env: env(), cwd: user.project });
  const answer = async (...given) => (await hook(payload(...given)))?.hookSpecificOutput;
  const shell = (line, cwd = user.project) => {
    const ended = spawnSync("bash", ["-c", line], { cwd, env: env(), encoding: "utf8" });
    return { ...ended, stdout: withoutView(ended.stdout) };
  };
  return {
    ...user,
    ...{ payload, hook, answer, shell },
    verdict: async (command, more = {}) => {
      const said = await answer({ command }, more);
      if (said?.updatedInput)
        return said.updatedInput.command.includes("cordon-sandbox ask ") ? "ask" : "rerouted";
      return said === undefined ? "left" : said.permissionDecision;
    },
    /** What the hook stored for the command. */
    ticket: async (...given) => {
      const [, id] = / (?:run|ask) (\w+) /.exec((await answer(...given)).updatedInput.command);
      return JSON.parse(readFileSync(join(user.env.CORDON_HOME, "tickets", id), "utf8"));
    },
    /** Runs what the host would, after the hook. */
    run: async (command, cwd = user.project, more = {}) =>
      shell((await answer({ command }, { cwd, ...more })).updatedInput.command, cwd),
  };
}
