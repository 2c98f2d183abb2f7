import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, inject, onTestFinished } from "vitest";
import { openApi } from "../../src/api/api.js";
import { openServices } from "../../src/api/open.js";
import { builtFile } from "../../src/config/index.js";
import { openCordon } from "../../src/index.js";
import { SHARED_CACHES } from "./build.js";
import { storeVariable } from "./postgres.js";
import { scratchFolder, writeTree } from "./scratch.js";

/** A user who has never run Cordon and trusts the skills that the test writes, and a project holding `files`. */
export function firstTimeUser(files = {}, variables = {}) {
  const root = scratchFolder();
  const home = writeTree(join(root, "home"), { ".config/cordon/cordon.yaml": `trustedSources: [${root}]\n` });
  const project = writeTree(join(root, "project"), files);
  const state = join(root, "state");
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    CORDON_HOME: state,
    ...storeVariable(state),
    ...variables,
  };
  // Lets the whole suite be run against another bubblewrap.
  if (process.env.CORDON_BUBBLEWRAP) env.CORDON_BUBBLEWRAP ??= process.env.CORDON_BUBBLEWRAP;
  return { root, home, project, env };
}

/** Makes a new Cordon folder that has the caches which a first run would fill. */
export function warmCordonHome(folder) {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const name of SHARED_CACHES) symlinkSync(join(inject("caches"), name), join(folder, name));
  return folder;
}

/** Like `firstTimeUser`, but with those caches, which makes each test much quicker. */
export function scratchUser(files = {}, variables = {}) {
  const user = firstTimeUser(files, variables);
  warmCordonHome(join(user.root, "state"));
  return user;
}

/** Turns the scan off for a user, so that a test of containment gets as far as the sandbox. */
export function withoutScan(user) {
  writeTree(user.home, { ".config/cordon/cordon-rules.yaml": "use_default_rules: false\n" });
  return user;
}

/** Cordon, open for a scratch user until the current test ends. */
export async function openFor({ project, env }, options = {}) {
  const cordon = await openCordon({ project, env, ...options });
  onTestFinished(() => cordon.close());
  return cordon;
}

export async function scratchCordon(files = {}, options = {}) {
  const user = scratchUser(files);
  return { ...user, cordon: await openFor(user, options) };
}

/** The files of an installed skill whose one tool is the Python function `main`. */
export function pythonSkill(name, source, { permissions, tool } = {}) {
  const tools = [{ name: "main", description: "A test tool", handler: "tool.py:main", ...tool }];
  return {
    [`.agents/skills/${name}/skill.yaml`]: JSON.stringify({
      name,
      description: "A test",
      tools,
      permissions,
    }),
    [`.agents/skills/${name}/tool.py`]: source,
  };
}

/** The files of an installed skill that declares nothing. */
export function plainSkill(name, files = {}) {
  const all = { "SKILL.md": `---\nname: ${name}\ndescription: A test\n---\n`, ...files };
  return Object.fromEntries(
    Object.entries(all).map(([path, body]) => [`.agents/skills/${name}/${path}`, body]),
  );
}

/** Starts the built command in the user's project. */
export function startCli({ project, env }, args) {
  const child = spawn(process.execPath, [builtFile("cli.js"), ...args], { cwd: project, env });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

/** Runs the built command. `json` is set when `--json` was passed. */
export async function cli(user, args, input = "") {
  const child = startCli(user, args);
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  return { code, stdout, stderr, json: args.includes("--json") ? JSON.parse(stdout) : undefined };
}

/** Matches a fix that names this skill by its folder, between `before` and `after`. */
export function fixFor(skill, after, before = "cordon allow") {
  const literal = (text) => text.replace(/[^\w\s]/g, "\\$&");
  return expect.stringMatching(new RegExp(`^${before} /\\S+/${skill}${literal(after && ` ${after}`)}$`));
}

/** Cordon's own services and a caller, for tests of what lies below the API. They are closed after the test. */
export async function servicesFor({ project, env }, options = {}) {
  const opened = await openServices({ project, env, ...options });
  onTestFinished(opened.close);
  return opened;
}

/** What an entry point holds. */
export async function apiFor({ project, env }, options = {}, channel = "console") {
  const api = await openApi({ project, env, ...options }, channel);
  onTestFinished(api.close);
  return api;
}
