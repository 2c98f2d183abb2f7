// The sandbox and approval settings that Codex is using for this turn, whichever flag, profile or menu chose them.
import { basename, join } from "node:path";
import { parse as parseToml } from "smol-toml";
import * as z from "zod";
import { agentFolders, escapeGlob } from "../../api/index.js";
import { readText } from "../connect/file-change.js";
import { agentArguments } from "../hook/agent-arguments.js";
import type { Places } from "../places.js";
import { latestEntry } from "./transcript.js";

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
  const turn = turnSchema.safeParse(latestEntry(transcript, '"type":"turn_context"')).data;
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
