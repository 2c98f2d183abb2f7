import * as z from "zod";
import type { CordonError } from "../errors.js";
import { environment } from "./fields.js";
import type { Space } from "./space.js";

type Parsed<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;
/** The checked input of an operation with these fields. */
export type InputFor<Fields extends () => z.ZodRawShape> = Parsed<ReturnType<Fields>>;

/** One thing that a caller can do. The command, the library call and a tool are all made from this. */
export interface Operation<Shape extends z.ZodRawShape = z.ZodRawShape, Result = unknown> {
  description: string;
  /** What follows the subcommand in its help. */
  example: string;
  /** A function, so that a command builds only the schema that it uses. */
  fields(): Shape;
  /** The fields that the command takes as arguments rather than flags. */
  positional?: string[];
  /** The subcommand that also reaches this operation through a flag of the same name. */
  flagOf?: string;
  /** The field that names the acting agent. A server fills it in itself, and never takes it from a caller. */
  identity?: string;
  /** It changes nothing of the task that it names, so an agent that is tied to another task may use it. */
  onlyReads?: true;
  /** The fields that only a person may set, or `true` if the operation is for people alone. */
  person?: true | string[];
  run(space: Space, input: Parsed<Shape>): Promise<Result>;
  /** A "no" is a result, not an exception. This says whether a result is one, and why. */
  problem?(result: NoInfer<Result>, input: Parsed<Shape>): CordonError | false;
  /** What the command's JSON holds beside the error when the operation throws. */
  failed?: Record<string, unknown>;
}

export const operation = <Shape extends z.ZodRawShape, Result>(
  definition: Omit<Operation<Shape, Result>, "example"> & { example?: string },
): Operation<Shape, Result> => ({ example: "", ...definition });

/** An operation as a library call. */
export type Call<Op> =
  Op extends Operation<infer Shape, infer Result>
    ? z.input<z.ZodObject<Shape>> & { env?: string } extends infer Input
      ? (...input: Record<never, never> extends Input ? [input?: Input] : [input: Input]) => Promise<Result>
      : never
    : never;

const schemas = new WeakMap<Operation, z.ZodObject>();

/** An operation's whole input: its fields and `env`. */
export function inputOf(op: Operation): z.ZodObject {
  const schema =
    schemas.get(op) ??
    z.strictObject({
      ...op.fields(),
      env: environment.optional().describe("a separate environment, such as dev"),
    });
  schemas.set(op, schema);
  return schema;
}

/** The fields of this input that only a person may set. */
export function personFieldsIn(op: Operation, input: Record<string, unknown>): string[] {
  if (!Array.isArray(op.person)) return [];
  return op.person.filter((field) => input[field] !== undefined && input[field] !== false);
}

export const kebab = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
