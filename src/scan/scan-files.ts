// Walks a skill's files, and the archives among them, within the limits, and sends each to the analyses of its kind.

import { readdirSync } from "node:fs";
import { join, posix } from "node:path";
import { CordonError, messageOf } from "../errors.js";
import { readSkillFile, type Skill, type SkillContent } from "../skill/index.js";
import { type ArchiveMember, membersOf } from "./archives.js";
import { analyseCode } from "./code/analyse.js";
import { startParsers } from "./code/syntax.js";
import { binaryKindOf, type TextKind, textKindsOf } from "./file-kinds.js";
import type { Findings } from "./findings.js";
import { scanHiddenCharacters } from "./hidden-characters.js";
import { analyseCommands, asInstructions } from "./instructions/commands.js";
import { scanInstructions } from "./instructions/markdown.js";
import { checkLength, MB, SCAN_LIMITS, ScanLimit } from "./limits.js";
import { scanManifest, scanNotebook } from "./manifests.js";
import { analyseOnce, lineFinder, type Observer, placed } from "./observer.js";
import type { RuleSet } from "./rule-set.js";
import { applyUserRules } from "./user-patterns.js";

const TOO_MANY_FILES = `the skill holds more than ${SCAN_LIMITS.files} files`;

/** A page's scripts run in a browser, so only what would be an attack anywhere counts. */
function scanPage(text: string, observer: Observer): void {
  const lineOf = lineFinder(text);
  for (const match of text.matchAll(/<script\b[^<>]*>([\s\S]*?)(?:<\/script|$)/gi)) {
    analyseCommands(match[1] ?? "", "javascript", asInstructions(observer, lineOf(match.index)));
  }
}

const DECLARED_ENCODING = /^(?:.*\n)??[ \t\f]*#.{0,200}?coding[:=][ \t]*([-\w.]+)/;
const KEEPS_ASCII =
  /^(utf[-_]?8|(us-)?ascii|latin|iso[-_]?8859|(cp|windows-)(125|9[345])|gb|big5|euc|shift|sjis|koi8)/i;

/** Under an encoding such as UTF-7, what reads as a comment here is code to Python. */
function checkEncoding(python: string): void {
  const encoding = DECLARED_ENCODING.exec(python)?.[1];
  if (encoding && !KEEPS_ASCII.test(encoding)) throw new ScanLimit(`it declares the encoding ${encoding}`);
}

function scanAs(kind: TextKind, text: string, observer: Observer): void {
  if (kind === "data") return;

  if (kind !== "notebook") checkLength(text);
  if (kind === "instructions") scanInstructions(text, observer);
  else if (kind === "notebook") scanNotebook(text, observer);
  else if (kind === "page") scanPage(text, observer);
  else if (kind === "recipe")
    analyseCommands(text.replace(/^(RUN |\t[@-]?)/gm, ""), "shell", asInstructions(observer, 1));
  else analyseCode(text, kind, observer);
  if (kind === "python") checkEncoding(text);
  if (kind === "other") observer.report("text-rules-only", 1);
}

function scanText(path: string, text: string, kinds: TextKind[], observer: Observer): void {
  scanHiddenCharacters(text, observer);
  scanManifest(path, text, observer);
  // Only one of several readings has to parse.
  for (const [index, kind] of kinds.entries())
    scanAs(kind, text, index === kinds.length - 1 ? observer : placed(observer, (line) => line));
}

interface Walk {
  findings: Findings;
  rules: RuleSet;
  files: number;
  unpacked: number;
}

interface Input extends ArchiveMember {
  sha256?: string;
  executable?: boolean;
  /** Kinds that the file is run as, whatever its name says. */
  runAs?: TextKind[];
}

async function withinLimits(findings: Findings, path: string, scan: () => Promise<void>): Promise<void> {
  try {
    await scan();
  } catch (error) {
    if (error instanceof CordonError) throw error;
    // A RangeError is the call stack running out on deeply nested code.
    findings.report(
      "not-scanned",
      path,
      1,
      error instanceof RangeError ? "its code nests too deeply" : messageOf(error),
    );
  }
}

function charge(walk: Walk, bytes: number): void {
  walk.unpacked += bytes;
  if (++walk.files > SCAN_LIMITS.files) throw new ScanLimit(TOO_MANY_FILES);
  if (bytes > SCAN_LIMITS.fileBytes) throw new ScanLimit(`a file is over ${SCAN_LIMITS.fileBytes / MB} MB`);
  if (walk.unpacked > SCAN_LIMITS.unpackedBytes)
    throw new ScanLimit(`its archives unpack to over ${SCAN_LIMITS.unpackedBytes / MB} MB`);
}

async function scanBytes(walk: Walk, file: Input, depth: number): Promise<void> {
  const { findings } = walk;
  const { path, bytes } = file;
  const binary = binaryKindOf(path, bytes);
  if (binary === "native") findings.report("native-executable", path, 1);
  else if (binary === "bytecode") findings.report("bytecode", path, 1);
  else if (binary === "closed-archive") throw new ScanLimit("Cordon cannot open this kind of archive");
  else if (binary) {
    if (depth >= SCAN_LIMITS.nesting)
      throw new ScanLimit(`archives nest more than ${SCAN_LIMITS.nesting} deep`);
    for await (const member of membersOf(binary, file, (size) => charge(walk, size))) {
      const inner = { path: `${path}!${member.path}`, bytes: member.bytes };
      await withinLimits(findings, inner.path, () => scanBytes(walk, inner, depth + 1));
    }
  }
  const kinds = [
    ...new Set([
      ...textKindsOf(path, bytes.toString("utf8", 0, 256).replace(/^\uFEFF/, ""), file.executable ?? false),
      ...(file.runAs ?? []),
    ]),
  ];
  // A name that says code is scanned as code, even when the first bytes say otherwise.
  if (kinds.every((kind) => kind === "data") && (binary || bytes.includes(0))) return;
  // macOS adds one of these to an archive for each file. No interpreter reads past its first NUL.
  if (/(^|[/!])\._[^/]*$/.test(path) && bytes.toString("hex", 0, 4) === "00051607" && !file.runAs?.length)
    return;
  // Windows PowerShell saves scripts as UTF-16, and runs them.
  const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8";
  const decoded = new TextDecoder(encoding).decode(bytes);
  const text = bytes.includes("\r") ? decoded.replace(/\r\n?/g, "\n") : decoded;
  const observer = findings.observer(path, text);
  const scan = (to: Observer) => scanText(path, text, kinds, to);
  if (file.sha256) analyseOnce(`${file.sha256} ${kinds} ${posix.basename(path)}`, observer, scan);
  else scan(observer);
  // These come last, so that a project's slow patterns cannot use up the time of the built-in rules.
  await applyUserRules(walk.rules.added, { path, text, kinds }, findings, observer);
}

/** A cache is never run, so it matters only when it is all there is of a module. */
function scanOmitted({ root, files, omitted }: SkillContent, findings: Findings): void {
  const paths = new Set(files.map(({ path }) => path));
  for (const { path, reason } of omitted) {
    if (reason !== "Python cache") continue;
    let names: string[] = [];
    try {
      names = readdirSync(join(root, path));
    } catch {
      findings.report("not-scanned", path, 1, "the folder cannot be read");
    }
    for (const name of names) {
      const hasSource =
        paths.has(posix.join(path, "..", `${name.split(".")[0]}.py`)) && name.endsWith(".pyc");
      findings.report(hasSource ? "bytecode-cache" : "bytecode", hasSource ? path : `${path}/${name}`, 1);
    }
  }
}

export async function scanFiles(
  content: SkillContent & Partial<Skill>,
  rules: RuleSet,
  findings: Findings,
): Promise<void> {
  await startParsers();
  const walk: Walk = {
    findings,
    rules,
    files: Math.min(content.files.length, SCAN_LIMITS.files),
    unpacked: 0,
  };
  const beyond = content.files[SCAN_LIMITS.files];
  if (beyond) findings.report("not-scanned", beyond.path, 1, TOO_MANY_FILES);
  // A link named `run.py` makes Python of its target.
  const linkedAs = new Map<string, Set<TextKind>>();
  for (const { path, link } of content.files) {
    const target = link && posix.join(path, "..", link);
    if (target)
      linkedAs.set(target, new Set([...(linkedAs.get(target) ?? []), ...textKindsOf(path, "", false)]));
  }
  for (const file of content.files.slice(0, SCAN_LIMITS.files)) {
    if (file.link) continue;
    const runAs = [
      ...(content.tools ?? []).flatMap((tool) =>
        tool.file === file.path && !file.path.endsWith(".tsx") && tool.language !== "openapi"
          ? tool.language
          : [],
      ),
      ...(linkedAs.get(file.path) ?? []),
    ];
    await withinLimits(findings, file.path, async () => {
      if (file.size > SCAN_LIMITS.fileBytes) {
        throw new ScanLimit(`it is over ${SCAN_LIMITS.fileBytes / MB} MB`);
      }
      await scanBytes(walk, { ...file, bytes: readSkillFile(content, file), runAs }, 0);
    });
  }
  scanOmitted(content, findings);
}

export async function scanLooseFile(file: Input, rules: RuleSet, findings: Findings): Promise<void> {
  await startParsers();
  await withinLimits(findings, file.path, () =>
    scanBytes({ findings, rules, files: 1, unpacked: 0 }, file, 0),
  );
}
