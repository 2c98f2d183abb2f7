// A ticket is the hook's decision about one command. The rewritten line names only the ticket, which lies in
// Cordon's own folder, so a rule that lets that line out of an agent's sandbox lets out nothing that the hook has
// not judged.
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { DeniedPaths } from "../api/index.js";
import { CordonError, shellWord, systemCodeOf } from "../errors.js";
import { textOf } from "./json-values.js";
import { linePrefix, writeMissingLaunchers } from "./launchers.js";
import { notesFolder, type Places } from "./places.js";

/** @limit Starting a rerouted command */
const TICKET_HOURS = 24;
const MAX_LABEL_CHARACTERS = 200;

/** A command as it will run in the sandbox. */
export interface Sandboxed {
  skill: string;
  command: string[];
  /** Where it starts, if not where the line does. */
  cwd?: string;
  /** The text of a here-document, in place of the line's own input. */
  stdin?: string;
  /** Why the command is rerouted, if its words do not show that. */
  notice?: string;
}

export interface Ticket extends Sandboxed {
  /** The agent program's rules let `run` through, and put `ask` to a person. */
  mode: "run" | "ask";
  /** What the agent program shows for the command. */
  text: string;
  project: string;
  dryRun: boolean;
  denied: DeniedPaths;
  /** The waiting request that a yes in the agent program's dialog approves, and the words that it was put in. */
  request?: { id: string; showed: string };
}

/** Even in quotes, these make an agent program doubt that a line is one plain command. */
const LOOK_ALIKES: Record<string, string> = {
  "'": "’",
  $: "＄",
  "`": "ˋ",
  "#": "＃",
  "\\": "＼",
  "\n": " ⏎ ",
};

/** A question is shown whole. For a command that runs without one, the label is only a reminder. */
function labelOf({ mode, text }: Ticket): string {
  const isCut = mode === "run" && text.length > MAX_LABEL_CHARACTERS;
  const shown = isCut ? `${text.slice(0, MAX_LABEL_CHARACTERS)}…` : text;
  return shown.replace(/['$`#\\\p{C}\p{Zl}\p{Zp}]/gu, (found) => LOOK_ALIKES[found] ?? "�");
}

/** @stores tickets/ Rerouted commands that have yet to run. */
const ticketFile = (cordonHome: string, id: string): string => join(cordonHome, "tickets", id);

const lineFor = (ticket: Ticket, id: string, places: Places): string =>
  [linePrefix(places, ticket.mode), id, shellWord(labelOf(ticket))].join(" ");

/** Stores a ticket, and gives the one plain command that uses it. */
export function issueTicket(ticket: Ticket, places: Places): string {
  // The global is loaded on first use, and an import would be loaded before every command.
  const id = Buffer.from(crypto.getRandomValues(new Uint8Array(8))).toString("hex");
  if (!places.inside) writeMissingLaunchers(places);
  mkdirSync(join(notesFolder(places), "tickets"), { recursive: true, mode: 0o700 });
  writeFileSync(ticketFile(notesFolder(places), id), JSON.stringify(ticket), { flag: "wx", mode: 0o600 });
  return lineFor(ticket, id, places);
}

/** The unused ticket for which the hook wrote exactly this line. */
export function waitingTicket(line: string, places: Places): Ticket | undefined {
  const [, id] = / (?:run|ask) ([\da-f]{16}) /.exec(line) ?? [];
  if (id === undefined || !existsSync(ticketFile(notesFolder(places), id))) return undefined;
  const ticket: Ticket = JSON.parse(readFileSync(ticketFile(notesFolder(places), id), "utf8"));
  return lineFor(ticket, id, places) === line ? ticket : undefined;
}

/** Uses up the ticket that a rewritten line names. The line must be just as the hook wrote it. */
export function takeTicket(cordonHome: string, [mode, id = "", label, ...more]: string[]): Ticket {
  const file = ticketFile(cordonHome, id);
  try {
    const ticket: Ticket | undefined = /^[\da-f]{16}$/.test(id)
      ? JSON.parse(readFileSync(file, "utf8"))
      : undefined;
    if (ticket && ticket.mode === mode && labelOf(ticket) === label && more.length === 0) {
      const ageMs = Date.now() - statSync(file).mtimeMs;
      rmSync(file);
      if (ageMs < TICKET_HOURS * 3_600_000) return ticket;
    }
  } catch (cause) {
    if (systemCodeOf(cause) !== "ENOENT") {
      const message =
        "Nothing was run: the agent kept this command in its own sandbox, where Cordon cannot start one.";
      const fix = "Ask the user to run `cordon doctor`, or use the run_command tool of Cordon's MCP server.";
      throw new CordonError("SANDBOX_UNAVAILABLE", message, { fix, cause });
    }
  }
  throw new CordonError("COMMAND_REFUSED", "Cordon's hook did not issue this command, or it has been used.", {
    fix: "Run the skill's own command again, and Cordon reroutes it.",
  });
}

/**
 * What the user's rules keep from one MCP call. Only the hook knows them, so it leaves them for the server, under the
 * id that the agent program gives to both. They lie among the tickets, and are cleared away with those.
 */
type CallLimits = Pick<Ticket, "dryRun" | "denied">;

const MAX_ID_CHARACTERS = 200;

const limitsFile = (cordonHome: string, id: string): string =>
  ticketFile(cordonHome, `call-${id.replace(/[^\w-]/g, "_").slice(-MAX_ID_CHARACTERS)}`);

export function storeCallLimits(cordonHome: string, id: string, limits: CallLimits): void {
  const file = limitsFile(cordonHome, id);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(file, JSON.stringify(limits), { mode: 0o600 });
}

/** `meta` is the request's `_meta`. The limits stay, because a call is repeated after a person has approved it. */
export function readCallLimits(
  cordonHome: string,
  meta: Record<string, unknown> = {},
): CallLimits | undefined {
  const id = textOf(meta["claudecode/toolUseId"]) ?? textOf(meta.callId);
  const file = id && limitsFile(cordonHome, id);
  return file && existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : undefined;
}
