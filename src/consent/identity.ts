// Holds a request to the agent and the task that its connection is tied to.
import { CordonError } from "../errors.js";
import type { Caller } from "./caller.js";

/** The name to act under. A request may repeat the connection's, and may choose one only where that has none. */
export function tiedName<Given>(caller: Caller, what: "agent" | "task", given: Given): Given | string {
  const own = caller[what];
  if (own === undefined) return given;
  if (given === undefined || given === own) return own;
  const message = `This connection is tied to the ${what} ${own}, and cannot act for another.`;
  throw new CordonError("PERMISSION_DENIED", message, { fix: `Name the ${what} ${own}.` });
}
