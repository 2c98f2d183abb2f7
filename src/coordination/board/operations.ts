import * as z from "zod";
import { CordonError } from "../../errors.js";
import { changeId, entryKey, jsonValue, name, wholeNumber } from "../fields.js";
import { operation } from "../operation.js";
import { timeIn } from "../space.js";
import { abortChange, commitChange, listPending, proposeChange, validateChange } from "./changes.js";
import {
  deleteEntry,
  listEntries,
  listKeys,
  MAX_TTL_SECONDS,
  readEntry,
  redactEntry,
  waitForEntry,
  writeEntry,
} from "./entries.js";
import { boardMarkdown } from "./markdown.js";

/** @limit Waiting for a blackboard entry */
const MAX_WAIT_SECONDS = 3600;

const board = () => ({
  agent: name.default("cli").describe("the acting agent"),
  path: z
    .string()
    .regex(/^\P{C}{1,200}$/u, "expected a path")
    .optional()
    .describe("a separate board, named by a path inside the project"),
});
const keyed = () => ({ key: entryKey.describe("the entry's key"), ...board() });
const written = () => ({
  ...keyed(),
  value: jsonValue.describe("any JSON; other text is kept as a string"),
  ttl: wholeNumber(1, MAX_TTL_SECONDS).optional().describe("seconds until the entry vanishes"),
});
const change = () => ({ id: changeId.describe("the change's id"), ...board() });

const missing = (key: string) =>
  new CordonError("NOT_FOUND", `The blackboard has no entry ${key}.`, {
    fix: "List the keys with: cordon blackboard list",
  });

const conflict = ({ message, change_id }: { message: string; change_id: string }) =>
  new CordonError("CONFLICT", message, {
    fix: `Run \`cordon blackboard abort ${change_id}\`, read the entry and propose again.`,
  });

/** Every operation on a board is made in an agent's name. */
const boardOperation: typeof operation = (definition) => operation({ ...definition, identity: "agent" });

export const BLACKBOARD = {
  write: boardOperation({
    description: "write an entry",
    example: `job:7 '{"n": 4}' --ttl 60`,
    fields: written,
    positional: ["key", "value"],
    run: writeEntry,
  }),
  read: boardOperation({
    description: "read an entry",
    example: "job:7",
    fields: keyed,
    positional: ["key"],
    run: readEntry,
    problem: (entry, { key }) => !entry && missing(key),
  }),
  wait: boardOperation({
    description: "wait until an entry exists, and read it",
    example: "task:report:final --timeout 120",
    fields: () => ({
      ...keyed(),
      timeout: z.number().min(0).max(MAX_WAIT_SECONDS).default(30).describe("seconds to wait"),
    }),
    positional: ["key"],
    run: waitForEntry,
    problem: (entry, { key, timeout }) =>
      !entry &&
      new CordonError("NOT_FOUND", `Nothing was written to ${key} in ${timeout} s.`, {
        fix: "Wait longer with --timeout.",
      }),
  }),
  delete: boardOperation({
    description: "delete an entry",
    example: "job:7",
    fields: keyed,
    positional: ["key"],
    run: deleteEntry,
    problem: ({ deleted, key }) => !deleted && missing(key),
  }),
  list: boardOperation({ description: "list the live keys", fields: board, run: listKeys }),
  snapshot: boardOperation({
    description: "show every live entry, by key",
    fields: board,
    run: async (space, input) =>
      Object.fromEntries((await listEntries(space, input)).map((entry) => [entry.key, entry])),
  }),
  view: boardOperation({
    description: "show the blackboard as Markdown, with secrets and personal data redacted",
    example: "> board.md",
    fields: board,
    run: async (space, input) => ({
      markdown: boardMarkdown((await listEntries(space, input)).map(redactEntry), timeIn(space)),
    }),
  }),
  propose: boardOperation({
    description: "stage a change to an entry",
    example: `change-1 job:7 '{"n": 5}'`,
    fields: () => ({ ...change(), ...written() }),
    positional: ["id", "key", "value"],
    run: proposeChange,
    failed: { success: false },
  }),
  validate: boardOperation({
    description: "check a staged change for conflicts",
    example: "change-1",
    fields: change,
    positional: ["id"],
    run: validateChange,
    problem: (result) => !result.valid && conflict(result),
    failed: { valid: false },
  }),
  commit: boardOperation({
    description: "apply a validated change, unless its entry has changed",
    example: "change-1",
    fields: change,
    positional: ["id"],
    run: commitChange,
    problem: (result) => !result.committed && conflict(result),
    failed: { committed: false },
  }),
  abort: boardOperation({
    description: "discard a staged change",
    example: "change-1",
    fields: change,
    positional: ["id"],
    run: abortChange,
    failed: { aborted: false },
  }),
  listPending: boardOperation({
    description: "list the open changes",
    fields: board,
    run: listPending,
  }),
};
