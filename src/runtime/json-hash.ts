import { hash } from "node:crypto";
import { stringifyJson } from "../json.js";

export const sha256 = (value: unknown): string => hash("sha256", stringifyJson(value));
