// Reads doc comments from the source, and runs it to get the values that they describe.
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

// An `import` would first search all of the compiler for its exports, which takes a second.
export const ts = createRequire(import.meta.url)("typescript");

/** A doc comment as its text and its `@tag`s, each of which runs to the next. */
export function parseComment(comment) {
  const [text, ...tags] = comment
    .slice(3, -2)
    .replace(/\n *\* ?/g, "\n")
    .split(/\s@(?=[a-z]+\s)/);
  return { text: text.trim(), tags: tags.map((tag) => /^(\w+)\s+(.*)$/s.exec(tag.trim()).slice(1)) };
}

/** The doc comment just above a node. Unlike the compiler, it also finds one above a member of a list or union. */
export function commentOf(node) {
  const { text } = node.getSourceFile();
  // A comment may itself hold a pattern that ends in these three characters.
  const start = Math.max(...["/** ", "/**\n"].map((opening) => text.lastIndexOf(opening, node.getStart())));
  const [, comment, between] = /^(\/\*\*.*?\*\/)(.*)$/s.exec(text.slice(start, node.getStart())) ?? [];
  const isAdjacent = comment && /^[\s|]*(\/\/.*\n\s*)?$/.test(between);
  return isAdjacent ? parseComment(comment) : { text: "", tags: [] };
}

/** Reports a missing comment and fails the command, but carries on so that one run lists them all. */
export function required(text, what) {
  if (text) return text;
  console.error(`${what} needs a doc comment, for docs/reference/.`);
  process.exitCode = 1;
  return "";
}

export function descendants(node, found = []) {
  node.forEachChild((child) => {
    found.push(child);
    descendants(child, found);
  });
  return found;
}

/** Gives a comment to the zod schema under it, or to the `schema` of a table's row. */
function described(value, text) {
  if (value?._zod) return value.describe(text);
  return value?.schema?._zod ? { ...value, schema: value.schema.describe(text) } : value;
}

/** Turns the comments on properties into descriptions. In the product each would cost a copy of a schema at every start. */
function withDescriptions(path, text) {
  const file = ts.createSourceFile(path, text, ts.ScriptTarget.Latest, true);
  const insertions = descendants(file).flatMap((node) => {
    const isShort = ts.isShorthandPropertyAssignment(node);
    const comment = (isShort || ts.isPropertyAssignment(node)) && commentOf(node).text;
    if (!comment) return [];
    return [
      isShort
        ? [node.getStart(), `${node.name.text}: __described(`]
        : [node.initializer.getStart(), "__described("],
      [node.end, `, ${JSON.stringify(comment.replace(/\s+/g, " "))})`],
    ];
  });
  const edited = insertions
    .sort(([one], [other]) => other - one)
    .reduce((sofar, [at, added]) => sofar.slice(0, at) + added + sofar.slice(at), text);
  return `${edited}\nfunction __described(...given) { return (${described})(...given); }`;
}

/** Runs the source. `wanted` names, by file, the top-level values to return, which need not be exported. */
export async function loadValues(wanted, scratch = ".cache") {
  const files = Object.keys(wanted);
  const names = new Map(files.map((file) => [resolve(file), wanted[file]]));
  const instrument = ({ path }) => {
    const text = readFileSync(path, "utf8");
    const source = text.includes('from "zod"') ? withDescriptions(path, text) : text;
    return { contents: `${source}\nexport const __values = { ${names.get(path) ?? []} };`, loader: "ts" };
  };
  // The bundle must lie in the package, so that it finds the packages that it imports.
  mkdirSync(scratch, { recursive: true });
  const folder = mkdtempSync(`${scratch}/values-`);
  try {
    await build({
      stdin: {
        contents: files.map((file) => `export { __values as "${file}" } from "./${file}";`).join("\n"),
        resolveDir: ".",
      },
      outdir: folder,
      outExtension: { ".js": ".mjs" },
      bundle: true,
      splitting: true,
      format: "esm",
      platform: "node",
      target: "node20",
      packages: "external",
      plugins: [{ name: "descriptions", setup: ({ onLoad }) => onLoad({ filter: /\.ts$/ }, instrument) }],
    });
    return await import(pathToFileURL(`${folder}/stdin.mjs`));
  } finally {
    rmSync(folder, { recursive: true });
  }
}
