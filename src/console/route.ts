// How a data route is declared, and the fields that several take.
import * as z from "zod";
import { type Api, checked } from "../api/index.js";
import type { PageQuery } from "../store/index.js";
import { CONSOLE_LIMITS } from "./limits.js";
import type { Presence } from "./presence.js";
import type { SkillList } from "./skill-list.js";

export interface Served {
  api: Api;
  env?: string;
  /** The reads of the coordination environment `env`. */
  space: Awaited<ReturnType<Api["startConsole"]>>;
  skills: SkillList;
  presence: Presence;
}

export interface DataRoute<Input = unknown, Output = unknown> {
  method: "GET" | "POST";
  answer(served: Served, query: Input): Promise<Output>;
}

const route =
  (method: DataRoute["method"]) =>
  <Shape extends z.ZodRawShape, Output>(
    shape: Shape,
    answer: (served: Served, query: z.output<z.ZodObject<Shape>>) => Promise<Output>,
  ): DataRoute<z.input<z.ZodObject<Shape>>, Output> => {
    const schema = z.object(shape);
    return {
      method,
      answer: (served, query) => answer(served, checked(schema, query, "Bad input", "Correct the address.")),
    };
  };
export const reads = route("GET");
export const acts = route("POST");

export const identifier = z.string().min(1).max(CONSOLE_LIMITS.nameCharacters);
export const whole = z.coerce
  .number<number | string>()
  .int()
  .min(0)
  .max(2 ** 31 - 1);
export const time = z.iso.datetime({ offset: true }).transform((text) => new Date(text));
export const text = z.string().trim().max(CONSOLE_LIMITS.searchCharacters).default("");
const label = identifier.optional();
export const searched = {
  text,
  skill: label,
  agent: label,
  task: label,
  swarm: label,
  before: whole.optional(),
};
export const flag = z.stringbool().optional();

/** A route that gives a list `limit` items at a time. */
export const pages = <Output>(limit: number, answer: (served: Served, query: PageQuery) => Promise<Output>) =>
  reads({ text, offset: whole.default(0) }, async (served, query) => ({
    ...(await answer(served, { ...query, limit })),
    limit,
  }));
