// Generates the JSON Schemas that the package ships, from the zod schemas that Cordon validates with.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import * as z from "zod";

const SOURCES = `
  export { manifestSchema as skill } from "./src/skill/manifest-schema.ts";
  export { fileSchema as cordon } from "./src/config/setting-choices.ts";
  export { planSchema as plan } from "./src/swarm/plan-schema.ts";`;
const TITLES = { skill: "skill.yaml", cordon: "cordon.yaml", plan: "A swarm's plan" };

export async function writeSchemas(folder) {
  mkdirSync(folder, { recursive: true });
  const outfile = `${folder}/sources.mjs`;
  const stdin = { contents: SOURCES, resolveDir: "." };
  await build({ stdin, outfile, bundle: true, format: "esm", platform: "node", packages: "external" });
  const schemas = await import(pathToFileURL(outfile)).finally(() => rmSync(outfile));
  for (const [name, schema] of Object.entries(schemas)) {
    // Draft 7 is the latest that every editor knows in full.
    const { $schema, ...rest } = z.toJSONSchema(schema, { io: "input", target: "draft-7" });
    const document = { $schema, title: TITLES[name], ...rest };
    writeFileSync(`${folder}/${name}.json`, `${JSON.stringify(document, null, 2)}\n`);
  }
}
