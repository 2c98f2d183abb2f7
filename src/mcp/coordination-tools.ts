// The coordination operations as tools: `guard.budgetInit` is `guard_budget_init`.

import * as z from "zod";
import { kebab, OPERATIONS, type Operation } from "../api/index.js";
import { isCollection } from "../json.js";
import { type OwnTool, ownTool, type ToolCaller } from "./own-tool.js";
import { cutValue, jsonResult } from "./results.js";

const snake = (name: string): string => kebab(name).replace(/[- ]/g, "_");
const granted = z.object({ granted: z.literal(true), token: z.string() });

/** Runs an operation as the caller. Whatever in it is for a person needs their yes to exactly this input. */
async function run(caller: ToolCaller, op: Operation, command: string, given: Record<string, unknown>) {
  const { agent, taskId, env, signal } = caller.options;
  const input = { ...given, ...(op.identity && { [op.identity]: agent }), env };
  const result = await caller.api.perform(op, command, { agent, taskId, input, signal });

  const token = op === OPERATIONS.permission.request && granted.safeParse(result).data?.token;
  if (token) caller.grants.set(String(given.resource), token);
  const error = op.problem?.(result, input);
  const shown = cutValue(result);
  const body = isCollection(shown) && !Array.isArray(shown) ? shown : { result: shown };
  return jsonResult(error ? { ...body, error: error.toJSON() } : body, Boolean(error));
}

function toolFor(op: Operation, command: string): OwnTool {
  const fields = Object.entries(op.fields()).filter(([name]) => name !== op.identity);
  const personal = op.person === true ? "This" : op.person?.map(snake).join(", ");
  const description = [
    `${command.split(" ")[0]}: ${op.description}.`,
    personal && `${personal} needs a person's approval, which Cordon asks for.`,
  ];
  return ownTool({
    description: description.filter(Boolean).join(" "),
    fields: Object.fromEntries(fields.map(([name, schema]) => [snake(name), schema])),
    call: (caller, input) =>
      run(caller, op, command, Object.fromEntries(fields.map(([name]) => [name, input[snake(name)]]))),
  });
}

/**
 * With `--coordination`, `--agent` or `--task-id`, each coordination [command](commands.md#cordon-guard) is
 * also a tool, whose arguments are its options. The server decides which agent is calling.
 */
export function coordinationTools(): [string, OwnTool][] {
  return Object.entries(OPERATIONS).flatMap(([group, operations]) =>
    Object.entries<Operation>(operations).map(([name, op]): [string, OwnTool] => {
      const command = `${group} ${kebab(name)}`;
      return [snake(command), toolFor(op, command)];
    }),
  );
}
