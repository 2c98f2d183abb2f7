// Runs an agent's terminal interface in tmux, which gives the screen as a person would see it.
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { orUndefined } from "../../src/errors.js";
import { offline } from "./programs.ts";

const PATIENCE = { timeout: 60_000, interval: 250 };
const READING_MS = 1_000;

/** The terminal has the smallest usual size. `seen` is what the scripted model has been sent so far. */
export async function openInterface(agent, user, args, steps) {
  const { command, env, seen, close } = await offline(agent, user, args, steps);
  const own = ["-u", "-f", "/dev/null", "-S", join(user.root, `tmux-${randomUUID().slice(0, 8)}.sock`)];
  // The server stays in the foreground, so that it can be ended with the test.
  const server = spawn("tmux", [...own, "-D"], { env, stdio: "ignore" });
  onTestFinished(() => {
    server.kill("SIGKILL");
    close();
  });
  const tmux = async (...words) =>
    (await promisify(execFile)("tmux", [...own, "-N", ...words], { env })).stdout;
  await expect.poll(() => tmux("list-sessions"), PATIENCE).toBe("");
  const session = ["new-session", "-d", "-x", "80", "-y", "24", "-c", user.project];
  const group = Number(await tmux(...session, "-P", "-F", "#{pane_pid}", ...command));
  expect(group).toBeGreaterThan(1);
  // An agent that is only hung up on saves its state, while its home folder is being removed.
  const kill = () => orUndefined(() => process.kill(-group, "SIGKILL"));
  onTestFinished(() => void kill());

  /** Kills the program and its terminal, so that another can be opened. */
  async function end() {
    kill();
    server.kill("SIGKILL");
    await once(server, "close");
  }
  const screen = async () => (await tmux("capture-pane", "-p")).replace(/\s+/g, " ");
  return {
    seen,
    end,
    /** Waits for the program to end by itself. */
    async ended() {
      await expect.poll(() => tmux("list-sessions"), PATIENCE).toBe("");
      await end();
    },
    resize: (columns, rows) => tmux("resize-window", "-x", String(columns), "-y", String(rows)),
    lines: async () => (await tmux("capture-pane", "-p")).split("\n"),
    /** Waits until the screen shows `text`, and then presses `keys` at a person's pace. Gives that screen. */
    async when(text, ...keys) {
      await expect.poll(screen, PATIENCE).toContain(text);
      const shown = await screen();
      for (const key of keys) {
        // An interface drops a key that comes just after a dialog opens.
        await setTimeout(READING_MS);
        await tmux("send-keys", key);
      }
      return shown;
    },
  };
}
