// Finds what the source declares, with its comments. A place is `FILE:NAME`, under src/ and without `.ts`.
import { readdirSync } from "node:fs";
import { commentOf, descendants, parseComment, required, ts } from "./source.mjs";

const paths = readdirSync("src", { recursive: true })
  .map((path) => `src/${path}`)
  .filter((path) => path.endsWith(".ts") && !path.startsWith("src/console/page/"))
  .sort();
// Only names and comments are needed, so the types of packages are not read.
const program = ts.createProgram(paths, {
  ...{ module: ts.ModuleKind.NodeNext, lib: ["lib.es2023.d.ts"], strict: true },
  ...{ noResolve: true, types: [] },
});
const checker = program.getTypeChecker();
const files = paths.map((path) => program.getSourceFile(path));

export function split(place) {
  const [file, name] = place.split(":");
  return { file: `src/${file}.ts`, name };
}

function declarationAt(place) {
  const { file, name } = split(place);
  const found = program.getSourceFile(file)?.locals.get(name)?.declarations[0];
  if (!found) throw new Error(`The reference needs ${name}, which ${file} does not declare.`);
  return found;
}

const commented = (node) => commentOf(ts.isVariableDeclaration(node) ? node.parent.parent : node);

export const comment = (place) => required(commented(declarationAt(place)).text, place);

/** The properties of an object literal, or the strings in a list or union, as `[name, comment]`. */
export function entries(place) {
  const all = descendants(declarationAt(place));
  const { properties, elements, types } = all.find((node) => node.properties ?? node.elements ?? node.types);
  let text;
  return (properties ?? elements ?? types)
    .filter((node) => !ts.isSpreadAssignment(node))
    .map((node) => {
      const { text: name } = node.name ?? node.literal ?? node;
      // In a union, a comment covers the names under it.
      text = commentOf(node).text || (types && text);
      return [name, required(text, `${name} in ${place}`)];
    });
}

function describeSymbol(symbol, where) {
  const type = checker.getNonNullableType(checker.getTypeOfSymbol(symbol));
  const parameters = type
    .getCallSignatures()[0]
    ?.parameters.map(
      ({ name, valueDeclaration }) =>
        (name.startsWith("__") ? "options" : name) +
        (checker.isOptionalParameter(valueDeclaration) ? "?" : ""),
    );
  const optional = symbol.flags & ts.SymbolFlags.Optional ? "?" : "";
  return [
    `${symbol.name}${optional}${parameters ? `(${parameters.join(", ")})` : ""}`,
    required(ts.displayPartsToString(symbol.getDocumentationComment(checker)), `${symbol.name} in ${where}`),
  ];
}

const propertiesAt = (place) => checker.getTypeAtLocation(declarationAt(place)).getProperties();

/** The members of a type as `[name, comment]`, less those that it shares with the type at `except`. */
export function members(place, except) {
  const skipped = except ? propertiesAt(except).map(({ name }) => name) : [];
  return propertiesAt(place)
    .filter(({ name }) => !skipped.includes(name))
    .map((symbol) => describeSymbol(symbol, place));
}

/** The same for the type of one member. */
export function membersOf(place, member) {
  const type = checker.getTypeOfSymbol(propertiesAt(place).find(({ name }) => name === member));
  return type.getProperties().map((symbol) => describeSymbol(symbol, member));
}

export const exportsOf = (file) =>
  checker
    .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))
    .map((symbol) => describeSymbol(checker.getAliasedSymbol(symbol), file));

/** Every `@tag NAME TEXT` in the source, as `[name, text]`. */
export const tagged = (wanted) =>
  files
    .flatMap(({ text }) => (text.includes(`@${wanted} `) ? text.match(/^ *\/\*\*.*?\*\//gms) : []))
    .flatMap((found) => parseComment(found.trim()).tags.filter(([tag]) => tag === wanted))
    .map(([, text]) => /^(\S+)\s+(.*)$/s.exec(text).slice(1))
    .sort(([one], [other]) => (one < other ? -1 : 1));

/** The constants with a `@limit` tag. `path` leads from the top of `file` to the value. */
export const limits = files
  .filter(({ text }) => text.includes("@limit "))
  .flatMap((file) =>
    descendants(file)
      .filter((node) => ts.isVariableDeclaration(node) || ts.isPropertyAssignment(node))
      .flatMap((node) => {
        const text = commented(node).tags.find(([tag]) => tag === "limit")?.[1];
        const path = [];
        for (let outer = node; text && outer; outer = outer.parent)
          if (outer.name) path.unshift(outer.name.text);
        return text ? { file: file.fileName, path, text } : [];
      }),
  );
