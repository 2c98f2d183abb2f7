import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { Language, type Node, Parser, type TreeCursor } from "web-tree-sitter";
import { builtFile } from "../../config/index.js";
import { checkTokens, SCAN_LIMITS, ScanLimit } from "../limits.js";

export type Grammar = "python" | "javascript" | "typescript" | "tsx" | "bash";

/** A syntax node copied out of WebAssembly, where every property read is a call. */
export interface Syntax {
  type: string;
  field: string | null;
  start: number;
  text: string;
  /** Named children, and operators that the grammar gives a field. Comments are left out. */
  children: Syntax[];
}

export interface Parsed {
  root: Syntax;
  /** The offset of the first syntax error. */
  errorAt?: number;
}

// Node's type declarations leave WebAssembly out.
declare const WebAssembly: { Module: new (bytes: Uint8Array) => object };

interface NodeType {
  name: string;
  isNamed: boolean;
  isLeaf: boolean;
  isSkipped: boolean;
}

/** A grammar's node types and field names, by their numbers. */
interface Vocabulary {
  types: NodeType[];
  fields: (string | null)[];
}

const LEAF =
  /^((property_)?identifier|string_(start|end|content|fragment)|integer|number|true|false|none|null|word|variable_name)$/;
const SKIPPED = /^(comment|type_annotation|[(){},.;"'])$/;

const parsers = new Map<Grammar, { parser: Parser } & Vocabulary>();
let started: Promise<void> | undefined;

/** Must finish before the first `parse`. */
export function startParsers(): Promise<void> {
  started ??= Parser.init();
  return started;
}

/**
 * A grammar's lexer is one huge function. Optimising it costs V8 more than it saves on thousands of files, and the
 * process cannot exit until that is done. The flags hold only for this one compilation.
 */
function compileUnoptimised(bytes: Uint8Array): object {
  const flags = ["wasm-lazy-compilation", "wasm-dynamic-tiering", "wasm-tier-up"];
  for (const flag of flags) setFlagsFromString(`--no-${flag}`);
  try {
    return new WebAssembly.Module(bytes);
  } finally {
    for (const flag of flags) setFlagsFromString(`--${flag}`);
  }
}

function parserFor(grammar: Grammar): { parser: Parser } & Vocabulary {
  let loaded = parsers.get(grammar);
  if (!loaded) {
    const bytes = readFileSync(builtFile("grammars", `tree-sitter-${grammar}.wasm`));
    const language = Language.loadSync(compileUnoptimised(bytes));
    const types = Array.from(language.types, (name = "", id) => {
      const isNamed = language.nodeTypeIsNamed(id);
      return { name, isNamed, isLeaf: !isNamed || LEAF.test(name), isSkipped: SKIPPED.test(name) };
    });
    loaded = { parser: new Parser().setLanguage(language), types, fields: language.fields };
    parsers.set(grammar, loaded);
  }
  return loaded;
}

/** Every property of a cursor is a call into WebAssembly, so each is read once and only where it is needed. */
function copy(cursor: TreeCursor, source: string, { types, fields }: Vocabulary): Syntax {
  const visit = (type: NodeType | undefined, fieldId: number, depth: number): Syntax => {
    if (depth > SCAN_LIMITS.syntaxDepth) {
      throw new ScanLimit(`its code nests more than ${SCAN_LIMITS.syntaxDepth} deep`);
    }
    const start = cursor.startIndex;
    const text = source.slice(start, cursor.endIndex);
    const node: Syntax = {
      type: type?.name ?? "ERROR",
      field: fields[fieldId] ?? null,
      start,
      text,
      children: [],
    };
    if (type?.isLeaf || !cursor.gotoFirstChild()) return node;
    do {
      const childType = types[cursor.nodeTypeId];
      if (childType?.isSkipped) continue;
      const childField = cursor.currentFieldId;
      if (childField !== 0 || childType?.isNamed !== false)
        node.children.push(visit(childType, childField, depth + 1));
    } while (cursor.gotoNextSibling());
    cursor.gotoParent();
    return node;
  };
  return visit(types[cursor.nodeTypeId], 0, 0);
}

/** Gives `read` the parser's own tree, which lasts only until it returns. */
export function readTree<T>(grammar: Grammar, source: string, read: (root: Node) => T): T {
  checkTokens(source);
  const { parser } = parserFor(grammar);
  const deadline = performance.now() + SCAN_LIMITS.fileMs;
  const tree = parser.parse(source, null, { progressCallback: () => performance.now() > deadline });
  if (!tree) {
    parser.reset();
    throw new ScanLimit(`parsing took more than ${SCAN_LIMITS.fileMs / 1000} s`);
  }
  try {
    return read(tree.rootNode);
  } finally {
    tree.delete();
  }
}

export function parse(grammar: Grammar, source: string): Parsed {
  return readTree(grammar, source, (top) => {
    const cursor = top.walk();
    try {
      const root = copy(cursor, source, parserFor(grammar));
      if (!top.hasError) return { root };
      let broken = top;
      for (let next: Node | undefined = broken; next; next = next.children.find((c) => c.hasError)) {
        broken = next;
      }
      return { root, errorAt: broken.startIndex };
    } finally {
      cursor.delete();
    }
  });
}

export function child(node: Syntax | undefined, field: string): Syntax | undefined {
  return node?.children.find((candidate) => candidate.field === field);
}

export function childrenOf(node: Syntax, field: string): Syntax[] {
  return node.children.filter((candidate) => candidate.field === field);
}
