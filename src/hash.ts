import { hash } from "node:crypto";
import { stringifyJson } from "./json.js";

/** The SHA-256 of a value's JSON, in hex. */
export const hashJson = (value: unknown): string => sha256Hex(stringifyJson(value));

export const sha256Hex = (data: string | Uint8Array): string => hash("sha256", data);
