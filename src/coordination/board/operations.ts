import * as z from "zod";
import { CordonError } from "../../errors.js";
import { boardKey, changeId, jsonValue, name, wholeNumber } from "../fields.js";
import { operation } from "../operation.js";
import { timeIn } from "../space.js";
import { abortChange, commitChange, listPending, propose, validateChange } from "./changes.js";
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

const board = () => ({
  agent: name.default("cli").describe("the acting agent"),
  path: z
    .string()
    .regex(/^\P{C}{1,200}$/u, "expected a path")
    .optional()
    .describe("a separate board, named by a path inside the project"),
});
const keyed = () => ({ key: boardKey.describe("the entry's key"), ...board() });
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

const identity = "agent";

export const BLACKBOARD = {
  write: operation({
    description: "write an entry",
    example: `job:7 '{"n": 4}' --ttl 60`,
    fields: written,
    positional: ["key", "value"],
    identity,
    run: writeEntry,
  }),
  read: operation({
    description: "read an entry",
    example: "job:7",
    fields: keyed,
    positional: ["key"],
    identity,
    run: readEntry,
    problem: (entry, { key }) => !entry && missing(key),
  }),
  wait: operation({
    description: "wait until an entry exists, and read it",
    example: "task:report:final --timeout 120",
    fields: () => ({
      ...keyed(),
      timeout: z.number().min(0).max(3600).default(30).describe("seconds to wait"),
    }),
    positional: ["key"],
    identity,
    run: waitForEntry,
    problem: (entry, { key, timeout }) =>
      !entry &&
      new CordonError("NOT_FOUND", `Nothing was written to ${key} in ${timeout} s.`, {
        fix: "Wait longer with --timeout.",
      }),
  }),
  delete: operation({
    description: "delete an entry",
    example: "job:7",
    fields: keyed,
    positional: ["key"],
    identity,
    run: deleteEntry,
    problem: ({ deleted, key }) => !deleted && missing(key),
  }),
  list: operation({ description: "list the live keys", example: "", fields: board, identity, run: listKeys }),
  snapshot: operation({
    description: "show every live entry, by key",
    example: "",
    fields: board,
    identity,
    run: async (space, input) =>
      Object.fromEntries((await listEntries(space, input)).map((entry) => [entry.key, entry])),
  }),
  view: operation({
    description: "show the blackboard as Markdown, with secrets and personal data redacted",
    example: "> board.md",
    fields: board,
    identity,
    run: async (space, input) => ({
      markdown: boardMarkdown((await listEntries(space, input)).map(redactEntry), timeIn(space)),
    }),
  }),
  propose: operation({
    description: "stage a change to an entry",
    example: `change-1 job:7 '{"n": 5}'`,
    fields: () => ({ ...change(), ...written() }),
    positional: ["id", "key", "value"],
    identity,
    run: propose,
    failed: { success: false },
  }),
  validate: operation({
    description: "check a staged change for conflicts",
    example: "change-1",
    fields: change,
    positional: ["id"],
    identity,
    run: validateChange,
    problem: (result) => !result.valid && conflict(result),
    failed: { valid: false },
  }),
  commit: operation({
    description: "apply a validated change, unless its entry has changed",
    example: "change-1",
    fields: change,
    positional: ["id"],
    identity,
    run: commitChange,
    problem: (result) => !result.committed && conflict(result),
    failed: { committed: false },
  }),
  abort: operation({
    description: "discard a staged change",
    example: "change-1",
    fields: change,
    positional: ["id"],
    identity,
    run: abortChange,
    failed: { aborted: false },
  }),
  listPending: operation({
    description: "list the open changes",
    example: "",
    fields: board,
    identity,
    run: listPending,
  }),
};
