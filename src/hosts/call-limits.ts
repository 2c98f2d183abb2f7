// What the user's rules keep from one MCP call. Only the hook knows them, so it leaves them for the server, under the
// id that the agent program gives to both. They lie among the tickets, and are cleared away with those.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { textOf } from "./json-values.js";
import type { Ticket } from "./tickets.js";

type CallLimits = Pick<Ticket, "dryRun" | "denied">;

const MAX_ID_CHARACTERS = 200;

const fileOf = (cordonHome: string, id: string): string =>
  join(cordonHome, "tickets", `call-${id.replace(/[^\w-]/g, "_").slice(-MAX_ID_CHARACTERS)}`);

export function storeCallLimits(cordonHome: string, id: string, limits: CallLimits): void {
  const file = fileOf(cordonHome, id);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(file, JSON.stringify(limits), { mode: 0o600 });
}

/** `meta` is the request's `_meta`. The limits stay, because a call is repeated after a person has approved it. */
export function readCallLimits(
  cordonHome: string,
  meta: Record<string, unknown> = {},
): CallLimits | undefined {
  const id = textOf(meta["claudecode/toolUseId"]) ?? textOf(meta.callId);
  const file = id && fileOf(cordonHome, id);
  return file && existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : undefined;
}
