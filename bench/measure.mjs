// What the benchmarks share: scratch users, timing side by side, and reporting against a target.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";

export const CHECKOUT = dirname(import.meta.dirname);
export const CLI = join(CHECKOUT, "dist/cli.js");
/** Where benchmarks install the programs they compare Cordon with. */
export const PEERS = join(CHECKOUT, ".cache/bench");

export function writeFiles(root, files) {
  mkdirSync(root, { recursive: true });
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

/** An empty home and a project holding `files`, removed when the process exits. */
export function scratchUser(files = {}, parent = tmpdir()) {
  const root = realpathSync(mkdtempSync(join(parent, "cordon-bench-")));
  process.on("exit", () => rmSync(root, { recursive: true, force: true }));
  const HOME = writeFiles(join(root, "home"), {});
  const env = { PATH: process.env.PATH, HOME, CORDON_HOME: join(root, "state") };
  return { root, env, project: writeFiles(join(root, "project"), files) };
}

/** Runs a program to its end and returns its stdout. A failure throws, so that it is never timed as a result. */
export async function runProgram([program, ...args], { input = "", ...options } = {}) {
  const child = spawn(program, args, options);
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} exited with ${code}: ${stderr}${stdout}`);
  return stdout;
}

export const peakMb = (pid) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;

export const quantile = (values, q) =>
  values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * q), values.length - 1)];

export async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Times each kind of work in turn, round after round, so that all meet the same load. Returns median ms. */
export async function sideBySide(kinds, { rounds, warmUp = 2 }) {
  const times = Object.fromEntries(Object.keys(kinds).map((name) => [name, []]));
  for (let round = -warmUp; round < rounds; round++) {
    for (const [name, work] of Object.entries(kinds)) {
      const ms = await timed(work);
      if (round >= 0) times[name].push(ms);
    }
  }
  return Object.fromEntries(Object.entries(times).map(([name, list]) => [name, quantile(list, 0.5)]));
}

const shown = (value) => Number(value.toPrecision(3)).toLocaleString("en");

/** Prints one figure. With `atMost` or `atLeast`, a miss fails the benchmark. */
export function report(name, value, { unit = "×", atMost, atLeast, detail } = {}) {
  const target = atMost !== undefined ? `at most ${atMost}` : atLeast !== undefined && `at least ${atLeast}`;
  const met = value <= (atMost ?? value) && value >= (atLeast ?? value);
  if (!met) process.exitCode = 1;
  const notes = [target && `${met ? "met" : "MISSED"}: ${target}`, detail].filter(Boolean).join("; ");
  console.log(`  ${name}: ${shown(value)} ${unit}${notes ? `  (${notes})` : ""}`);
}

/** Prints `ms` as a multiple of `baseMs`. */
export function reportRatio(name, ms, baseMs, target = {}) {
  report(name, ms / baseMs, { ...target, detail: `${shown(ms)} ms against ${shown(baseMs)} ms` });
}
