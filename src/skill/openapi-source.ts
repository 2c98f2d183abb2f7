import * as z from "zod";
import { quoted } from "./problems.js";
import type { Skill, SkillContent } from "./skill.js";
import { locate } from "./source.js";
import { checkValue, type Fields } from "./yaml-fields.js";

const MAX_DOCUMENT_MIB = 32;

export const openApiSourceSchema = z.lazy(() =>
  z.strictObject({
    file: z
      .string()
      .refine((file) => !/^\w+:\/\//.test(file), "expected a file in the skill; save the document there"),
    server: z.url({ protocol: /^https?$/, error: "expected an http or https address" }).optional(),
  }),
);

/** Reads `openapi: FILE` or `openapi: {file, server}`. The document itself is not opened here. */
export function readOpenApiSource(content: SkillContent, fields: Fields): Skill["openapi"] {
  const written = fields.values.openapi;
  if (written == null) return undefined;
  const source = checkValue(
    fields,
    ["openapi"],
    typeof written === "string" ? { file: written } : written,
    openApiSourceSchema,
  );
  if (!source) return undefined;
  const file = locate(content, source.file);
  if (typeof file !== "string" && file.size <= MAX_DOCUMENT_MIB * 2 ** 20)
    return { ...source, file: file.path };
  const cause = typeof file === "string" ? file : `is over the limit of ${MAX_DOCUMENT_MIB} MiB`;
  fields.remark("error", ["openapi"], `the OpenAPI document ${quoted(source.file)} ${cause}`);
  return undefined;
}
