// Codex's hook after a command runs a ticket that Codex kept in its own sandbox. test/agents has the real dialog.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { placesFor } from "../../src/hosts/places.js";
import { issueTicket } from "../../src/hosts/tickets.js";
import { cli } from "../support/cordon.js";
import { agent } from "./agent.js";

const ran = (line) => ({ status: "failed", command: ["/bin/bash", "-lc", line] });

test.each([
  ["ran it", true, ran, ""],
  ["declined it", false, (line) => ({ ...ran(line), status: "declined" }), ""],
  [
    "gave it to a shell that no rule covers",
    false,
    (line) => ({ ...ran(line), command: ["/bin/pwsh", "-c", line] }),
    "",
  ],
  ["ran another line", false, () => ran("true"), ""],
  ["has no record of it", false, (line) => ({ id: "call_2", ...ran(line) }), ""],
  ["ran it with more words", false, ran, "; touch more"],
])("a question's ticket, when Codex %s", async (_, runs, execution, more) => {
  const user = agent("codex");
  await cli(user, ["exec", "pdf", "--yes", "--", "true"]);
  const ticket = { mode: "ask", text: "May it?", project: user.project, skill: "pdf", dryRun: false };
  const command =
    issueTicket(
      { ...ticket, command: ["touch", "made"], denied: { read: [], write: [] } },
      placesFor(user.env, user.project),
    ) + more;
  const transcript_path = join(user.root, "transcript.jsonl");
  const item = { type: "CommandExecution", id: "call_1", ...execution(command) };
  writeFileSync(transcript_path, `${JSON.stringify({ payload: { item } })}\n`);
  const answer = await user.hook(
    user.payload({ command }, { hook_event_name: "PostToolUse", transcript_path }),
  );
  expect(answer).toEqual(runs ? { decision: "block", reason: expect.stringContaining("code 0") } : undefined);
  expect(existsSync(join(user.project, "made"))).toBe(runs);
});
