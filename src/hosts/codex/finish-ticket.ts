// Codex keeps a command in its own sandbox when it has had to ask about it, or when its settings deny a path. Cordon
// cannot start there. The hook that follows the command runs outside, so it runs the ticket and supplies the result.
import { spawnSync } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import * as z from "zod";
import type { Places } from "../places.js";
import { waitingTicket } from "../tickets.js";
import { latestEntry } from "./transcript.js";

/** Codex writes its transcript in the background. */
const WAITS_MS = [0, 100, 400, 1500];

/** Codex applies its rules only to a line for one of these shells, and the model may name any other. */
const executionSchema = z.object({
  item: z.object({
    status: z.enum(["completed", "failed"]),
    command: z.tuple([z.string().regex(/\/(ba|z)?sh$/), z.enum(["-c", "-lc"]), z.string()]),
  }),
});

interface Call {
  line: string;
  id: string;
  transcript?: string;
}

/** Whether Codex started the line under its `prompt` rule, which it does only after a yes. */
async function wasApproved({ line, id, transcript }: Call): Promise<boolean> {
  for (const wait of WAITS_MS) {
    await setTimeout(wait);
    const entry = latestEntry(transcript, `"type":"CommandExecution","id":${JSON.stringify(id)}`);
    if (entry !== undefined) return executionSchema.safeParse(entry).data?.item.command[2] === line;
  }
  return false;
}

/** What the model is told in place of the command's own output. Nothing means that there was nothing to finish. */
export async function finishTicket(call: Call, places: Places): Promise<string | undefined> {
  const ticket = waitingTicket(call.line, places);
  if (ticket === undefined || (ticket.mode === "ask" && !(await wasApproved(call)))) return undefined;
  const { status, signal, stdout, error } = spawnSync("/bin/sh", ["-c", `exec ${call.line} 2>&1`], {
    cwd: places.cwd,
    env: places.env,
    stdio: ["ignore", "pipe", "ignore"],
    encoding: "utf8",
    // The run has a limit on its output.
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (error) throw error;
  return `Cordon ran the command in its sandbox. It exited with code ${status ?? signal}. Output:\n${stdout}`;
}
