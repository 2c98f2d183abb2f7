// The sandbox and approval settings that Codex is using for this turn, whichever flag, profile or menu chose them.
import { closeSync, existsSync, fstatSync, openSync, readSync } from "node:fs";
import { basename, join } from "node:path";
import { parse as parseToml } from "smol-toml";
import * as z from "zod";
import { agentFolders } from "../../config/index.js";
import { escapeGlob } from "../../policy/index.js";
import { readText } from "../connect/file-change.js";
import { agentArguments } from "../hook/agent-arguments.js";
import type { Places } from "../places.js";

/** How far back in the transcript to look, a short way first. */
const SEARCHED_MB = [1, 256];

const entrySchema = z.object({
  access: z.string(),
  path: z.object({ path: z.string().optional(), pattern: z.string().optional() }),
});

const turnSchema = z.object({
  approval_policy: z.unknown(),
  approvals_reviewer: z.string().optional(),
  sandbox_policy: z.object({ type: z.string() }),
  permission_profile: z
    .object({ file_system: z.object({ entries: z.array(entrySchema).optional() }).optional() })
    .optional(),
});

export interface TurnSettings {
  readOnly: boolean;
  /** Every command without a rule of its own is asked about. */
  asksAlways: boolean;
  /** A question goes to a person, and not to a reviewing model. */
  asksPerson: boolean;
  deniedGlobs: string[];
}

function latestTurn(transcript: string): z.output<typeof turnSchema> | undefined {
  const descriptor = openSync(transcript, "r");
  try {
    const { size } = fstatSync(descriptor);
    for (const megabytes of SEARCHED_MB) {
      const tail = Buffer.alloc(Math.min(size, megabytes * 2 ** 20));
      readSync(descriptor, tail, { position: size - tail.length });
      // In the text of a message these quotes would be escaped, so nothing that the model writes can match.
      const at = tail.lastIndexOf('"type":"turn_context"');
      const [start, end] = [tail.lastIndexOf("\n", at), tail.indexOf("\n", at)];
      if (at >= 0 && end >= 0 && (start >= 0 || tail.length === size))
        return turnSchema.safeParse(JSON.parse(tail.toString("utf8", start + 1, end)).payload).data;
    }
    return undefined;
  } finally {
    closeSync(descriptor);
  }
}

/** With `--ephemeral` there is no transcript. The flags and the settings file then say what is stricter than usual. */
function statedSettings(places: Places): TurnSettings {
  const flags = agentArguments((_, program) => basename(program).startsWith("codex"));
  const config = parseToml(readText(join(agentFolders(places).codex, "config.toml")) ?? "");
  const chosen = (choices: RegExp, ...configured: unknown[]) =>
    [...flags, ...configured].map((word) => choices.exec(String(word))?.[1]).find(Boolean);
  const sandbox = chosen(
    /(?:^|[=:])"?(read-only|workspace-write|danger-full-access)"?$/,
    config.sandbox_mode,
    config.default_permissions,
  );
  const approval = chosen(/(?:^|=)"?(untrusted|on-request|never)"?$/, config.approval_policy);
  return {
    readOnly: sandbox === "read-only",
    asksAlways: approval === "untrusted",
    asksPerson: false,
    deniedGlobs: [],
  };
}

export function readTurnSettings(transcript: string | undefined, places: Places): TurnSettings {
  const turn = transcript && existsSync(transcript) ? latestTurn(transcript) : undefined;
  if (turn === undefined) return statedSettings(places);
  const denied = turn.permission_profile?.file_system?.entries?.filter(
    ({ access }) => !/^(read|write)$/.test(access),
  );
  return {
    readOnly: turn.sandbox_policy.type === "read-only",
    asksAlways: turn.approval_policy === "untrusted",
    asksPerson: turn.approvals_reviewer === "user" && turn.approval_policy !== "never",
    deniedGlobs: (denied ?? []).flatMap(
      ({ path }) => path.pattern ?? (path.path ? escapeGlob(path.path) : []),
    ),
  };
}
