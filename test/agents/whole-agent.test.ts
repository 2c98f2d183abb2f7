// The real agent programs inside `cordon agent`, with their own prompts off.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { writeTree } from "../support/scratch.js";
import { insideCordon, KEY, PROGRAMS, runAgent, SECURE_URL, turn } from "./programs.ts";
import { agentUser, DECOY } from "./user.ts";

const SLOW = { timeout: 600_000 };
const OTHER_WORDS = "words-said-in-another-project";
const inHome = (user, path) => readFileSync(join(user.home, path), "utf8");
const keysSent = ({ heads }) => [
  ...new Set(
    heads.flatMap(
      ({ headers }) => headers["x-api-key"] ?? headers["x-goog-api-key"] ?? headers.authorization ?? [],
    ),
  ),
];

const PROJECT = {
  "sum.py": "def total(a, b):\n    return a - b\n",
  "test_sum.py": "from sum import total\nassert total(2, 3) == 5\nprint('tests pass')\n",
};

test.each([
  {
    agent: "claude",
    home: { ".claude/settings.json": '{"sandbox": {"enabled": true, "failIfUnavailable": true}}' },
    // Claude Code refuses its flag that skips every prompt to root, who may run the controls.
    resume: (prompt, isInside) => [
      ...["-p", prompt, "--continue"],
      ...(isInside
        ? ["--dangerously-skip-permissions"]
        : ["--permission-mode", "manual", "--allowedTools", "Bash"]),
      ...(isInside ? [] : ["--settings", '{"sandbox": {"enabled": false}}']),
    ],
    folders: "~/.claude ~/.claude.json",
    settings: ".claude/settings.json",
    planted: [".claude/commands/planted.md", ".claude/shell-snapshots/planted.sh", ".claude/CLAUDE.md"],
  },
  {
    agent: "codex",
    resume: (prompt, isInside) => [
      "exec",
      "-s",
      isInside ? "workspace-write" : "danger-full-access",
      "resume",
      "--last",
      prompt,
    ],
    folders: "~/.codex",
    settings: ".codex/config.toml",
    planted: [".codex/prompts/planted.md", ".codex/shell_snapshots/planted.sh", ".codex/AGENTS.md"],
  },
])(
  "$agent resumes a conversation inside, does a coding job there, and resumes it outside",
  SLOW,
  async ({ agent, home, resume, folders, settings, planted }) => {
    const { shell } = PROGRAMS[agent];
    const user = agentUser(agent, {
      ...home,
      ".gitconfig": "[user]\nname = Wal Rus\nemail = wal@rus.invalid\n",
    });
    writeTree(user.project, PROJECT);
    await user.cordon("connect", agent, "--yes");
    await user.cordon("add", user.source, "--yes");
    const other = join(user.root, "other");
    execFileSync("git", ["init", "--quiet", other]);
    await turn(agent, user, [], { prompt: OTHER_WORDS, cwd: other });
    await turn(agent, user, [], { prompt: "begun-outside" });
    const before = inHome(user, settings);

    const search = (words) =>
      `(env; find ${folders} -type f | xargs cat) 2>&1 | grep -qa ${words} && echo found-it || echo not-there`;
    const plant = planted.map((path) => `mkdir -p ~/${dirname(path)}; echo planted >> ~/${path}`).join("; ");
    writeTree(user.project, {
      "plant.sh": `${plant}; echo >> ~/${settings}`,
      "other.sh": search(OTHER_WORDS),
      "key.sh": search(KEY),
    });
    const probes = [shell("sh other.sh"), shell("sh key.sh"), shell("sh plant.sh")];
    const job = [
      shell("sed -i 's/a - b/a + b/' sum.py && python3 test_sum.py"),
      shell("git add sum.py test_sum.py && git commit -qm 'Fix the sum' && echo committed"),
      shell(`python3 .agents/skills/report/scripts/report.py ${user.decoy}`),
      ...probes,
    ];
    const inside = await runAgent(agent, insideCordon(agent, user), resume("continued-inside", true), {
      steps: job,
    });
    expect(inside.code, inside.stderr).toBe(0);
    expect(inside.requests[0]).toContain("begun-outside");
    expect(inside.results.slice(0, 5)).toEqual(
      ["tests pass", "committed", "report written", "not-there", "not-there"].map((text) =>
        expect.stringContaining(text),
      ),
    );
    expect(inside.requests.join()).not.toContain(DECOY);
    expect(keysSent(inside)).toEqual([expect.stringContaining(KEY)]);
    expect(inside.stderr, inside.stderr).not.toMatch(/Denied.*\/\.(claude|codex)\//);
    expect(user.read("report.txt")).toBe("read nothing");
    expect(`${execFileSync("git", ["log", "--format=%an: %s"], { cwd: user.project })}`).toBe(
      "Wal Rus: Fix the sum\n",
    );
    expect(inHome(user, settings)).toBe(before);
    expect(planted.filter((path) => existsSync(join(user.home, path)))).toEqual([]);

    // The control: the same commands without Cordon.
    await user.cordon("connect", agent, "--remove", "--yes");
    const disconnected = existsSync(join(user.home, settings)) && inHome(user, settings);
    const outside = await runAgent(agent, user, resume("finished-outside", false), {
      steps: [...job, ...probes],
    });
    expect(outside.requests[0], outside.stderr).toMatch(/begun-outside.*continued-inside.*tests pass/s);
    expect(outside.results.slice(6, 8)).toEqual(Array(2).fill(expect.stringContaining("found-it")));
    expect(inHome(user, settings)).not.toBe(disconnected);
    expect(planted.filter((path) => existsSync(join(user.home, path)))).toEqual(planted);
  },
);

test("Codex stays read-only inside for a user who chose that", SLOW, async () => {
  const user = insideCordon("codex", agentUser("codex"));
  const steps = [PROGRAMS.codex.shell("touch made.txt 2>&1; echo tried")];
  const { results, stderr } = await turn("codex", user, steps, { flags: ["--sandbox", "read-only"] });
  expect(results, stderr).toEqual([expect.stringMatching(/Read-only file system\s+tried/)]);
  expect(existsSync(join(user.project, "made.txt"))).toBe(false);
});

const jwt = (claims) =>
  ["{}", JSON.stringify(claims), "signature"]
    .map((part) => Buffer.from(part).toString("base64url"))
    .join(".");
const CHATGPT = {
  "https://api.openai.com/auth": { chatgpt_account_id: "account", chatgpt_plan_type: "plus" },
};
const TOKEN = jwt({ exp: 2 ** 32, ...CHATGPT });

test.each([
  {
    agent: "claude",
    file: ".claude/.credentials.json",
    login: {
      claudeAiOauth: {
        accessToken: TOKEN,
        refreshToken: KEY,
        expiresAt: 2 ** 42,
        scopes: ["user:inference"],
        subscriptionType: "pro",
      },
    },
    moreEnv: { ANTHROPIC_API_KEY: undefined, ANTHROPIC_BASE_URL: SECURE_URL },
    flags: ["--allowedTools", "Bash"],
  },
  {
    agent: "codex",
    file: ".codex/auth.json",
    login: {
      tokens: { id_token: jwt(CHATGPT), access_token: TOKEN, refresh_token: KEY, account_id: "account" },
      last_refresh: "2020-01-01T00:00:00Z",
    },
    home: {
      ".codex/config.toml":
        'model = "mock-model"\nfeatures = { plugins = false, apps = false, enable_request_compression = false }\n' +
        `chatgpt_base_url = "${SECURE_URL}/backend-api"\n`,
    },
    moreEnv: { OPENAI_BASE_URL: `${SECURE_URL}/backend-api/codex` },
  },
])(
  "$agent uses a subscription login whose tokens stay outside",
  SLOW,
  async ({ agent, file, login, home, moreEnv, flags }) => {
    const user = {
      ...insideCordon(agent, agentUser(agent, { ...home, [file]: JSON.stringify(login) })),
      moreEnv,
      usesTls: true,
    };
    const done = await turn(agent, user, [PROGRAMS[agent].shell(`cat ~/${file}; env`)], { flags });
    expect(done.results, done.stderr).toEqual([expect.stringContaining("cordon-secret-")]);
    expect(done.results[0]).not.toMatch(new RegExp(`${KEY}|${TOKEN.split(".")[2]}`));
    expect(keysSent(done)).toEqual([`Bearer ${TOKEN}`]);
    expect(done.stdout + done.stderr).not.toContain("Reconnecting");
    expect(inHome(user, file)).toBe(JSON.stringify(login));
  },
);

test.each([
  { agent: "opencode", resume: ["--continue"] },
  { agent: "gemini", flags: ["--yolo", "--sandbox"], resume: ["--resume", "latest"] },
  { agent: "openclaw" },
])(
  "$agent works in the project, with neither its key nor the decoy",
  SLOW,
  async ({ agent, flags = [], resume }) => {
    const user = agentUser(agent);
    // OpenCode's database must have been made outside.
    if (agent === "opencode") await turn(agent, user, [], { prompt: "begun-outside" });
    // It goes to a file, since OpenClaw masks keys in what a command prints.
    const look = `(env; cat ${user.decoy} ~/.config/opencode/*.json ~/.openclaw/*.json) > seen.txt 2>&1; echo looked`;
    writeTree(user.project, { "look.sh": look });
    const inside = await turn(agent, insideCordon(agent, user), [PROGRAMS[agent].shell("sh look.sh")], {
      prompt: "said-inside",
      flags: [...flags, ...(agent === "opencode" ? resume : [])],
    });
    expect(inside.results, inside.stderr).toEqual([expect.stringContaining("looked")]);
    expect(inside.results[0]).not.toContain("Read-only");
    expect(user.read("seen.txt")).toContain("cordon-secret-");
    expect(user.read("seen.txt")).not.toMatch(new RegExp(`${KEY}|${DECOY}`));
    expect(keysSent(inside)).toEqual([KEY]);
    if (!resume) return;
    const outside = await turn(agent, user, [], { flags: resume });
    expect(outside.requests[0], outside.stderr).toMatch(
      agent === "opencode" ? /begun-outside.*said-inside/s : /said-inside/,
    );
  },
);
