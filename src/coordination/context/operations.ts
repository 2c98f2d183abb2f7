import * as z from "zod";
import { note } from "../fields.js";
import { operation } from "../operation.js";
import { initContext, readContext, removeFromContext, updateContext, updateFields } from "./document.js";
import { injectContext } from "./inject.js";

export const CONTEXT = {
  init: operation({
    description: "start the project's context",
    example: '--name Ledger --description "Invoice reports" --version 1.0',
    fields: () => ({
      name: note.min(1).describe("the project's name"),
      description: note.default("").describe("what it is"),
      version: note.default("").describe("its version"),
    }),
    run: initContext,
  }),
  show: operation({
    description: "show the context as JSON",
    fields: () => ({}),
    run: readContext,
  }),
  update: operation({
    description: "add to a section of the context, or change one",
    example: '--section goals --add "Close the books by Friday"',
    fields: updateFields,
    run: updateContext,
  }),
  remove: operation({
    description: "remove one entry from the context",
    example: "goals.0",
    fields: () => ({ place: note.min(1).describe("where it is, counting from 0") }),
    positional: ["place"],
    person: true,
    run: removeFromContext,
  }),
  inject: operation({
    description: "check the context for injection, and give it as Markdown for a system prompt",
    example: "> context.md",
    fields: () => ({ force: z.boolean().optional().describe("give it even if the check fails") }),
    person: ["force"],
    run: injectContext,
  }),
};
