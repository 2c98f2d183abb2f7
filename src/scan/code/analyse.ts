// Parses one piece of source and follows it, along with any code held in its strings.
import { hostNameIn, LOOPBACK, PASTE_SITE } from "../indicators.js";
import { SCAN_LIMITS, ScanLimit } from "../limits.js";
import { lineFinder, type Observer, placed } from "../observer.js";
import { RULES } from "../rules.js";
import { applyTextRules } from "../text-rules.js";
import { decodeLiteral, guessLanguages, holdsExecutable, looksRandom } from "./encoded.js";
import { interpret } from "./interpreter.js";
import { lowerJavaScript } from "./javascript.js";
import { lowerPython } from "./python.js";
import { interpretShell } from "./shell.js";
import { type Grammar, parse } from "./syntax.js";
import type { SourceLanguage, Trace } from "./trace.js";
import { startFolding, UNKNOWN, type Value } from "./values.js";

const STEPS_PER_CLOCK_CHECK = 4096;
/** Hosts that name a vocabulary or an example, and that nobody connects to. */
const NAMESPACE_HOST =
  /(^|\.)(w3\.org|openxmlformats\.org|purl\.org|json-schema\.org|example\.(com|org))$|^schemas?\./;

interface Origin {
  depth: number;
  inherited: Value["marks"];
  files: Trace["files"];
}

function inspectEncoded(literal: string, observer: Observer, line: number, depth: number): void {
  const content = decodeLiteral(literal);
  if (content === undefined) {
    if (holdsExecutable(literal)) observer.report("native-executable", line, "encoded in a string");
    else if (looksRandom(literal)) observer.report("high-entropy", line);
    return;
  }
  if (literal.length >= 50) observer.report("encoded-literal", line);
  const inside: Observer = {
    ...observer,
    report(rule) {
      const { severity, reason } = RULES[rule];
      if (severity === "critical" || severity === "high")
        observer.report("encoded-payload", line, reason.toLowerCase());
    },
    use() {},
  };
  const origin = { depth: depth + 1, inherited: [], files: new Map() };
  for (const language of guessLanguages(content)) follow(content, language, inside, origin);
  if (depth < SCAN_LIMITS.nesting) inspectEncoded(content.trim(), observer, line, depth + 1);
}

function follow(source: string, language: SourceLanguage, observer: Observer, origin: Origin): Value {
  if (origin.depth > SCAN_LIMITS.nesting)
    throw new ScanLimit(`it holds code within strings more than ${SCAN_LIMITS.nesting} deep`);
  if (language === "other") {
    applyTextRules(source, observer);
    return UNKNOWN;
  }
  if (source.trim() === "") return UNKNOWN;
  const lineOf = lineFinder(source);
  const literals = new Map<string, number>();
  const followed = new Map<string, Value>();
  let steps = 0;
  let hasUnknownPeer = false;
  const trace: Trace = {
    ...origin,
    offset: 0,
    report: (rule, detail) => observer.report(rule, lineOf(trace.offset), detail),
    use: (kind, name) => observer.use(kind, name, lineOf(trace.offset)),
    literal: (text) => text.length >= 12 && !literals.has(text) && literals.set(text, trace.offset),
    unknownPeer: () => (hasUnknownPeer = true),
    step: () => ++steps % STEPS_PER_CLOCK_CHECK === 0 && observer.checkTime(),
    follow(inner, code) {
      observer.checkTime();
      const key = `${trace.offset}:${code.marks}:${code.text}`;
      const within = { depth: origin.depth + 1, inherited: code.marks, files: origin.files };
      const output =
        followed.get(key) ??
        follow(
          code.text,
          inner,
          placed(observer, () => lineOf(trace.offset)),
          within,
        );
      followed.set(key, output);
      return output;
    },
  };
  const grammar: Grammar = language === "shell" ? "bash" : language;
  // The grammar lacks `3<>file`, which opens a file for reading too.
  const parsable = language === "shell" ? source.replace(/(?<=\s\d)<>/g, "< ") : source;
  const { root, errorAt } = parse(grammar, parsable);
  let output = UNKNOWN;
  if (language === "shell") output = interpretShell(root, trace);
  else if (language === "python") interpret(lowerPython(root), "python", trace);
  else interpret(lowerJavaScript(root), "javascript", trace);

  if (errorAt !== undefined) observer.report("not-parsed", lineOf(errorAt));
  for (const [literal, offset] of literals) {
    const host = hostNameIn(literal);
    if (!host) inspectEncoded(literal, observer, lineOf(offset), origin.depth);
    else if (hasUnknownPeer && !LOOPBACK.test(host) && !NAMESPACE_HOST.test(host)) {
      observer.use("host", host, lineOf(offset));
      if (PASTE_SITE.test(host)) observer.report("paste-site", lineOf(offset), host);
    }
  }
  return output;
}

/** `startParsers` must have finished. */
export function analyseCode(source: string, language: SourceLanguage, observer: Observer): void {
  startFolding();
  follow(source, language, observer, { depth: 0, inherited: [], files: new Map() });
}

/** Scans what is inside encoded runs in text that is not code. */
export function analyseEncoded(literal: string, observer: Observer, line: number): void {
  startFolding();
  inspectEncoded(literal, observer, line, 0);
}
