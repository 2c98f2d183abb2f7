import type { DeclaredPermissions } from "../policy/index.js";

export type Language = "python" | "javascript" | "typescript" | "shell";

/** One entry of a skill's content. Paths are relative and use `/`. */
export interface SkillFile {
  path: string;
  size: number;
  /** Hex SHA-256 of the bytes, or of `link` for a link. */
  sha256: string;
  executable: boolean;
  /** For a symbolic link, its relative target, which stays inside the skill. */
  link?: string;
}

/** Something in the folder that is no part of the skill: it is never hashed, scanned or run. */
export interface OmittedPath {
  path: string;
  reason:
    | "git data"
    | "Python cache"
    | "desktop file"
    | "special file"
    | "link that leaves the skill"
    | "link that loops";
}

/** A folder's content at one moment. */
export interface SkillContent {
  /** The folder's real path, with every link resolved. */
  root: string;
  /** `sha256:` and hex, over every file's path and hash. */
  digest: string;
  /** Sorted by path. */
  files: SkillFile[];
  omitted: OmittedPath[];
}

export interface Tool {
  name: string;
  description: string;
  category: string;
  /** One of the skill's `files`, and never a link. */
  file: string;
  /** Absent for an entry point, which takes JSON on stdin and prints JSON. */
  function?: string;
  /** `openapi` marks an operation of the document in `file`, which has no code to run. */
  language: Language | "openapi";
  inputSchema?: Record<string, unknown>;
  /** Only when the manifest states one. */
  timeoutSeconds?: number;
  requiresApproval: boolean;
  /** Set when the tool asks to keep its worker between calls. */
  reuse?: true;
}

export interface PromptTemplate {
  name: string;
  description: string;
  arguments: { name: string; description?: string; required: boolean }[];
  template: string;
}

export interface Requirements {
  bins: string[];
  anyBins: string[];
  env: string[];
  config: string[];
  /** Values of `process.platform`; empty means any. */
  os: string[];
}

/** A skill in any format. Every field derives from the bytes that `digest` covers. */
export interface Skill extends SkillContent {
  name: string;
  description: string;
  version: string | null;
  format: "SKILL.md" | "skill.yaml";
  /** The absolute path at which it was found, which may be a link to `root`. */
  path: string;
  /** The Markdown after the front matter. */
  instructions: string;
  frontMatter: Record<string, unknown>;
  /** Whether a model may choose the skill by itself, use it only once it is named, or only once a person starts it. */
  modelInvocation: "free" | "by-name" | "after-person";
  compatibility?: string;
  tools: Tool[];
  /** An OpenAPI document among `files`. Its tools are not in `tools`, since reading it can take seconds. */
  openapi?: { file: string; server?: string };
  /** A stdio MCP server to run in the sandbox. Only it knows its tools, so they are not in `tools`. */
  mcp?: { command: string[] };
  prompts: PromptTemplate[];
  allowedTools: string[];
  requires: Requirements;
  /** The variable that holds the skill's main credential, from OpenClaw metadata. */
  primaryEnv?: string;
  /** OpenClaw `install[]` entries, as written. */
  install: Record<string, unknown>[];
  /** Requirement strings from `skill.yaml`. */
  dependencies: { python: string[]; node: string[] };
  /** Absent when the skill declares nothing. */
  permissions?: DeclaredPermissions;
  /** Skills that its Markdown links to: neighbours, or the one that encloses it. */
  siblings: SkillContent[];
  warnings: string[];
}

/** Something wrong with a skill, where a person can find it. */
export interface Problem {
  /** Absolute. */
  file: string;
  line: number;
  message: string;
}
