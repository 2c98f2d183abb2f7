// What a call asks to run, and how.
import type { Readable } from "node:stream";
import type { Choices } from "../consent/index.js";
import type { Permissions } from "../policy/index.js";
import type { AttachedStreams, DeniedPaths, Streams } from "../sandbox/index.js";
import type { Skill, Tool } from "../skill/index.js";
import type { StartPart } from "./agent/parts.js";

export interface CallOptions extends Choices {
  /** Host paths to make readable, for this run only. */
  read?: string[];
  /** Host folders to make writable, for this run only. */
  write?: string[];
  /** `KEY=VALUE` permissions, for this run only. */
  allow?: string[];
  /** Report the file changes and leave them for `apply`. */
  dryRun?: boolean;
  /** Start with an empty `/tmp`. */
  fresh?: boolean;
  /** The calling agent, whose grants count and who is charged. */
  agent?: string;
  /** Tokens from `permission.request`, one for each resource that the skill uses. */
  grants?: string[];
  /** The task whose budget pays for the call. */
  taskId?: string;
  /** The coordination environment that holds the grants and the task. */
  env?: string;
  /** Cancels the call. */
  signal?: AbortSignal;
  /** Receives output as it is written. While a returned promise is pending, the command's writes wait. */
  onOutput?: Streams["onOutput"];
  /** Receives, as a command with `serve=true` starts, what should not wait for its receipt. */
  onWarning?: (text: string) => void;
}

interface Loaded {
  /** The skill's folder, for the commands in messages. In another project, its name may be another skill's. */
  reference?: string;
  /** What an approval is bound to. */
  digest: string;
  action: string;
  /** What a yes covers, where that is neither a skill nor just this command. */
  title?: string;
  /** Paths that the rules of the calling agent program keep from the run. */
  denied?: DeniedPaths;
  /** What it asks for, where that does not follow from a skill. */
  asks?: Permissions;
  /** It is one example of a proposed skill. */
  trial?: true;
}

/** A handler or an entry point. `input` is JSON. */
export type ToolWorkload = Loaded & { kind: "tool"; skill: Skill; tool: Tool; input: string };

/** An operation of an OpenAPI skill. It has no code, so Cordon sends its request. */
export type HttpWorkload = Omit<ToolWorkload, "kind"> & { kind: "http" };

export type CommandWorkload = Loaded & {
  kind: "command";
  skill?: Skill;
  tool?: undefined;
  command: string[];
  stdin?: string | Readable;
  /** A model sent it to a server, with no person at the call. */
  fromModel?: true;
};

/** A call to a skill's own MCP server, which `command` starts. With no `serverTool`, it lists the server's tools. */
export type McpWorkload = Loaded & {
  kind: "mcp";
  skill: Skill;
  tool?: undefined;
  command: string[];
  serverTool?: string;
  input: unknown;
};

export interface AgentStreams extends AttachedStreams {
  /** Is told, in a sentence, of something that the person should know before the run ends. */
  onNote?(text: string): void;
}

/** A whole agent program, with a live workspace. */
export type AgentWorkload = Loaded & {
  kind: "agent";
  skill?: undefined;
  tool?: undefined;
  /** Such as `claude`, or the name of the command's program. */
  name: string;
  /** What its approval, its allowances and its home are stored for, in the place of a skill. */
  holder: { name: string; root: string };
  command: string[];
  streams: AgentStreams;
  parts: StartPart[];
};

/** With no result, refusal or handshake error, the server ended without an answer. */
export interface ServerAnswer {
  result?: Record<string, unknown>;
  refusal?: string;
  handshakeError?: string;
  /** An earlier call had another process of this server. */
  restarted?: boolean;
  /** It answered, and then had to be stopped because it did not end with its input. */
  lingered?: boolean;
}

export type ProcessWorkload = ToolWorkload | CommandWorkload | McpWorkload | AgentWorkload;

export type Workload = ProcessWorkload | HttpWorkload;

/** The skill or the agent for which the user's allowances are stored. */
export const holderOf = (workload: Workload): { name: string; root: string } | undefined =>
  workload.kind === "agent" ? workload.holder : workload.skill;
