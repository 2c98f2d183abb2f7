// Generates the JSON Schemas that the package ships, from the zod schemas that Cordon validates with.
import { mkdirSync, writeFileSync } from "node:fs";
import * as z from "zod";
import { loadValues } from "./reference/source.mjs";

const SCHEMAS = [
  { name: "skill", title: "skill.yaml", file: "src/skill/manifest-schema.ts", value: "manifestSchema" },
  { name: "cordon", title: "cordon.yaml", file: "src/config/setting-choices.ts", value: "fileSchema" },
  { name: "plan", title: "A swarm's plan", file: "src/swarm/plan-schema.ts", value: "planSchema" },
];

export async function writeSchemas(folder) {
  mkdirSync(folder, { recursive: true });
  const loaded = await loadValues(
    Object.fromEntries(SCHEMAS.map(({ file, value }) => [file, [value]])),
    folder,
  );
  for (const { name, title, file, value } of SCHEMAS) {
    // Draft 7 is the latest that every editor knows in full.
    const { $schema, ...rest } = z.toJSONSchema(loaded[file][value], { io: "input", target: "draft-7" });
    writeFileSync(`${folder}/${name}.json`, `${JSON.stringify({ $schema, title, ...rest }, null, 2)}\n`);
  }
}
