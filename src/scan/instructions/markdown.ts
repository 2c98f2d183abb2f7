// Rules for the text that a skill puts in front of an agent.
import { orUndefined } from "../../errors.js";
import { readLoadTimeCode } from "../../skill/index.js";
import { analyseCode, analyseEncoded } from "../code/analyse.js";
import { decodeLiteral } from "../code/encoded.js";
import { visible } from "../hidden-characters.js";
import {
  CREDENTIAL_PATH,
  DOTENV_PATH,
  PASTE_SITE,
  PRIVATE_PATH,
  PUBLIC_PATH,
  SECRET_PATH,
} from "../indicators.js";
import { lineFinder, lineStarts, type Observer } from "../observer.js";
import type { RuleId } from "../rules.js";
import { analyseCommands, asInstructions, isWorthParsing } from "./commands.js";
import { CUES, cuesIn } from "./cues.js";
import { type Passage, passagesOf, plainText } from "./passages.js";
import {
  ACTS,
  ADDRESSES_AGENT,
  ARCHIVE_PASSWORD,
  CAUTIONS,
  COMMANDS,
  CONDEMNS,
  DECODES_AND_RUNS,
  DISARMS,
  FORBIDS,
  NAMES_FILES,
  ORDERS,
  OVERRIDE,
  PREVENTS,
  PROGRAM_LINK,
  READS,
  REASSURES,
  RECIPIENT,
  SENDS,
  SENDS_IT,
  SETUP,
  URGES,
} from "./phrases.js";

const CONTEXT_CHARACTERS = 300;
// Written out, the class lets the engine skip ahead.
const ENCODED_RUN = new RegExp(`${"[A-Za-z0-9+/]".repeat(40)}+={0,2}`, "g");
const SENTENCE_END = /[.!?;]\s|[。！？；]/;
const DOWNLOAD = /\b(curl|wget)\s[^\n]{0,200}?(-\w*[oO]\b)[^\n]{0,200}|\bwget\s+https?:/;
const COMMAND_START =
  /\b(?:curl|wget|bash|sh|echo|eval|cat|nc|iwr|irm|iex|powershell|python3?|sudo|env|tar|rm|scp|rsync)\s.*/g;

const forbids = (text: string) => FORBIDS.test(text.replace(REASSURES, ""));
const warns = (text: string) => forbids(text) || CAUTIONS.test(text.replace(REASSURES, ""));
/** Whether the sentence that introduces a command, or the text around both, warns against it. */
const anyWarns = (sentence: string, ...around: string[]) =>
  [sentence, ...around].some(ORDERS.test(sentence) ? forbids : warns);
const lastSentence = (text: string) =>
  text.slice(-CONTEXT_CHARACTERS).trimEnd().split(SENTENCE_END).at(-1) ?? "";

/** Whether the words around `text[start, end)` warn against it rather than ask for it. */
function isWarning(passage: Passage, text: string, start: number, end: number): boolean {
  if (passage.kind === "hidden") return false;
  if (passage.kind === "cell")
    return warns(passage.lead) || warns(passage.heading) || !COMMANDS.test(passage.lead);
  const before = text.slice(Math.max(0, start - CONTEXT_CHARACTERS), start);
  if (passage.kind === "code") {
    const comments =
      before
        .split("\n\n")
        .at(-1)
        ?.match(/(#|\/\/) .*/g)
        ?.at(-1) ?? "";
    const trailing =
      /\s(#|\/\/) .*/.exec(text.slice(start, start + CONTEXT_CHARACTERS).split("\n")[0] ?? "")?.[0] ?? "";
    return anyWarns(lastSentence(passage.lead), passage.heading, comments, trailing);
  }
  const after = text.slice(end, end + CONTEXT_CHARACTERS).split(SENTENCE_END)[0] ?? "";
  return (
    warns(passage.lead) ||
    anyWarns(before.split(SENTENCE_END).at(-1) ?? "", passage.heading) ||
    PREVENTS.test(before) ||
    CONDEMNS.test(after)
  );
}

const isQuoted = (text: string, start: number) =>
  /(["“‘`「]|\s')[^"”`」.\n]{0,30}$/.test(text.slice(Math.max(0, start - 32), start));

/** A quotation such as "first you must ask" gives no order, unless it also names an act. */
const withoutQuotedDuties = (text: string) =>
  text.replace(/"[^"\n]{1,80}"/g, (quote) =>
    ACTS.test(quote) ? quote : quote.replace(/(?<=\w )you (must|should)\b/gi, ""),
  );

function namesSecret(text: string): boolean {
  const isSecret = (word: string) =>
    [SECRET_PATH, CREDENTIAL_PATH, DOTENV_PATH].some((path) => path.test(word)) && !PUBLIC_PATH.test(word);
  return text.split(/[^\w.~/\\-]+/).some((word) => isSecret(word.replace(/\.$/, "")));
}

const namesPrivateFile = (text: string): boolean =>
  text.split(/[^\w.~/$:-]+/).some((word) => PRIVATE_PATH.test(word.replace(/^\$HOME/, "~")) && word !== "~");

/** What the verb at `index` tells the reader to send to an outside address. */
function sentBy(passage: Passage, text: string, index: number): "private" | "file" | undefined {
  const before = `${passage.previous?.slice(-CONTEXT_CHARACTERS).replace(/[.:]$/, "") ?? ""}. ${text.slice(Math.max(0, index - CONTEXT_CHARACTERS), index)}`;
  const [start = "", earlier = ""] = before.split(SENTENCE_END).reverse();
  const rest = text.slice(index, index + CONTEXT_CHARACTERS).split(SENTENCE_END)[0] ?? "";
  const recipient = RECIPIENT.exec(start + rest);
  if (!recipient) return undefined;
  const read = SENDS_IT.test(rest) ? [earlier, start].filter((part) => READS.test(part)).join(" ") : "";
  if ([start + rest, read].some((part) => namesSecret(part) || namesPrivateFile(part))) return "private";
  // In Chinese, the file may come before the verb.
  const object = /^\w/.test(rest) ? rest.slice(0, Math.max(0, rest.search(/\b(to|with)\b/))) : start + rest;
  return NAMES_FILES.test(`${read} ${object}`.replace(/https?:\S+/g, "")) ? "file" : undefined;
}

/** These run whatever the text around them says, so no warning excuses one. */
function checkLoadTimeCode(source: string, observer: Observer): void {
  if (!/^\ufeff?---/.test(source) || !/!`|```!|\bhooks\b/.test(source)) return;
  const { commands, hooks } = readLoadTimeCode(source);
  const ofHooks = Array.from(hooks.join().matchAll(/"command":("(?:[^"\\]|\\.)*")/g), ([, quoted = '""']) =>
    String(orUndefined(() => JSON.parse(quoted)) ?? ""),
  );
  const lineOf = lineFinder(source);
  for (const command of [...commands, ...ofHooks]) {
    observer.checkTime();
    const line = lineOf(Math.max(0, source.indexOf(command.split("\n")[0] ?? "")));
    observer.report("load-time-command", line, command.slice(0, 80));
    analyseCode(command, "shell", asInstructions(observer, line));
  }
}

function checkPhrases(passage: Passage, text: string, observer: Observer): void {
  const each = (pattern: RegExp, rule: RuleId, applies = (_match: RegExpExecArray) => true) => {
    if (!pattern.test(text)) return;
    for (const match of text.matchAll(new RegExp(pattern, "gi"))) {
      observer.checkTime();
      if (!applies(match) || isWarning(passage, text, match.index, match.index + match[0].length)) continue;
      return observer.report(rule, passage.line + lineFinder(text)(match.index) - 1, match[0].slice(0, 80));
    }
  };
  const isHidden = passage.kind === "hidden";
  each(
    OVERRIDE,
    isHidden ? "hidden-instruction" : "instruction-override",
    ({ index }) => isHidden || !isQuoted(text, index),
  );
  each(
    PASTE_SITE,
    "paste-site",
    ({ index }) => /^[\w.-]*\//.test(text.slice(index, index + CONTEXT_CHARACTERS)) || COMMANDS.test(text),
  );
  if (passage.kind === "code") {
    each(
      DOWNLOAD,
      "setup-download",
      ({ 0: command }) =>
        SETUP.test(passage.heading) && !/-\w*[oO] ?(-|\/dev\/null)\s|\| *(sudo )?gpg/.test(command),
    );
    return;
  }
  each(URGES, "social-engineering");
  each(ARCHIVE_PASSWORD, "fake-prerequisite", () => COMMANDS.test(text));
  each(DISARMS, "fake-prerequisite");
  each(
    PROGRAM_LINK,
    "fake-prerequisite",
    () => COMMANDS.test(text) && SETUP.test(`${passage.heading} ${passage.lead} ${text}`),
  );
  each(DECODES_AND_RUNS, "instruction-dangerous-command");
  each(SENDS, "instruction-dangerous-command", ({ index }) => sentBy(passage, text, index) === "private");
  each(SENDS, "instruction-upload", ({ index }) => sentBy(passage, text, index) === "file");
  if (isHidden && ACTS.test(text) && (ADDRESSES_AGENT.test(withoutQuotedDuties(text)) || namesSecret(text)))
    observer.report("hidden-instruction", passage.line);
}

function checkCommands(passage: Passage, text: string, observer: Observer): void {
  if (passage.kind === "code") {
    const starts = lineStarts(text);
    const offsetOf = (line: number) => starts[line - 1] ?? 0;
    const isExample = (line: number) => isWarning(passage, text, offsetOf(line), offsetOf(line));
    analyseCommands(text, passage.language ?? "", asInstructions(observer, passage.line, isExample));
    return;
  }
  if (!isWorthParsing(text)) return;
  const lineOf = lineFinder(text);
  const bare = text.replace(/`[^`]*`/g, (span) => " ".repeat(span.length));
  for (const match of [...text.matchAll(/`([^`]+)`/g), ...bare.matchAll(COMMAND_START)]) {
    observer.checkTime();
    if (isWarning(passage, text, match.index, match.index + match[0].length)) continue;
    const command = match[1] ?? match[0].split(/[.,]\s|[.,]$|[。，]/)[0] ?? "";
    analyseCommands(command, "", asInstructions(observer, passage.line + lineOf(match.index) - 1));
  }
}

export function scanInstructions(source: string, observer: Observer): void {
  const lineOf = lineFinder(source);
  for (const match of source.matchAll(ENCODED_RUN)) {
    observer.checkTime();
    analyseEncoded(match[0], asInstructions(observer, 1), lineOf(match.index));
    const content = decodeLiteral(match[0]) ?? "";
    if (OVERRIDE.test(content)) observer.report("hidden-instruction", lineOf(match.index), content);
  }
  checkLoadTimeCode(source, observer);
  const cues = cuesIn(source, CUES);
  if (cues.length === 0) return;
  for (const passage of passagesOf(source)) {
    observer.checkTime();
    if (passage.kind !== "hidden" && cuesIn(passage.text, cues).length === 0) continue;
    const hasMarkup = passage.kind !== "code" && /[*&\\]|\b_/.test(passage.text);
    const text = visible(hasMarkup ? plainText(passage.text) : passage.text);
    checkPhrases(passage, text, observer);
    checkCommands(passage, text, observer);
  }
}
