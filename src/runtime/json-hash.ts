import { hash } from "node:crypto";

export const sha256 = (value: unknown): string => hash("sha256", JSON.stringify(value));
