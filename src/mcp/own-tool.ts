// The shape of the tools that Cordon itself offers.

import type { CallToolResult } from "@modelcontextprotocol/server";
import * as z from "zod";
import type { Api, DeniedPaths, HostPrompt, ToolCall } from "../api/index.js";
import { CordonError } from "../errors.js";
import type { SkillCatalogue } from "./catalogue.js";

/** What the user's rules in the agent program keep from one call. */
export interface CallLimits {
  /** The agent may not change files in its present mode. */
  dryRun: boolean;
  denied: DeniedPaths;
}

/** One call's surroundings. All of it comes from the server's configuration and the connection. */
export interface ToolCaller {
  api: Api;
  catalogue: SkillCatalogue;
  /** The latest token that this agent was granted here, by resource. */
  grants: Map<string, string>;
  /** The folders of the skills that this agent's person has started as prompts. */
  invoked: Set<string>;
  /** What every run is given. */
  options: Pick<ToolCall, "signal" | "onOutput" | "agent" | "taskId" | "env"> & { askHost?: HostPrompt };
  limits?: CallLimits;
}

export const skill_name = z.string().describe("a name from list_skills");

export interface OwnTool {
  description: string;
  input: z.ZodObject;
  readOnly?: true;
  call(caller: ToolCaller, input: unknown): Promise<CallToolResult>;
}

/** An unknown argument is an error, so that a model learns that it had no effect. */
export function ownTool<Shape extends z.ZodRawShape>(
  tool: Pick<OwnTool, "description" | "readOnly"> & {
    fields: Shape;
    call(caller: ToolCaller, input: z.output<z.ZodObject<Shape>>): Promise<CallToolResult>;
  },
): OwnTool {
  const input = z.strictObject(tool.fields);
  return {
    ...tool,
    input,
    async call(caller, given) {
      const parsed = input.safeParse(given);
      if (parsed.success) return tool.call(caller, parsed.data);
      const faults = parsed.error.issues.map(
        ({ path, message }) => `${path.join(".") || "input"}: ${message}`,
      );
      throw new CordonError("BAD_INPUT", `Bad arguments: ${faults.slice(0, 10).join("; ")}.`, {
        fix: `The arguments are: ${Object.keys(tool.fields).join(", ") || "none"}.`,
      });
    },
  };
}
