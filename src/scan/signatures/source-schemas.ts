import { readTree, startParsers } from "../code/syntax.js";
import { ScanLimit } from "../limits.js";
import { javascriptSchemas } from "./javascript.js";
import type { JsonSchema } from "./parameters.js";
import { pythonSchemas } from "./python.js";

/** The input of each function that a file offers, by its name. A file that is too much to parse has none. */
export async function schemasIn(
  language: "python" | "javascript" | "typescript",
  source: string,
): Promise<Map<string, JsonSchema>> {
  await startParsers();
  try {
    return readTree(language, source, language === "python" ? pythonSchemas : javascriptSchemas);
  } catch (error) {
    if (error instanceof ScanLimit) return new Map();
    throw error;
  }
}
