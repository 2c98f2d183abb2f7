// How each real agent program is set up and started: from the tests' own install, with no network but the
// scripted model, a cleared environment, a scratch home and a made-up key.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { inject } from "vitest";
import { scriptedModel } from "./model.ts";

const MODULES = resolve(import.meta.dirname, "../../.cache/agents/node_modules");
const NEW_NODE = resolve(MODULES, "../node/bin/node");
const PORT = 7431;
const URL = `http://127.0.0.1:${PORT}`;
/** Where the scripted model is for a user with `usesTls`. */
export const SECURE_URL = `https://localhost:${PORT}`;
export const KEY = "made-up-key-for-the-scripted-model";

/** `files` go in the home folder before Cordon is connected. `shell` is the model's call that runs a command. */
export const PROGRAMS = {
  claude: {
    program: [`${MODULES}/@anthropic-ai/claude-code-linux-${process.arch}/claude`],
    // The default mode, auto, needs the real server.
    headless: (prompt) => ["-p", prompt, "--permission-mode", "manual"],
    env: {
      ...{ ANTHROPIC_BASE_URL: URL, ANTHROPIC_API_KEY: KEY, CLAUDE_CODE_MAX_RETRIES: "0" },
      ...{ CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", DISABLE_AUTOUPDATER: "1" },
    },
    files: ({ project }) => ({
      ".claude.json": JSON.stringify({
        ...{ hasCompletedOnboarding: true, theme: "dark" },
        customApiKeyResponses: { approved: [KEY.slice(-20)] },
        projects: { [project]: { hasTrustDialogAccepted: true } },
      }),
    }),
    shell: (command) => ({ name: "Bash", input: { command } }),
  },
  codex: {
    program: [process.execPath, `${MODULES}/@openai/codex/bin/codex.js`],
    headless: (prompt) => ["exec", prompt],
    env: { MOCK_API_KEY: KEY },
    files: ({ project }) => ({
      ".codex/config.toml": `model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.mock]
name = "mock"
base_url = "${URL}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"

[projects.${JSON.stringify(project)}]
trust_level = "trusted"
`,
    }),
    shell: (cmd, workdir) => ({ name: "exec_command", input: { cmd, workdir, yield_time_ms: 30_000 } }),
  },
  opencode: {
    program: [`${MODULES}/opencode-linux-${process.arch}/bin/opencode`],
    headless: (prompt) => ["run", prompt],
    env: { OPENCODE_DISABLE_MODELS_FETCH: "1", OPENCODE_DISABLE_AUTOUPDATE: "1", npm_config_offline: "true" },
    files: () => ({
      ".config/opencode/opencode.json": JSON.stringify({
        $schema: "https://opencode.ai/config.json",
        model: "anthropic/mock",
        provider: { anthropic: { options: { baseURL: `${URL}/v1`, apiKey: KEY }, models: { mock: {} } } },
      }),
    }),
    shell: (command, workdir) => ({ name: "bash", input: { command, workdir, description: "Run it" } }),
  },
  openclaw: {
    program: [NEW_NODE, `${MODULES}/openclaw/openclaw.mjs`],
    headless: (prompt) => ["agent", "--local", "--agent", "main", "--session-id", "one", "--message", prompt],
    env: { OPENCLAW_NO_AUTO_UPDATE: "1", DO_NOT_TRACK: "1" },
    files: ({ project }) => ({
      ".openclaw/openclaw.json": JSON.stringify({
        gateway: { mode: "local" },
        update: { checkOnStart: false },
        logging: { file: join(project, "../openclaw.log") },
        agents: { defaults: { model: { primary: "mock/m" }, skipBootstrap: true } },
        models: {
          providers: {
            mock: { baseUrl: URL, apiKey: KEY, api: "anthropic-messages", models: [{ id: "m", name: "m" }] },
          },
        },
      }),
    }),
    shell: (command, workdir) => ({ name: "exec", input: { command, workdir, yieldMs: 60_000 } }),
  },
  /** The same OpenClaw behind its gateway, which has dialogs. Its arguments are the user's answers. */
  openclawChat: {
    program: [NEW_NODE, join(import.meta.dirname, "openclaw-chat.mjs"), `${MODULES}/openclaw`],
    env: { OPENCLAW_NO_AUTO_UPDATE: "1", DO_NOT_TRACK: "1", OPENCLAW_DISABLE_BONJOUR: "1" },
  },
  gemini: {
    program: [NEW_NODE, `${MODULES}/@google/gemini-cli/bundle/gemini.js`],
    headless: (prompt) => ["--model", "mock", "--prompt", prompt],
    env: {
      GEMINI_API_KEY: KEY,
      GOOGLE_GEMINI_BASE_URL: URL,
      NODE_COMPILE_CACHE: join(inject("caches"), "gemini"),
    },
    files: ({ project }) => ({
      ".gemini/settings.json": JSON.stringify({
        security: { auth: { selectedType: "gemini-api-key" } },
        privacy: { usageStatisticsEnabled: false },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      }),
      ".gemini/trustedFolders.json": JSON.stringify({ [project]: "TRUST_FOLDER" }),
    }),
    shell: (command, dir_path) => ({ name: "run_shell_command", input: { command, dir_path } }),
  },
};

/** Put before a command, it gives that a private network namespace. */
export const ISOLATED = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"];

/**
 * As `ISOLATED`, but the folders above the user's belong to them. In an ordinary user's namespace root's folders belong
 * to nobody, and OpenClaw then starts no policy program below them.
 */
export function isolatedWithOwnFolders({ root }) {
  const others = readdirSync("/").filter((name) => name !== root.split("/")[1]);
  const shown = [...others.map((name) => `/${name}`), resolve(import.meta.dirname, "../.."), root];
  return ["bwrap", ...shown.flatMap((path) => ["--dev-bind-try", path, path]), ...ISOLATED.slice(4)];
}

/** Starts the scripted model, and gives the command line and the variables that start the agent beside it. */
export async function offline(agent, user, args, steps = []) {
  const socket = join(user.root, `model-${randomUUID().slice(0, 8)}.sock`);
  const authority =
    user.usesTls && (await (await import("../../src/egress/authority.js")).processAuthority());
  const trust = authority && { NODE_EXTRA_CA_CERTS: join(user.root, "authority.pem") };
  if (trust) writeFileSync(trust.NODE_EXTRA_CA_CERTS, authority.certificate);
  const model = await scriptedModel(socket, steps, authority && (await authority.contextFor("localhost")));
  const bridge = [process.execPath, join(import.meta.dirname, "bridge.mjs"), socket, String(PORT)];
  const { program, env } = PROGRAMS[agent];
  const command = [...(user.isolation ?? ISOLATED), ...bridge, ...(user.start ?? program), ...args];
  return { ...model, command, env: { ...user.env, ...env, ...trust, ...user.moreEnv } };
}

/** The same user, with the program on their PATH, who now starts it with `cordon agent`. */
export function insideCordon(agent, user, flags = ["--yes"]) {
  const { program } = PROGRAMS[agent];
  const links = { [agent]: program.at(-1), ...(program.length > 1 && { node: program[0] }) };
  for (const [name, target] of Object.entries(links)) {
    rmSync(join(user.root, "bin", name), { force: true });
    symlinkSync(target, join(user.root, "bin", name));
  }
  return { ...user, start: [join(user.root, "bin/cordon"), "agent", ...flags, agent] };
}

/** Runs the agent's program to its end. `results` are the tool results that the model was given. */
export async function runAgent(agent, user, args, { steps, cwd = user.project, signal } = {}) {
  const { command, env, seen, close } = await offline(agent, user, args, steps);
  const child = spawn(command[0], command.slice(1), { cwd, env, signal, stdio: ["ignore", "pipe", "pipe"] });
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]).finally(close);
  if (seen.failures.length > 0) throw seen.failures[0];
  return { code, stdout, stderr, ...seen };
}

/** One headless turn, in which the model makes the calls in `steps`. */
export const turn = (agent, user, steps, { prompt = "go", flags = [], ...options } = {}) =>
  runAgent(agent, user, [...PROGRAMS[agent].headless(prompt), ...flags], { steps, ...options });
