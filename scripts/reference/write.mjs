// Writes the reference to docs/reference/, or to the folder that is named.
import { mkdirSync, writeFileSync } from "node:fs";
import { pages } from "./pages.mjs";

const [folder = "docs/reference"] = process.argv.slice(2);
mkdirSync(folder, { recursive: true });
for (const [name, text] of Object.entries(pages)) writeFileSync(`${folder}/${name}`, text);
