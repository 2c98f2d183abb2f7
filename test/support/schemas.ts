import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Validator } from "@cfworker/json-schema";
import { parse } from "yaml";

export const SCHEMA_NAMES = ["skill", "cordon", "plan"];

/** What a shipped schema, found as a user's program would find it, says against a YAML text. */
export function schemaErrors(name, text) {
  const file = createRequire(import.meta.url).resolve(`cordon-runtime/schemas/${name}.json`);
  const { errors } = new Validator(JSON.parse(readFileSync(file, "utf8")), "7").validate(parse(text));
  return errors.map(({ instanceLocation, error }) => `${name}: ${instanceLocation}: ${error}`);
}
