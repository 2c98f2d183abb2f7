// Calls a JavaScript or TypeScript handler. Its result has a descriptor of its own, so nothing that it
// prints can corrupt it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parseJson, stringifyJson } from "../src/json.ts";

const RESULT_FD = 3;

export async function answer([skill, file, name], request) {
  const exported = await import(pathToFileURL(join(skill, file)).href);
  const handler = exported[name] ?? exported.default?.[name];
  if (typeof handler !== "function") {
    console.error(`${file} exports no function named ${name}`);
    process.exit(1);
  }
  writeFileSync(RESULT_FD, stringifyJson(await handler(parseJson(request))) ?? "null");
}

export const flush = () =>
  Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))),
  );
