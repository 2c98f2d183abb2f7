// Module hooks that strip types. They run inside the sandbox, so the host never parses a handler to run it.
// They wait for nothing, so they suit both of Node's ways to register hooks.
import { existsSync, readFileSync, statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { transform } from "sucrase";

const TYPESCRIPT = /\.[cm]?ts$/;

/** TypeScript sources import `./x.js` or `./x` when the file is `x.ts`. */
export function resolve(specifier, context, next) {
  const relative = specifier.startsWith(".") && TYPESCRIPT.test(context.parentURL ?? "");
  const guesses = relative
    ? [specifier.replace(/js$/, "ts"), `${specifier}.ts`, `${specifier}/index.ts`]
    : [];
  const isFile = (guess) => {
    const url = new URL(guess, context.parentURL);
    return existsSync(url) && statSync(url).isFile();
  };
  return next(guesses.find(isFile) ?? specifier, context);
}

export function load(url, context, next) {
  if (!url.startsWith("file:") || !TYPESCRIPT.test(url)) return next(url, context);
  const filePath = fileURLToPath(url);
  const options = { transforms: ["typescript"], disableESTransforms: true, filePath };
  const { code } = transform(readFileSync(filePath, "utf8"), options);
  return { format: url.endsWith(".cts") ? "commonjs" : "module", source: code, shortCircuit: true };
}
