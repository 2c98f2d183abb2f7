import { type Alias, type Document, isAlias, isCollection, isNode, isPair, isScalar } from "yaml";
import { quoted } from "./problems.js";

const MAX_ALIASES = 100;
const MAX_DEPTH = 64;
const MAX_ENTRIES = 1000;
const MAX_EXPANDED_VALUES = 100_000;
const MAX_EXPANDED_CHARACTERS = 1024 * 1024;

interface Fault {
  message: string;
  offset: number;
}

/**
 * Walks a document with its aliases expanded, within bounds. The parser's own alias limit misses merge
 * keys and values that contain themselves, and its test for repeated keys takes quadratic time.
 */
export function findStructureFault(document: Document): Fault | undefined {
  const targets = new Map<Alias, unknown>();
  let values = 0;
  let characters = 0;

  function check(node: unknown, depth: number): Fault | undefined {
    if (!isNode(node)) return undefined;
    const fault = (message: string, at = node) => ({ message, offset: at.range?.[0] ?? 0 });
    if (isScalar(node)) characters += node.source?.length ?? 0;
    if (++values > MAX_EXPANDED_VALUES || characters > MAX_EXPANDED_CHARACTERS) {
      return fault("too large once its aliases are expanded");
    }
    if (depth > MAX_DEPTH) return fault(`values may nest at most ${MAX_DEPTH} deep`);
    if (isAlias(node)) {
      if (!targets.has(node)) targets.set(node, node.resolve(document));
      if (targets.size > MAX_ALIASES) return fault(`at most ${MAX_ALIASES} aliases are allowed`);
      const target = targets.get(node);
      return target ? check(target, depth) : fault("a value that starts with `*` needs quotes, or an anchor");
    }
    if (!isCollection(node)) return undefined;
    if (node.items.length > MAX_ENTRIES)
      return fault(`a list or map may have at most ${MAX_ENTRIES} entries`);
    const keys = new Set<string>();
    for (const item of node.items) {
      if (isPair(item) && isNode(item.key)) {
        if (!isScalar(item.key))
          return fault("a key must be plain text; put a value with `{{` in quotes", item.key);
        const key = String(typeof item.key.value === "number" ? item.key.source : item.key.value);
        if (keys.has(key)) return fault(`the key ${quoted(key)} is given twice`, item.key);
        keys.add(key);
      }
      const inner = isPair(item)
        ? (check(item.key, depth + 1) ?? check(item.value, depth + 1))
        : check(item, depth + 1);
      if (inner) return inner;
    }
    return undefined;
  }

  return check(document.contents, 0);
}
